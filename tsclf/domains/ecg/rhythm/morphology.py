"""The morphology of the median beat, and the atrial activity between the beats."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from tsclf.core.signals import Floats
from tsclf.domains.ecg.rhythm.beats import MILLISECONDS, P_WAVE, StripBeats
from tsclf.domains.ecg.rhythm.summaries import Statistics, compute_named_quantiles, compute_quantile
from tsclf.domains.ecg.trace import BLOCK_LENGTH, EPSILON, RATE
from tsclf.domains.ecg.waves import Wave, compute_energy, normalize_vectors

FREQUENCIES = np.arange(1, 41) / 2
"""The frequencies that `compute_spectrum` returns, in Hz."""

_NEAR_P_WAVE = Wave(-200, -60, detrend=True)
_COMPLEX = abs(MILLISECONDS) <= 140


def compute_wave_statistics(beats: StripBeats) -> Statistics:
    """Measure the first lead. Times are in ms, and heights are relative to the QRS amplitude."""
    beat, times = beats.template[0], MILLISECONDS[_COMPLEX]
    slope = abs(np.gradient(beat))[_COMPLEX] + EPSILON
    steepness = ndimage.maximum_filter1d(slope, 3) / slope.max()
    statistics: Statistics = {}
    for percent in (8, 15, 30, 50):
        steep = times[steepness >= percent / 100]
        statistics[f"qrs_start_{percent}"], statistics[f"qrs_width_{percent}"] = (
            steep[0],
            np.ptp(steep),
        )
    onset = statistics["qrs_start_15"]
    offset = onset + statistics["qrs_width_15"]
    level = np.interp(onset - 8, MILLISECONDS, beat)
    qrs = beat[_COMPLEX] - level
    span = np.ptp(qrs) + EPSILON
    mass = np.cumsum(slope**2)
    first, early, late, last = np.interp([0.02, 0.25, 0.75, 0.98], mass / mass[-1], times)

    # At a high heart rate the T wave overlaps the search range of the next P wave.
    interval = 1000 * max(compute_quantile(np.diff(beats.positions)) / RATE, 0.2)
    p_time, p_height, p_width = _measure_largest_wave(beat, max(-340, -0.44 * interval), onset - 12)
    t_time, t_height, t_width = _measure_largest_wave(beat, offset + 40, min(520, 0.65 * interval))
    return statistics | {
        "qrs_core": late - early,
        "qrs_extent": last - first,
        "qrs_slowness": np.sqrt(compute_energy(qrs - qrs.mean()) / mass[-1]),
        "qrs_area": abs(qrs).sum() / span,
        "qrs_upright": qrs.max() / span,
        "qrs_span": span,
        "st_level": (np.interp(offset + 60, MILLISECONDS, beat) - level) / span,
        "pr_interval": onset - p_time,
        "p_height": p_height / span,
        "p_width": p_width,
        "qt_interval": t_time - onset,
        "qt_corrected": (t_time - onset) / np.sqrt(interval / 1000),
        "t_height": t_height / span,
        "t_width": t_width,
    }


def _measure_largest_wave(beat: Floats, first: float, last: float) -> tuple[float, float, float]:
    """Return the time, height and width of the largest wave from `first` to `last` ms."""
    in_range = (first <= MILLISECONDS) & (max(last, first + 24) >= MILLISECONDS)
    part = beat[in_range] - np.linspace(beat[in_range][0], beat[in_range][-1], in_range.sum())
    peak = abs(part).argmax()
    width = (part * np.sign(part[peak]) > abs(part[peak]) / 2).sum() * 1000 / RATE
    return MILLISECONDS[in_range][peak], part[peak], width


def compute_atrial_statistics(beats: StripBeats) -> Statistics:
    """Measure the consistency of the P waves, which is low in atrial fibrillation."""
    statistics: Statistics = {}
    is_clean = beats.is_dominant & (
        beats.is_low_noise | ~(beats.is_dominant & beats.is_low_noise).any()
    )
    for name, wave in (("p", P_WAVE), ("p_near", _NEAR_P_WAVE)):
        beat_waves, template = beats.extract_wave(wave)
        size, shapes = (
            float(np.sqrt(compute_energy(template) / len(template))),
            normalize_vectors(beat_waves[is_clean]),
        )
        statistics |= compute_named_quantiles(
            f"{name}_likeness", shapes @ normalize_vectors(template), 10, 50, 80
        )
        statistics[f"{name}_size"] = size
        statistics[f"{name}_contrast"] = size / (
            compute_quantile(beats.compute_distance(wave)[is_clean]) + EPSILON
        )
        statistics[f"{name}_steadiness"] = compute_quantile((shapes[1:] * shapes[:-1]).sum(axis=1))

    # Noise can hide one P wave, but does not correlate between two disjoint sets of beats.
    is_non_premature = beats.is_dominant & (
        beats.prematurity <= compute_quantile(beats.prematurity[beats.is_dominant])
    )
    if is_non_premature.sum() >= 4:
        slopes = np.diff(
            beats.extract_wave(Wave(-240, -70, detrend=True))[0][is_non_premature, ::3]
        )
        even, odd = np.median(slopes[::2], axis=0), np.median(slopes[1::2], axis=0)
        statistics["p_halves_likeness"] = float(normalize_vectors(even) @ normalize_vectors(odd))
        statistics["p_halves_size"] = np.sqrt(max(float(even @ odd), 0) / len(even))
        statistics["p_clarity"] = abs(slopes.mean(axis=0)).max() / (
            slopes.std(axis=0).mean() + EPSILON
        )
    return statistics


def compute_spectrum(values: Floats) -> Floats:
    """Return the median power spectrum over 2 s blocks, which is robust to noise bursts."""
    blocks = sliding_window_view(
        np.pad(values, (0, max(0, BLOCK_LENGTH - len(values)))), BLOCK_LENGTH
    )[::RATE]
    tapered = (blocks - blocks.mean(axis=1, keepdims=True)) * np.hanning(BLOCK_LENGTH)
    power = abs(np.fft.rfft(tapered)[:, 1 : 1 + len(FREQUENCIES)]) ** 2
    return np.median(power, axis=0) / BLOCK_LENGTH + EPSILON


def compute_spectrum_statistics(power: Floats) -> Statistics:
    atrial = (FREQUENCIES >= 3.5) & (FREQUENCIES <= 10)
    return {
        "between_power": np.log(power.sum()),
        "between_atrial_share": power[atrial].sum() / power.sum(),
        "between_peak_hz": FREQUENCIES[atrial][power[atrial].argmax()],
        "between_peak_share": power[atrial].max() / power[atrial].sum(),
    }
