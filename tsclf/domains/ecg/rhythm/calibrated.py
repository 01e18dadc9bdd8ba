"""The features of a strip whose leads keep their amplitude and sign."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg import grades
from tsclf.domains.ecg.calibration import STANDARD_LEADS, derive_limb_leads
from tsclf.domains.ecg.rhythm.beats import StripBeats
from tsclf.domains.ecg.rhythm.criteria import compute_criteria, measure_vectors
from tsclf.domains.ecg.rhythm.features import (
    MIN_BEATS,
    RHYTHM_CHANNELS,
    StripFeatures,
    compute_strip_features,
)
from tsclf.domains.ecg.rhythm.measurements import (
    WINDOW,
    find_wave_bounds,
    measure_leads,
    measure_waves,
)
from tsclf.domains.ecg.rhythm.summaries import Statistics, compute_quantile
from tsclf.domains.ecg.trace import RATE, Trace, extract_windows, make_offsets

BEAT_OFFSETS = make_offsets(-320, 480, 2)
"""The samples of the median beat that become a channel."""

_RHYTHM_LEAD_COUNT = 2
_PQ_SEGMENT = make_offsets(-88, -64)
_INTERVAL_RANGE = (0.3, 1.6)  # in seconds
_AMPLITUDE_RANGE = (0.03, 30)  # in mV, of the largest lead


def compute_calibrated_features(
    trace: Trace, detections: Indices, leads: Sequence[str]
) -> StripFeatures:
    """`trace` has the standard `leads` in mV. The best two of them show the rhythm."""
    is_lost = trace.lost.mean(axis=1) > 0.5
    rhythm_trace = trace.take_leads(np.argsort(is_lost, kind="stable")[:_RHYTHM_LEAD_COUNT])
    beat, interval, beats = np.zeros((len(leads), len(WINDOW))), 1.0, None
    if len(detections) >= MIN_BEATS:
        beats = StripBeats.from_trace(trace, detections)
        beat = _compute_median_beat(trace, beats.positions[beats.is_dominant])
        interval = np.nan_to_num(compute_quantile(beats.intervals), nan=interval)
    rhythm = compute_strip_features(rhythm_trace, detections, beats)
    beat[is_lost] = np.nan
    beat, measurements = _measure_beat(beat, leads, float(np.clip(interval, *_INTERVAL_RANGE)))

    quality, amplitude = rhythm.quality, abs(trace.scales[~is_lost]).max(initial=0)
    if quality in (grades.GOOD, grades.PARTIAL):
        if not _AMPLITUDE_RANGE[0] < amplitude < _AMPLITUDE_RANGE[1]:
            quality = grades.WRONG_UNIT
        elif is_lost.any():
            quality = grades.LOST_LEAD
    series = [*rhythm.series[: len(RHYTHM_CHANNELS)], *beat[:, BEAT_OFFSETS - WINDOW[0]]]
    statistics = rhythm.statistics | (measurements if beats else {})
    return StripFeatures(series, statistics, quality, rhythm.heart_rate)


@cache
def list_measurement_names(leads: tuple[str, ...]) -> list[str]:
    return list(_measure_beat(np.zeros((len(leads), len(WINDOW))), leads, 1.0)[1])


def _compute_median_beat(trace: Trace, positions: Indices) -> Floats:
    """Return the interquartile mean of the beats, which is less noisy than their median."""
    # A high-pass filter would shift the ST segment, so the baseline joins the PQ segments.
    levels = extract_windows(trace.unfiltered, positions, _PQ_SEGMENT).mean(axis=-1)
    order = positions.argsort()
    times, knots = np.arange(trace.length), positions[order] + _PQ_SEGMENT.mean()
    values = trace.unfiltered - [np.interp(times, knots, lead) for lead in levels[order].T]
    is_complete = (positions > 0.3 * RATE) & (positions < trace.length - 0.44 * RATE)
    windows = extract_windows(values, positions[is_complete | ~is_complete.any()], WINDOW)
    trimmed_count = len(windows) // 4
    return np.sort(windows, axis=0)[trimmed_count : len(windows) - trimmed_count].mean(axis=0)


def _measure_beat(beat: Floats, leads: Sequence[str], interval: float) -> tuple[Floats, Statistics]:
    """Return `beat` with its derived leads, and its measurements.

    A lost lead is NaN in `beat`. It becomes 0 in the result, and its measurements are NaN.
    """
    bounds, statistics = find_wave_bounds(np.nan_to_num(beat), interval)
    beat = beat - beat[:, bounds.onset - 2 : bounds.onset + 1].mean(axis=1, keepdims=True)
    by_lead = derive_limb_leads(dict(zip(leads, beat, strict=True)))
    beat = np.array(list(by_lead.values()))
    filled, lost_offsets = np.nan_to_num(beat), 0 * beat[:, 0]
    measurements = {name: v + lost_offsets for name, v in measure_leads(filled, bounds).items()}
    statistics |= measure_waves(filled, bounds, interval)
    if len(by_lead) == len(STANDARD_LEADS):
        statistics |= measure_vectors(beat, bounds) | compute_criteria(measurements, bounds)
    for name, values in measurements.items():
        statistics.update(zip([f"{name}_{lead}" for lead in by_lead], values.tolist(), strict=True))
    return filled, statistics
