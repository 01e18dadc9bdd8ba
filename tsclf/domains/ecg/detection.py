"""Beat detection: several detectors vote, because each has different errors."""

import numpy as np
from scipy import ndimage, signal
from sleepecg import detect_heartbeats

from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg.rolling import compute_local_quantile, compute_rolling_quantile, shift_values
from tsclf.domains.ecg.trace import (
    RATE,
    Trace,
    extract_windows,
    make_butterworth_filter,
    make_offsets,
)

_REFRACTORY = RATE // 5
_WAVE_DISTANCE = 0.36 * RATE
"""The P and T waves of a beat lie within this many samples of it."""

_MIN_MINORITY_STRENGTH, _MIN_STRENGTH = 0.55, 0.1
"""The minimum relative strength of a beat with a minority of the votes, and of any beat."""
_MAX_AMPLITUDE = 1.3
_MIN_ENVELOPE_PEAK = 0.45


def find_beats(trace: Trace) -> Indices:
    """Return the beat indices. The detectors run once, on the weighted mean of the leads."""
    strength = _compute_strength(trace)
    votes = np.zeros(trace.length)
    if (~trace.lost.all(axis=0)).sum() > RATE:
        combined = _suppress_bursts((trace.lead_weights * trace.values).sum(axis=0), strength)
        # A beat can cancel in the mean of the leads, but not in the mean of their envelopes.
        detections = [*_run_pan_tompkins(combined), _find_envelope_peaks(strength)]
        for detected in detections:
            votes[_move_to_peaks(strength, detected, 80)] += 1 / len(detections)
    return _select_beats(trace, strength, votes)


def find_beats_by_lead(trace: Trace, suppress_bursts: bool = True) -> Indices:
    """Return the beat indices from three detectors on each lead, which is much slower.

    Beat models with feature version 1 were trained with `suppress_bursts=False`.
    """
    from wfdb.processing import xqrs_detect

    # The detectors have the highest peak memory, so they run before other arrays exist.
    detections_by_lead = {}
    for lead in np.flatnonzero((~trace.lost).sum(axis=1) > RATE).tolist():
        values = trace.values[lead]
        if suppress_bursts:
            values = _suppress_bursts(values, trace.envelope[lead] / trace.beat_strength[lead])
        detections_by_lead[lead] = [
            *_run_pan_tompkins(values),
            xqrs_detect(1.5 * values, RATE, verbose=False),  # its initial thresholds are in mV
        ]
    strength = _compute_strength(trace)
    votes = np.zeros(trace.length)
    for lead, detections in detections_by_lead.items():
        for detected in detections:
            peaks = _move_to_peaks(strength, detected.astype(np.int64), 80)
            votes[peaks] += trace.lead_weights[lead, peaks] / len(detections)
    return _select_beats(trace, strength, votes)


def _compute_strength(trace: Trace) -> Floats:
    """Return the envelope of all leads, which is about 1 at a typical beat."""
    return (trace.lead_weights * trace.envelope / trace.beat_strength).sum(axis=0)


def _select_beats(trace: Trace, strength: Floats, votes: Floats) -> Indices:
    """`votes` has the fraction of the detectors that propose a beat at each sample."""
    spikes = np.pad(np.where(votes > 0, strength, 0), 1)  # find_peaks skips both ends
    beats = signal.find_peaks(spikes, height=_MIN_STRENGTH, distance=_REFRACTORY)[0] - 1

    support = np.zeros(len(strength))
    support[beats] = extract_windows(np.pad(votes, 1), beats + 1, make_offsets(-100, 100)).sum(
        axis=1
    )
    has_majority = support[beats] > 0.5
    # A low quantile, because normal beats are small relative to ventricular beats.
    lower_quartile = compute_local_quantile(strength[beats], has_majority, 61, 0.25)
    beats = beats[has_majority | (strength[beats] > _MIN_MINORITY_STRENGTH * lower_quartile)]
    beats = beats[~_flag_secondary_waves(beats, strength[beats])]
    beats = beats[~_flag_interpolated_beats(beats) | (support[beats] > 0.75)]
    return _move_to_peaks((trace.lead_weights * trace.values**2).sum(axis=0), beats, 48)


def _suppress_bursts(values: Floats, strength: Floats) -> Floats:
    """Attenuate bursts. One at the start would fix the detectors' thresholds too high."""
    width = RATE // 4
    excess = np.maximum(strength, abs(values)) / _MAX_AMPLITUDE
    divisor = ndimage.maximum_filter1d(excess.clip(1), 2 * width)
    return values / ndimage.uniform_filter1d(divisor, width)


def _run_pan_tompkins(values: Floats) -> list[Indices]:
    # The low-pass filter makes wide and narrow beats equally steep.
    smoothed = signal.sosfiltfilt(make_butterworth_filter(12), values)
    return [detect_heartbeats(each, RATE).astype(np.int64) for each in (values, smoothed)]


def _find_envelope_peaks(strength: Floats) -> Indices:
    return signal.find_peaks(strength, height=_MIN_ENVELOPE_PEAK, distance=RATE // 4)[0]


def _move_to_peaks(values: Floats, beats: Indices, milliseconds: int) -> Indices:
    offsets = make_offsets(-milliseconds, milliseconds)
    return (beats + offsets[extract_windows(values, beats, offsets).argmax(axis=1)]).clip(
        0, len(values) - 1
    )


def _flag_interpolated_beats(beats: Indices) -> np.ndarray:
    """Flag beats that only split a regular interval, which is typical of noise."""
    before = np.diff(beats, prepend=np.nan)
    return before + shift_values(before, -1) <= 1.15 * compute_rolling_quantile(before, 21)


def _flag_secondary_waves(beats: Indices, strengths: Floats) -> np.ndarray:
    """Flag P and T waves: detections close to a much stronger detection."""
    close = np.diff(beats) < _WAVE_DISTANCE
    waves = np.zeros(len(beats), dtype=bool)
    waves[:-1] |= close & (strengths[:-1] < 0.5 * strengths[1:])
    waves[1:] |= close & (strengths[1:] < 0.35 * strengths[:-1])
    return waves
