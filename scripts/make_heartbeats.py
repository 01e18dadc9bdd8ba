"""Cut annotated ECG records into the heartbeat benchmark: train.csv and test.csv.

The files have the layout of the Tianchi heartbeat competition (id, heartbeat_signals, label).
A beat starts at its R peak, lasts 1.2 local median RR intervals at 125 Hz, is scaled to [0, 1]
by the ten seconds around it, and is padded with zeros to 205 samples. Labels 0-4 are the AAMI
classes N, S, V, F, Q. Beats are split at random, so both files hold every patient.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from scipy.signal import resample_poly

RATE, LENGTH, TRAIN_COUNT, TEST_COUNT = 125, 205, 80_000, 20_000
CLASSES = ("NLRej", "AaJS", "VE", "F", "/fQ")
LABEL_BY_SYMBOL = {symbol: label for label, symbols in enumerate(CLASSES) for symbol in symbols}


def iter_beats(header: Path) -> Iterator[tuple[np.ndarray, int]]:
    stem = header.with_suffix("")
    record = wfdb.read_record(stem, layout="uniform")
    rate = int(record.metadata.fs)
    leads = [lead.name for lead in record.metadata.signals]
    raw = record.signals.values[:, leads.index("MLII") if "MLII" in leads else 0]
    signal = resample_poly(raw, RATE, rate)

    annotations = wfdb.read_annotations(stem, annotator="atr")
    is_beat = [symbol in LABEL_BY_SYMBOL for symbol in annotations.symbol]
    samples, symbols = annotations.sample[is_beat], np.array(annotations.symbol)[is_beat]
    rr = np.diff(samples) / rate
    for i in range(1, len(samples) - 1):
        if not 100 <= samples[i] <= len(raw) - 159:
            continue
        peak = round(samples[i] * RATE / rate)
        context = signal[max(0, peak - 5 * RATE) :][: 10 * RATE]
        length = min(LENGTH, int(1.2 * RATE * np.median(rr[max(0, i - 5) : i + 5])))
        beat = (signal[peak : peak + length] - context.min()) / np.ptp(context)
        yield np.pad(beat, (0, LENGTH - len(beat))), LABEL_BY_SYMBOL[symbols[i]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path, help="directory of the MIT-BIH Arrhythmia Database")
    parser.add_argument("out", type=Path, help="directory for train.csv and test.csv")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives another split")
    parser.add_argument("--letters", action="store_true", help="label by N, S, V, F and Q")
    args = parser.parse_args()

    beats = [beat for header in sorted(args.records.glob("*.hea")) for beat in iter_beats(header)]
    if len(beats) < TRAIN_COUNT + TEST_COUNT:
        parser.error(
            f"{args.records} holds {len(beats)} beats; {TRAIN_COUNT + TEST_COUNT} are needed"
        )
    order = np.random.default_rng(args.seed).permutation(len(beats))[: TRAIN_COUNT + TEST_COUNT]
    table = pd.DataFrame(
        {
            "heartbeat_signals": [",".join(map(repr, beats[i][0].tolist())) for i in order],
            "label": [beats[i][1] for i in order],
        }
    ).rename_axis("id")
    if args.letters:
        table["label"] = np.array([*"NSVFQ"])[table["label"]]
    args.out.mkdir(parents=True, exist_ok=True)
    table[:TRAIN_COUNT].to_csv(args.out / "train.csv")
    table[TRAIN_COUNT:].to_csv(args.out / "test.csv")


if __name__ == "__main__":
    main()
