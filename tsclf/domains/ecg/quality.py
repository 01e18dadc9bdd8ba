"""The signal quality around each beat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from tsclf.core.signals import Indices
from tsclf.domains.ecg.grades import CUT, GOOD, LOST, NOT_ECG, PARTIAL, WIDE
from tsclf.domains.ecg.rolling import Mask, compute_rolling_quantile
from tsclf.domains.ecg.trace import EPSILON, RATE, Trace, extract_windows, make_offsets
from tsclf.domains.ecg.waves import compute_energy, normalize_vectors

_BEAT_OFFSETS = make_offsets(-300, 500)
_MARGIN_BEFORE, _MARGIN_AFTER = 0.08 * RATE, 0.3 * RATE
"""The number of samples that a beat requires before and after it."""

_MAX_WIDTH_MS = 170
"""The maximum QRS width. A bundle branch block is below it, and a paced beat is above it."""
_MAX_RISE_TIME_MS = 55
"""The maximum ratio of amplitude to slope. Ventricular beats are below it too."""


def compute_lead_grades(trace: Trace, beats: Indices) -> NDArray[Any]:
    """Return `GOOD` or one of `LOST`, with shape (beat, lead)."""
    qrs = make_offsets(-100, 100)
    missing = extract_windows(trace.missing, beats, qrs).any(axis=-1)
    is_low_amplitude = np.ptp(extract_windows(trace.values, beats, qrs), axis=-1) < 0.05
    flat = is_low_amplitude | extract_windows(trace.flat, beats, qrs).any(axis=-1)
    return np.select([missing, flat, _flag_noisy_beats(trace, beats)], LOST, GOOD)


def flag_truncated_beats(trace: Trace, beats: Indices) -> Mask:
    """Flag the beats whose waves extend beyond the trace."""
    return (beats < _MARGIN_BEFORE) | (beats >= trace.length - _MARGIN_AFTER)


def compute_beat_grades(
    trace: Trace, dominant_beats: Indices, lead_grades: NDArray[Any], is_cut: Mask
) -> NDArray[Any]:
    """Return a grade per beat, from `lead_grades` and the morphology of `dominant_beats`."""
    good = lead_grades == GOOD
    dominant_grade = compute_dominant_grade(trace, dominant_beats)
    conditions = [
        ~good.any(axis=1),
        np.full(len(good), dominant_grade != GOOD),
        is_cut,
        ~good.all(axis=1),
    ]
    return np.select(conditions, [lead_grades[:, 0], dominant_grade, CUT, PARTIAL], GOOD).astype(
        object
    )


def compute_dominant_grade(trace: Trace, dominant_beats: Indices) -> str:
    """Return `GOOD`, or the reason why the dominant beat is not a valid normal template."""
    beat = np.median(
        extract_windows(
            trace.values, dominant_beats[:: 1 + len(dominant_beats) // 500], _BEAT_OFFSETS
        ),
        axis=0,
    )
    slopes = np.gradient(beat, axis=1)
    size = compute_energy(beat - beat.mean(axis=1, keepdims=True)).sum()
    if np.sqrt(size / (compute_energy(slopes).sum() + EPSILON)) * 1000 / RATE > _MAX_RISE_TIME_MS:
        return NOT_ECG
    steepness = np.sqrt((slopes**2).sum(axis=0))
    peak = np.where(abs(_BEAT_OFFSETS) <= RATE // 10, steepness, 0).argmax()
    # The slope is zero at the peak of each wave, so short gaps are closed.
    runs, _ = ndimage.label(ndimage.binary_closing(steepness > 0.2 * steepness[peak], np.ones(9)))
    width = (runs == runs[peak]).sum() * 1000 / RATE if runs[peak] else 0
    return WIDE if width > _MAX_WIDTH_MS else GOOD


def _flag_noisy_beats(trace: Trace, beats: Indices) -> NDArray[np.bool_]:
    """Flag beats with low contrast to the background, unless they repeat as in tachycardia."""
    peak = extract_windows(trace.envelope, beats, make_offsets(-60, 60, 3)).max(axis=-1)
    background = np.quantile(
        extract_windows(trace.envelope, beats, make_offsets(-700, 700, 5)), 0.3, axis=-1
    )
    contrast = compute_rolling_quantile(peak / (background + EPSILON), 5)

    shapes = normalize_vectors(extract_windows(trace.values, beats, make_offsets(-200, 300, 2)))
    max_correlation = np.zeros(peak.shape)
    for lag in (1, 2, 3):
        correlation = (shapes[lag:] * shapes[:-lag]).sum(axis=-1)
        earlier = np.maximum(max_correlation[:-lag], correlation)
        max_correlation[lag:] = np.maximum(max_correlation[lag:], correlation)
        max_correlation[:-lag] = earlier
    return (contrast < 1.3) | (
        (contrast < 3) & (compute_rolling_quantile(max_correlation, 5) < 0.75)
    )
