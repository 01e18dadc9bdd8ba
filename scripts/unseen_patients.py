"""Validate across MIT-BIH's DS1 patients, and then score on DS2 (de Chazal et al. 2004).

python scripts/unseen_patients.py MITDB_DIRECTORY OUT
"""

import sys
import time
from pathlib import Path

import numpy as np
import wfdb
from scipy import signal
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold

import tsclf
from tsclf.core.signals import Signals

DS1 = "101 106 108 109 112 114 115 116 118 119 122 124 201 203 205 207 208 209 215 220 223 230"
DS2 = "100 103 105 111 113 117 121 123 200 202 210 212 213 214 219 221 222 228 231 232 233 234"
RATE, LOW_RATE = 360, 128
RECORD_SECONDS = 650_000 / RATE


def add_noise(leads: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add baseline wander and bursts of motion and muscle noise, scaled to the beat amplitude."""

    def generate_band_noise(low: float, high: float) -> np.ndarray:
        sections = signal.butter(2, (low, high), "bandpass", fs=RATE, output="sos")
        noise = signal.sosfilt(sections, rng.normal(size=leads.shape))
        return noise / noise.std()

    bursts = (
        np.exp(0.7 * generate_band_noise(0.02, 0.2)).clip(0, 4) * generate_band_noise(*b)
        for b in ((1, 10), (10, 80))
    )
    blocks = leads[:, : 900 * 2 * RATE].reshape(len(leads), 900, -1)
    spans = np.median(np.ptp(blocks, axis=2), axis=1, keepdims=True)
    return leads + spans * (0.2 * generate_band_noise(0.1, 0.6) + 0.025 * sum(bursts))


def write_degraded_copies(header: Path, out: Path) -> dict[str, Path]:
    """Write variants of the record that simulate other devices."""
    record = wfdb.read_record(header, layout="uniform")
    annotations = wfdb.read_annotations(header.with_suffix(""), annotator="atr")
    leads = record.signals.values.T
    leads = leads[::-1] if record.metadata.signals[1].name == "MLII" else leads
    variants = {
        "MLII alone, at 128 Hz": (leads[:1], LOW_RATE),
        "the chest lead alone": (leads[1:], RATE),
        "with noise, at 128 Hz": (add_noise(leads, np.random.default_rng(0)), LOW_RATE),
    }
    headers = {}
    for number, (title, (samples, rate)) in enumerate(variants.items()):
        path = headers[title] = out / f"copy{number}" / header.name
        path.parent.mkdir(parents=True, exist_ok=True)
        digital = (200 * signal.resample_poly(samples, rate, RATE, axis=1)).round().astype("<i2")
        digital.T.tofile(path.with_suffix(".dat"))
        lines = [f"{path.stem} {len(digital)} {rate} {digital.shape[1]}"]
        lines += [f"{path.stem}.dat 16 200 16 0 0 0 0 ECG{lead}" for lead in range(len(digital))]
        path.write_text("\n".join(lines) + "\n")
        beats = wfdb.Annotation(path.stem, "atr", annotations.sample, annotations.symbol, fs=RATE)
        wfdb.write_annotations(path.with_suffix(".atr"), beats)
    return headers


def validate(clean: Signals, variants: dict[str, Signals]) -> None:
    """Each model learns from clean records, and is scored on every variant of other patients."""
    predicted = {title: np.empty(len(beats), object) for title, beats in variants.items()}
    for training_rows, _ in GroupKFold(5).split(clean.ids, groups=clean.groups):
        model = tsclf.SignalClassifier().fit(clean[training_rows])
        for title, beats in variants.items():
            unseen = ~np.isin(beats.groups, np.unique(clean.groups[training_rows]))
            predicted[title][unseen] = model.predict(beats[unseen])
    for title, beats in variants.items():
        scores = f1_score(beats.labels, predicted[title], labels=[*"NSVF"], average=None)
        print(f"DS1, {title}: F1 of N, S, V and F {scores.round(3)}, mean {scores[:3].mean():.3f}")


def main(records: Path, out: Path) -> None:
    training_headers, unseen = (
        [records / f"{name}.hea" for name in names.split()] for names in (DS1, DS2)
    )
    clean, copies = (
        tsclf.read(training_headers),
        [write_degraded_copies(header, out) for header in training_headers],
    )
    variants = {title: tsclf.read([each[title] for each in copies]) for title in copies[0]}
    validate(clean, {"as recorded": clean} | variants)

    run = tsclf.train(training_headers, out=out / "run")
    for title, detect in (("annotated", False), ("detected", True)):
        evaluation = tsclf.evaluate(run.model, unseen, out=out / title, detect=detect)
        print(f"\nDS2, {title} beats\n{evaluation.summary()}")

    start = time.perf_counter()
    tsclf.predict(run.model, unseen[0], out=out / "beats.csv", detect=True)
    speed = RECORD_SECONDS / (time.perf_counter() - start)
    print(f"\nOne record, detection included: {speed:,.0f} times real time")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
