"""Simulated heartbeats for the demo. They resemble an ECG, and say nothing about real hearts."""

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats

_CLASS_PRIORS = {"N": 0.78, "S": 0.08, "V": 0.10, "F": 0.04}
_BEAT_LENGTH = 160
_RATE = 125
_R_PEAK_SECONDS = 0.28  # seconds into a beat

# Each wave is a Gaussian: offset from the R peak and width, both in seconds, and amplitude.
_NORMAL = np.array(
    [
        (-0.17, 0.025, 0.14),  # P
        (-0.03, 0.010, -0.12),  # Q
        (0.00, 0.013, 1.00),  # R
        (0.03, 0.012, -0.22),  # S
        (0.26, 0.050, 0.28),  # T
    ]
)
_ATRIAL = np.vstack([(-0.13, 0.020, -0.04), _NORMAL[1:]])
_VENTRICULAR = np.array(
    [
        (-0.17, 0.025, 0.00),
        (-0.05, 0.020, -0.05),
        (0.00, 0.032, 1.05),
        (0.08, 0.030, -0.40),
        (0.29, 0.070, -0.25),
    ]
)
# For each class: the shape that is mixed into _NORMAL, and the range of its weight.
_SHAPES = {
    "N": (_VENTRICULAR, -0.1, 0.15),
    "S": (_ATRIAL, 0.5, 1.3),
    "V": (_VENTRICULAR, 0.55, 1.2),
    "F": (_VENTRICULAR, 0.2, 0.65),
}


def simulate_beats(count: int, seed: int = 0) -> tuple[Floats, np.ndarray]:
    """Return a matrix with one zero-padded beat per row, and the labels."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(_CLASS_PRIORS), count, p=list(_CLASS_PRIORS.values()))
    return np.array([_simulate_beat(label, rng) for label in labels]), labels


def to_packed_frame(beats: Floats, labels: np.ndarray) -> pd.DataFrame:
    """Use the heartbeat competition's layout: an id, all samples in one cell, and a label."""
    cells = [",".join(map(str, beat)) for beat in beats.round(4).tolist()]
    return pd.DataFrame({"id": range(len(beats)), "heartbeat_signals": cells, "label": labels})


def _simulate_beat(label: str, rng: np.random.Generator) -> Floats:
    shape, min_weight, max_weight = _SHAPES[label]
    waves = _NORMAL + rng.uniform(min_weight, max_weight) * (shape - _NORMAL)
    centres, widths, amplitudes = (waves * rng.normal(1, (0.08, 0.12, 0.18), waves.shape)).T
    duration = rng.normal(0.8 if label == "S" else 0.95, 0.1)
    seconds = np.arange(np.clip(int(duration * _RATE), _BEAT_LENGTH // 2, _BEAT_LENGTH)) / _RATE
    peak_offsets = seconds - _R_PEAK_SECONDS - rng.normal(0, 0.008)
    beat = np.exp(-0.5 * ((peak_offsets[:, None] - centres) / widths) ** 2) @ amplitudes
    beat += 0.08 * np.sin(2 * np.pi * (rng.uniform(0.2, 0.6) * seconds + rng.random()))
    beat += rng.normal(0, rng.uniform(0.02, 0.07), len(beat))
    return np.pad((beat - beat.min()) / np.ptp(beat), (0, _BEAT_LENGTH - len(beat)))
