"""Simulated ECG records with normal, atrial and ventricular beats."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import wfdb

# Gaussian waves: offset from the beat in seconds, standard deviation and height.
NORMAL = [(-0.17, 0.025, 0.12), (0, 0.012, 1), (0.03, 0.012, -0.25), (0.26, 0.05, 0.25)]
WAVES = {
    "N": NORMAL,
    "A": [(-0.12, 0.02, -0.08), *NORMAL[1:]],
    "fibrillating": NORMAL[1:],
    "V": [(0, 0.035, -1.3), (0.08, 0.03, 0.4), (0.28, 0.07, 0.4)],
}
PULSE = [(0, 0.07, 1), (0.25, 0.1, 0.45)]
"""The waves of an optical pulse sensor."""
AAMI = {"N": "N", "A": "S", "V": "V"}


LEAD_GAINS = {
    "I": 0.6,
    "II": 1.0,
    "V1": -0.7,
    "V2": -0.9,
    "V3": 0.5,
    "V4": 1.2,
    "V5": 1.1,
    "V6": 0.8,
}


def simulate_twelve_leads(seed, labels=(), rate=200):
    """Return 10 s of the standard leads in mV. Only amplitude shows HYP, and only sign shows MI."""
    rng = np.random.default_rng(seed)
    samples = Ecg.simulate_steady(seed, rate=rate, seconds=10).samples
    samples *= rng.uniform(0.9, 1.1) * (2 if "HYP" in labels else 1)
    leads = {n: gain * samples + rng.normal(0, 0.005, 10 * rate) for n, gain in LEAD_GAINS.items()}
    leads["V4"] *= -1 if "MI" in labels else 1
    first, second = leads["I"], leads["II"]
    limb_leads = {"I": first, "II": second, "III": second - first, "AVR": -(first + second) / 2}
    return limb_leads | {"AVL": first - second / 2, "AVF": second - first / 2} | leads


def write_wfdb_record(
    directory, name, leads, rate=200, stated_gain="1000/mV", gain=1000, comment=""
):
    digital = np.nan_to_num(gain * np.column_stack(list(leads.values())), nan=-32768)
    digital.round().astype("<i2").tofile(directory / f"{name}.dat")
    lines = [f"{name} {len(leads)} {rate} {len(digital)}"]
    lines += [f"{name}.dat 16 {stated_gain} 16 0 0 0 0 {lead}" for lead in leads]
    (directory / f"{name}.hea").write_text("\n".join([*lines, comment]).strip() + "\n")
    return directory / f"{name}.hea"


def write_twelve_lead_records(directory, count):
    """Write records with their labels in the headers, and return the labels as a table."""
    directory.mkdir(exist_ok=True)
    rows = []
    for number in range(count):
        labels = [[], ["MI"], ["HYP"], ["MI", "HYP"]][number % 4]
        leads = simulate_twelve_leads(number, labels)
        write_wfdb_record(directory, f"e{number}", leads, comment=f"#Dx: {','.join(labels)}")
        rows.append((f"e{number}", f"p{number // 2}", ";".join(sorted(labels))))
    return pd.DataFrame(rows, columns=["id", "patient", "label"])


class Ecg(NamedTuple):
    samples: np.ndarray
    beats: np.ndarray
    symbols: list[str]
    rate: int

    @classmethod
    def simulate(cls, seed, rate=360, seconds=150):
        rng = np.random.default_rng(seed)
        interval, width = rng.uniform(0.7, 1), rng.uniform(0.9, 1.2)
        samples = rng.normal(0, 0.01, rate * seconds)
        offsets = np.arange(-rate // 2, rate // 2)
        time, beats, symbols = 0.1, [], ["N"]
        while time < seconds:
            beats.append(round(time * rate))
            indices = offsets[(beats[-1] + offsets >= 0) & (beats[-1] + offsets < len(samples))]
            for center, spread, height in WAVES[symbols[-1]]:
                gaussian = np.exp(-0.5 * ((indices / rate - center) / (spread * width)) ** 2)
                samples[beats[-1] + indices] += height * gaussian
            is_normal = symbols[-1] == "N"
            following = rng.choice([*"NAV"], p=[0.8, 0.1, 0.1]) if is_normal else "N"
            time += interval * rng.normal(
                0.68 if following != "N" else 1 if is_normal else 1.2, 0.015
            )
            symbols.append(str(following))
        return cls(samples, np.array(beats), symbols[:-1], rate)

    @classmethod
    def simulate_steady(cls, seed, waves="N", rate=200, seconds=20):
        """Simulate one beat type throughout. Only fibrillation has irregular intervals."""
        rng = np.random.default_rng(seed)
        jitter = 0.22 if waves == "fibrillating" else 0.02
        times = np.cumsum(rng.uniform(0.65, 0.95) * rng.lognormal(0, jitter, 3 * seconds))
        times = times[times < seconds]
        time_offsets = np.arange(rate * seconds)[:, None] / rate - times
        samples = rng.normal(0, 0.01, len(time_offsets))
        for center, spread, height in WAVES[waves] if isinstance(waves, str) else waves:
            samples += height * np.exp(-0.5 * ((time_offsets - center) / spread) ** 2).sum(axis=1)
        return cls(samples, (times * rate).astype(int), ["N"] * len(times), rate)

    @property
    def classes(self):
        return np.array([AAMI[symbol] for symbol in self.symbols])

    def save(self, directory, name="100", leads=None, gain=200, annotated=True):
        leads = leads or {"MLII": self.samples}
        header = write_wfdb_record(directory, name, leads, self.rate, "200", gain)
        if annotated:
            # "+" is a rhythm annotation, not a beat.
            annotations = wfdb.Annotation(
                name, "atr", np.append(0, self.beats), ["+", *self.symbols]
            )
            wfdb.write_annotations(directory / f"{name}.atr", annotations)
        return header
