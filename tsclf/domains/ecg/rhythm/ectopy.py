"""Statistics of premature beats and pauses. They use extremes, since one event is abnormal."""

import numpy as np

from tsclf.core.signals import Floats
from tsclf.domains.ecg import waves
from tsclf.domains.ecg.rhythm.beats import P_WAVE, StripBeats
from tsclf.domains.ecg.rhythm.summaries import (
    Statistics,
    compute_named_quantiles,
    compute_quantile,
    shift_forward,
)
from tsclf.domains.ecg.trace import EPSILON, RATE, Trace
from tsclf.domains.ecg.waves import compute_energy, normalize_vectors

_MIN_PREMATURITY = 0.12


def compute_ectopy_statistics(trace: Trace, beats: StripBeats) -> Statistics:
    early, is_similar = beats.prematurity, beats.is_similar
    late = -np.append(early[1:], 0)
    shapes = normalize_vectors(beats.extract_wave(waves.QRST)[0])
    correlations = shapes @ shapes.T
    np.fill_diagonal(correlations, -1)
    is_interior = (beats.positions > RATE // 2) & (beats.positions < trace.length - RATE // 2)
    follows_similar = np.roll(is_similar, 1) & is_interior
    is_between_similar = follows_similar & np.roll(is_similar, -1)
    # A false beat splits an interval in two, whereas a premature one is followed by a pause.
    has_pause = late > -_MIN_PREMATURITY
    scores = {
        "atrial": (early + np.minimum(late, early)) * (is_similar & is_between_similar),
        "ventricular": (early + late.clip(None, 0.3))
        * (~is_similar & is_between_similar & has_pause),
        "odd": (1 - beats.qrs_correlation + abs(beats.size))
        / (beats.noise + 0.02)
        * is_between_similar,
    }
    properties = _compute_beat_properties(beats) | {"late": late, "kin": correlations.max(axis=1)}
    statistics: Statistics = {}
    for kind, score in scores.items():
        first, second = np.argsort(-score, kind="stable")[:2]
        statistics |= {f"{kind}_first": score[first], f"{kind}_second": score[second]}
        if score[first] > 0:
            statistics |= {f"{kind}_{name}": values[first] for name, values in properties.items()}

    premature = (early > _MIN_PREMATURITY) & has_pause & follows_similar
    masks = {
        "premature": premature,
        "premature_alike": premature & is_similar,
        "premature_unlike": (early > 0.08) & has_pause & follows_similar & ~is_similar,
        "premature_quiet": premature & beats.is_low_noise,
        "intruding": (early > 0.2) & (late < -0.2) & ~is_similar,
        "second_shape": ~is_similar & (np.where(is_similar, -1, correlations).max(axis=1) > 0.93),
    }
    logarithms = np.log(beats.intervals)
    dips = np.minimum(shift_forward(logarithms), np.append(logarithms[1:], np.nan)) - logarithms
    dips = np.where(is_similar & is_between_similar & np.roll(is_similar, 2), dips, np.nan)
    return (
        statistics
        | {f"{name}_share": mask.mean() for name, mask in masks.items()}
        | compute_named_quantiles(
            "prematurity", np.where(is_similar & follows_similar, early, np.nan), 0, 95, 100
        )
        | compute_named_quantiles("dip", dips, 0, 90, 100)
        | {
            "dip_over_usual": compute_quantile(dips, 1)
            / (compute_quantile(abs(np.diff(logarithms)), 0.6) + 0.01)
        }
        | _describe_longest_pause(trace, beats)
    )


def _compute_beat_properties(beats: StripBeats) -> dict[str, Floats]:
    """Return the properties that distinguish an ectopic beat from noise."""

    def compute_log_ratio(values: Floats, floor: float) -> Floats:
        return np.log((values + floor) / (compute_quantile(values) + floor))

    qrs = beats.extract_wave(waves.WIDE_QRS)[0]
    return {
        "early": beats.prematurity,
        "earlier": np.roll(beats.prematurity, 1),
        "likeness": beats.qrs_correlation,
        "size": beats.size,
        "sharpness": compute_log_ratio(
            np.sqrt(compute_energy(np.diff(qrs)) / (compute_energy(qrs) + EPSILON)), EPSILON
        ),
        "noise": beats.noise,
        "extra_noise": compute_log_ratio(beats.noise, 0.005),
        "neighbours": np.minimum(
            np.roll(beats.qrs_correlation, 1), np.roll(beats.qrs_correlation, -1)
        ),
        "p_change": compute_log_ratio(beats.compute_distance(P_WAVE), 0.002),
        "t_change": compute_log_ratio(beats.compute_distance(waves.T_WAVE), 0.002),
    }


def _describe_longest_pause(trace: Trace, beats: StripBeats) -> Statistics:
    """Describe the longest interval, which is a pause only if it contains no QRS energy."""
    last = max(1, int(beats.prematurity.argmin()))
    start, stop = beats.positions[last - 1 : last + 1]
    interval_envelope = trace.envelope[0, start + RATE // 4 : max(0, stop - RATE // 6)]
    return {
        "pause": -beats.prematurity[last],
        "pause_before": beats.prematurity[last - 1],
        "pause_content": interval_envelope.max(initial=0)
        / (compute_quantile(trace.envelope[0, beats.positions]) + EPSILON),
        "pause_noise": beats.noise[last - 1 : last + 1].max(),
    }
