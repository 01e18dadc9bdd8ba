"""Measurements that need all twelve leads: the heart vector, voltage criteria and lead groups."""

from collections.abc import Mapping

import numpy as np

from tsclf.core.signals import Floats
from tsclf.domains.ecg.calibration import STANDARD_LEADS
from tsclf.domains.ecg.rhythm.measurements import SAMPLE_MS, WaveBounds
from tsclf.domains.ecg.rhythm.summaries import Statistics
from tsclf.domains.ecg.trace import EPSILON

LEAD_GROUPS = {
    "inferior": ("II", "III", "aVF"),
    "anterior": ("V2", "V3", "V4"),
    "lateral": ("I", "aVL", "V5", "V6"),
}
GROUP_MEASUREMENTS = (
    *("q_ratio", "q_duration", "q_area", "r_initial"),
    *("early_28", "st_t_2", "t_low", "t_ratio"),
)

# The regression of Kors et al. (1990) from the standard leads to Frank's X, Y and Z.
_KORS_MATRIX = np.array(
    [
        [0.38, -0.07, 0, 0, 0, 0, -0.13, 0.05, -0.01, 0.14, 0.06, 0.54],
        [-0.07, 0.93, 0, 0, 0, 0, 0.06, -0.02, -0.05, 0.06, -0.17, 0.13],
        [0.11, -0.23, 0, 0, 0, 0, -0.43, -0.06, -0.14, -0.20, -0.11, 0.31],
    ]
)
_LEAD_I, _LEAD_AVF = map(STANDARD_LEADS.index, ("I", "aVF"))
_GROUP_INDICES = {name: [*map(STANDARD_LEADS.index, leads)] for name, leads in LEAD_GROUPS.items()}


def measure_vectors(beat: Floats, bounds: WaveBounds) -> Statistics:
    """Measure the mean heart vector in five parts of `beat`, whose rows are `STANDARD_LEADS`."""
    _, onset, offset, t_end = bounds
    parts = {
        "qrs": (onset, offset),
        "initial": (onset, onset + 8),
        "terminal": (offset - 9, offset),
        "st": (offset + 2, offset + 18),
        "t": (offset + 18, t_end),
    }
    statistics: Statistics = {}
    directions = {}
    for part, (first, last) in parts.items():
        means = beat[:, first:last].mean(axis=1)
        vector = _KORS_MATRIX @ means
        statistics[f"{part}_vector"] = length = float(np.linalg.norm(vector))
        directions[part] = vector / (length + EPSILON)
        statistics |= {
            f"{part}_vector_{a}": v for a, v in zip("xyz", directions[part], strict=True)
        }
        axis = np.arctan2(means[_LEAD_AVF] * 2 / 3**0.5, means[_LEAD_I])
        statistics[f"{part}_axis"] = np.degrees(axis)
    for first_part, second_part in (("qrs", "t"), ("qrs", "st"), ("initial", "terminal")):
        cosine = directions[first_part] @ directions[second_part]
        statistics[f"{first_part}_{second_part}_cosine"] = cosine
    return statistics


def compute_criteria(measurements: Mapping[str, Floats], bounds: WaveBounds) -> Statistics:
    """Combine the `measurements` of `STANDARD_LEADS`. Trees cannot form these sums themselves."""
    heights, depths = measurements["qrs_high"], -measurements["qrs_low"]
    r, s = (dict(zip(STANDARD_LEADS, each, strict=True)) for each in (heights, depths))
    cornell, ranges = r["aVL"] + s["V3"], measurements["qrs_range"]
    return {
        "sokolow_lyon": s["V1"] + max(r["V5"], r["V6"]),
        "sokolow_lyon_right": r["V1"] + max(s["V5"], s["V6"]),
        "cornell": cornell,
        "cornell_product": cornell * SAMPLE_MS * (bounds.offset - bounds.onset),
        "lewis": r["I"] + s["III"] - r["III"] - s["I"],
        "peguero": depths.max() + s["V4"],
        "chest_r": heights[6:].max(),
        "chest_s": depths[6:].max(),
        "chest_r_plus_s": heights[6:].max() + depths[6:].max(),
        "limb_voltage": ranges[:6].max(),
        "total_voltage": ranges.sum(),
    } | {
        f"{name}_{group}": measurements[name][indices].sum() / len(indices)
        for group, indices in _GROUP_INDICES.items()
        for name in GROUP_MEASUREMENTS
    }
