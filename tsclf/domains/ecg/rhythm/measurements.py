"""Clinical measurements of the median beat in calibrated leads.

Amplitudes are in mV above the level before the QRS complex, and times are in ms. The boundaries of
the waves come from all leads together.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from tsclf.core.signals import Floats
from tsclf.domains.ecg.rhythm.summaries import Statistics
from tsclf.domains.ecg.trace import EPSILON, RATE, make_offsets

WINDOW = make_offsets(-480, 640)
"""The sample offsets of the median beat."""
LEVEL_OFFSETS = {"early": (3, 5, 7, 10), "late": (5, 10)}
"""In samples: after the onset of the QRS complex, and before its offset."""
ST_T_POINT_COUNT = 12
SAMPLE_MS = 1000 // RATE

_CENTER = -int(WINDOW[0])
_SLOPE_THRESHOLDS = (4, 8, 16, 30)  # in percent


class WaveBounds(NamedTuple):
    """Indices into `WINDOW`."""

    p_start: int
    onset: int
    offset: int
    t_end: int
    """`p_start` and `t_end` limit the search for the waves, and depend on the heart rate."""


def find_wave_bounds(beat: Floats, interval: float) -> tuple[WaveBounds, Statistics]:
    """Return the bounds in `beat` of shape (lead, sample), and the timing of its QRS complex.

    `interval` is the median RR interval in seconds.
    """
    speed = np.linalg.norm(np.gradient(beat, axis=1), axis=0)
    noise = np.quantile(speed[_CENTER - 50 : _CENTER + 60], 0.25)
    # The geometric mean with a typical peak keeps a very steep complex from looking narrow.
    peak = np.sqrt(0.3 * speed[_CENTER - 25 : _CENTER + 26].max())
    is_steep = speed > noise + peak * np.array(_SLOPE_THRESHOLDS)[:, None] / 100
    is_steep = ndimage.minimum_filter1d(ndimage.maximum_filter1d(is_steep, 3), 3)
    is_steep[:, _CENTER - 5 : _CENTER + 6] = True
    is_steep[:, [_CENTER - 38, _CENTER + 42]] = False
    onsets = _CENTER - is_steep[:, _CENTER::-1].argmin(axis=1)
    offsets = _CENTER + is_steep[:, _CENTER:].argmin(axis=1)
    onset, offset = int(onsets[0]), int(offsets[1])

    statistics: Statistics = {}
    for percent, first, last in zip(_SLOPE_THRESHOLDS, onsets, offsets, strict=True):
        statistics[f"qrs_onset_{percent}"] = SAMPLE_MS * (first - _CENTER)
        statistics[f"qrs_offset_{percent}"] = SAMPLE_MS * (last - _CENTER)
        statistics[f"qrs_duration_{percent}"] = SAMPLE_MS * (last - first)
    for percent, time in _find_quantile_times(speed[onset : offset + 1], 10, 25, 50, 75, 90):
        statistics[f"qrs_time_{percent}"] = time
    t_end = onset + RATE * min(0.46 * interval**0.5 + 0.032, 0.78 * interval)
    p_start = onset - RATE * min(0.3, 0.36 * interval)
    t_end = np.clip(t_end, offset + 30, len(WINDOW) - 2)
    return WaveBounds(int(p_start), onset, offset, int(t_end)), statistics


def measure_leads(beat: Floats, bounds: WaveBounds) -> dict[str, Floats]:
    """Return each measurement for all leads of `beat`."""
    p_start, onset, offset, t_end = bounds
    measurements = _measure_qrs_complex(beat[:, onset : offset + 1])
    for part, origin, direction in (("early", onset, 1), ("late", offset, -1)):
        for count in LEVEL_OFFSETS[part]:
            measurements[f"{part}_{SAMPLE_MS * count}"] = beat[:, origin + direction * count]

    indices, fractions = np.divmod(np.linspace(offset + 2, t_end, ST_T_POINT_COUNT), 1)
    smoothed, indices = ndimage.uniform_filter1d(beat, 5), indices.astype(np.int64)
    levels = (smoothed[:, indices] * (1 - fractions) + smoothed[:, indices + 1] * fractions).T
    t_wave = beat[:, offset + 12 : t_end]
    t_high, t_low = t_wave.max(axis=1), t_wave.min(axis=1)
    t_detrended, p_wave = map(_subtract_chord, (t_wave, beat[:, p_start : onset - 2]))
    return (
        measurements
        | {f"st_t_{number}": level for number, level in enumerate(levels, 1)}
        | {
            "st_slope": levels[3] - levels[0],
            "t_high": t_high,
            "t_low": t_low,
            "t_mean": t_wave.mean(axis=1),
            "t_ratio": (t_high + t_low) / (measurements["qrs_range"] + 0.1),
            "t_peak": t_detrended.max(axis=1),
            "t_trough": t_detrended.min(axis=1),
            "p_peak": p_wave.max(axis=1),
            "p_trough": p_wave.min(axis=1),
            "p_mean": p_wave.mean(axis=1),
        }
    )


def _measure_qrs_complex(qrs: Floats) -> dict[str, Floats]:
    """The small constants, in mV, keep noise from deciding a ratio or a duration."""
    indices, slopes = np.arange(qrs.shape[1]), np.diff(qrs)
    high, low = qrs.max(axis=1), qrs.min(axis=1)
    peak, trough = qrs.argmax(axis=1)[:, None], qrs.argmin(axis=1)[:, None]
    is_positive = qrs > np.maximum(0.03, 0.04 * (high - low))[:, None]
    precedes_r = ~np.logical_or.accumulate(is_positive, axis=1)
    q_wave, s_wave = (qrs * precedes_r).clip(None, 0), (qrs * (indices >= peak)).clip(None, 0)
    q_depth, path = -q_wave.min(axis=1), abs(slopes).sum(axis=1)
    return {
        "qrs_high": high,
        "qrs_low": low,
        "qrs_range": high - low,
        "qrs_balance": high / (high - low + 0.02),
        "qrs_high_time": SAMPLE_MS * peak[:, 0],
        "qrs_low_time": SAMPLE_MS * trough[:, 0],
        "qrs_net_area": SAMPLE_MS * qrs.sum(axis=1),
        "qrs_total_area": SAMPLE_MS * abs(qrs).sum(axis=1),
        "qrs_rise": slopes.max(axis=1) / SAMPLE_MS,
        "qrs_fall": -slopes.min(axis=1) / SAMPLE_MS,
        "qrs_path": path / (high - low + 0.02),
        "qrs_notching": abs(np.diff(slopes)).sum(axis=1) / (path + 0.02),
        "q_depth": q_depth,
        "q_duration": SAMPLE_MS * np.minimum(-q_wave / 0.04, 1).sum(axis=1),
        "q_area": -SAMPLE_MS * q_wave.sum(axis=1),
        "q_ratio": q_depth / (abs(high) + q_depth + 0.05),
        "r_onset": SAMPLE_MS * precedes_r.sum(axis=1),
        "r_duration": SAMPLE_MS * np.clip(qrs / 0.05, 0, 1).sum(axis=1),
        "r_initial": (qrs * (indices <= trough)).max(axis=1),
        "r_terminal": (qrs * (indices >= trough)).max(axis=1),
        "s_depth": -s_wave.min(axis=1),
        "s_duration": SAMPLE_MS * np.minimum(-s_wave / 0.05, 1).sum(axis=1),
    }


def measure_waves(beat: Floats, bounds: WaveBounds, interval: float) -> Statistics:
    """Measure the P wave and the T wave over all leads of `beat`."""
    p_start, onset, offset, t_end = bounds
    parts = (
        _subtract_chord(beat[:, p_start : onset - 2]),
        beat[:, onset : offset + 1],
        beat[:, offset + 12 : t_end],
    )
    p_power, qrs_power, t_power = ((part**2).sum(axis=0) for part in parts)
    p_size, qrs_size, t_size = (np.sqrt(power.max()) for power in (p_power, qrs_power, t_power))
    statistics = {"p_magnitude": p_size, "qrs_magnitude": qrs_size, "t_magnitude": t_size}
    statistics["t_over_qrs"] = t_size / (qrs_size + 0.01)
    for percent, time in _find_quantile_times(p_power, 5, 50, 95):
        statistics[f"pr_time_{percent}"] = SAMPLE_MS * (onset - p_start) - time
    for percent, time in _find_quantile_times(t_power, 10, 50, 90):
        statistics[f"qt_time_{percent}"] = (
            SAMPLE_MS * (offset + 12 - onset) + time
        ) / interval**0.5
    return statistics


def _subtract_chord(part: Floats) -> Floats:
    """Subtract the straight line between the ends of each lead."""
    fractions = np.arange(part.shape[1]) / (part.shape[1] - 1)
    return part - part[:, :1] - (part[:, -1:] - part[:, :1]) * fractions


def _find_quantile_times(power: Floats, *percents: int) -> list[tuple[int, float]]:
    """Pair each of `percents` with the ms after which that much of `power` has passed."""
    sums = np.cumsum(power + EPSILON)
    times = np.interp(percents, 100 * sums / sums[-1], SAMPLE_MS * np.arange(len(sums)))
    return list(zip(percents, times.tolist(), strict=True))
