"""The features of a strip: series derived from its beats, and scalar statistics.

They are invariant to gain, polarity and sampling rate.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg import grades, waves
from tsclf.domains.ecg.calibration import list_derivable_leads
from tsclf.domains.ecg.quality import compute_dominant_grade, compute_lead_grades
from tsclf.domains.ecg.rhythm.beats import WINDOW, StripBeats
from tsclf.domains.ecg.rhythm.ectopy import compute_ectopy_statistics
from tsclf.domains.ecg.rhythm.intervals import compute_interval_statistics
from tsclf.domains.ecg.rhythm.morphology import (
    compute_atrial_statistics,
    compute_spectrum,
    compute_spectrum_statistics,
    compute_wave_statistics,
)
from tsclf.domains.ecg.rhythm.summaries import (
    Statistics,
    compute_named_quantiles,
    compute_quantile,
    drop_nan,
)
from tsclf.domains.ecg.trace import EPSILON, RATE, Trace

RHYTHM_CHANNELS = ("intervals", "likeness", "noise", "between")
MIN_BEATS = 3
_MAX_POOR_FRACTION = 0.2
"""The maximum fraction of poor signal in a strip that is graded good."""


class StripFeatures(NamedTuple):
    series: list[Floats]
    """In the order of the channels. Each is non-empty and finite."""
    statistics: Statistics
    """Only the statistics that the beat count allows."""
    quality: str
    heart_rate: float


def list_beat_channels(leads: Sequence[str], is_calibrated: bool) -> list[str]:
    """Return the channels of the median beat, which follow `RHYTHM_CHANNELS`."""
    if is_calibrated:
        return [f"beat_of_lead_{lead}" for lead in list_derivable_leads(leads)]
    return ["beat", *(f"beat_of_lead_{number}" for number in range(2, len(leads) + 1))]


def compute_strip_features(
    trace: Trace, detections: Indices, aligned: StripBeats | None = None
) -> StripFeatures:
    """`detections` are the beat indices, and may be empty. `aligned` may come from more leads."""
    statistics = _compute_signal_statistics(trace) | {
        "beats_a_second": len(detections) * RATE / trace.length
    }
    if len(detections) < MIN_BEATS:
        power = compute_spectrum(trace.values[0])
        zero_templates = np.zeros((len(trace.values), len(WINDOW[::2])))
        # Worst-case values: zero interval, zero correlation, and noise as large as a beat.
        series = [
            np.zeros(1),
            np.zeros(1),
            np.ones(1),
            np.log10(power / power.sum()),
            *zero_templates,
        ]
        return StripFeatures(series, statistics, _compute_strip_grade(trace, None), np.nan)
    beats = replace(aligned or StripBeats.from_trace(trace, detections), values=trace.values)
    power = compute_spectrum(beats.residual)
    statistics |= (
        compute_interval_statistics(trace, beats)
        | compute_ectopy_statistics(trace, beats)
        | compute_wave_statistics(beats)
        | compute_atrial_statistics(beats)
        | compute_spectrum_statistics(power)
        | _compute_similarity_statistics(trace, beats)
    )
    intervals = np.nan_to_num(drop_nan(beats.intervals))
    log_spectrum = np.log10(power / power.sum())
    series = [intervals, beats.qrs_correlation, beats.noise, log_spectrum, *beats.template[:, ::2]]
    return StripFeatures(
        series, statistics, _compute_strip_grade(trace, beats), 60 / statistics["rr_mean"]
    )


def _compute_strip_grade(trace: Trace, beats: StripBeats | None) -> str:
    lost = trace.lost.all(axis=0).mean()
    if lost > 0.5:
        return "missing" if trace.missing.mean() > trace.flat.mean() else "flat"
    if beats is None:
        return grades.FEW_BEATS
    if compute_dominant_grade(trace, beats.positions[beats.is_dominant]) == grades.NOT_ECG:
        return grades.NOT_ECG
    good = compute_lead_grades(trace, beats.positions) == grades.GOOD
    if good.any(axis=1).mean() < 0.5:
        return "noisy"
    return (
        grades.PARTIAL
        if max(lost, 1 - good.all(axis=1).mean()) > _MAX_POOR_FRACTION
        else grades.GOOD
    )


def _compute_signal_statistics(trace: Trace) -> Statistics:
    seconds = trace.values[0, : trace.length // RATE * RATE].reshape(-1, RATE)
    squares = (seconds - seconds.mean(axis=1, keepdims=True)) ** 2
    kurtosis = (squares**2).mean(axis=1) / (squares.mean(axis=1) + EPSILON) ** 2
    ranges = compute_named_quantiles("swing", np.ptp(seconds, axis=1), 10, 90, 100)
    return ranges | compute_named_quantiles("peakedness", kurtosis, 10, 50)


def _compute_similarity_statistics(trace: Trace, beats: StripBeats) -> Statistics:
    strength = trace.envelope[0]
    return (
        {
            "alike_share": beats.is_similar.mean(),
            "quiet_share": beats.is_low_noise.mean(),
            "contrast": compute_quantile(strength[beats.positions])
            / (np.median(strength) + EPSILON),
            "size_spread": beats.size[beats.is_dominant].std(),
        }
        | compute_named_quantiles(
            "quiet_likeness", beats.qrs_correlation[beats.is_low_noise], 0, 10
        )
        | compute_named_quantiles("whole_likeness", beats.compute_correlation(waves.QRST), 10, 50)
        | compute_named_quantiles("t_likeness", beats.compute_correlation(waves.T_WAVE), 10, 50)
        | compute_named_quantiles("size", beats.size, 0, 10, 90, 100)
    )
