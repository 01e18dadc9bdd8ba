"""Heart rate variability. Changes are log ratios, so they do not depend on the heart rate."""

import numpy as np

from tsclf.core.signals import Floats
from tsclf.domains.ecg.rhythm.beats import StripBeats
from tsclf.domains.ecg.rhythm.summaries import (
    Statistics,
    add_prefix,
    compute_named_quantiles,
    compute_quantile,
    drop_nan,
    shift_forward,
)
from tsclf.domains.ecg.trace import Trace


def compute_interval_statistics(trace: Trace, beats: StripBeats) -> Statistics:
    """Summarize all, normal and cleaned intervals, since noise and ectopy mimic irregularity."""
    is_reliable = beats.is_similar & beats.is_low_noise
    normal = np.where(is_reliable & np.roll(is_reliable, 1), beats.intervals, np.nan)
    return (
        add_prefix("rr", _summarize_intervals(beats.intervals))
        | add_prefix("nn", _summarize_intervals(normal))
        | add_prefix("cleaned", _summarize_intervals(_clean_intervals(trace, beats)))
        | _measure_recurrence(drop_nan(np.log(beats.intervals)))
    )


def _clean_intervals(trace: Trace, beats: StripBeats) -> Floats:
    """Return the intervals without false detections, and without long intervals in noise."""
    seconds, median_interval = beats.intervals, compute_quantile(beats.intervals)
    is_false = ~beats.is_similar & (
        seconds + np.append(seconds[1:], np.nan) < 1.3 * median_interval
    )
    is_false[1:] &= ~is_false[:-1]
    seconds, noisy = (
        trace.compute_intervals(beats.positions[~is_false]),
        ~beats.is_low_noise[~is_false],
    )
    return np.where(
        (noisy | np.roll(noisy, 1)) & (seconds > 1.5 * median_interval), np.nan, seconds
    )


def _summarize_intervals(seconds: Floats) -> Statistics:
    valid_seconds = drop_nan(seconds)
    relative = np.log(seconds / compute_quantile(seconds))
    steps = [relative - shift_forward(relative, lag) for lag in (1, 2, 3)]
    changes, before = abs(drop_nan(steps[0])), shift_forward(steps[0])
    spread, change_rms = (np.sqrt(np.mean(drop_nan(values) ** 2)) for values in (relative, changes))
    run = min(5, len(valid_seconds))
    rolling_means = np.convolve(valid_seconds, np.ones(run) / run, "valid")
    close = abs(relative[:, None] - relative) < 0.04
    np.fill_diagonal(close, False)
    singles, pairs = close[1:, 1:].sum(), (close[1:, 1:] & close[:-1, :-1]).sum()
    statistics = {
        "share": np.mean(~np.isnan(seconds)),
        "mean": valid_seconds.mean(),
        "fastest": rolling_means.min(),
        "slowest": rolling_means.max(),
        "spread": spread,
        "skew": np.mean(drop_nan(relative) ** 3) / (spread + 0.005) ** 3,
        "change_rms": change_rms,
        "change_over_spread": change_rms / (spread + 0.005),
        "largest_change": changes.max() / (compute_quantile(changes, 0.7) + 0.01),
        "irregularity": compute_quantile(np.fmin.reduce(np.abs(steps))),
        "entropy": np.log((singles + 1) / (pairs + 1)),
        "persistence": np.mean(drop_nan(np.sign(steps[0] * before))),
    }
    for lag in (2, 3):
        statistics[f"change_lag{lag}"] = np.mean(abs(drop_nan(steps[lag - 1]))) / (
            changes.mean() + 0.002
        )
    for percent in (3, 8, 20):
        statistics[f"changes_over_{percent}"] = np.heaviside(changes - percent / 100, 0).mean()
    return (
        statistics
        | compute_named_quantiles("seconds", valid_seconds, 10, 50, 90)
        | compute_named_quantiles("relative", relative, 0, 10, 25, 75, 90, 100)
        | compute_named_quantiles("change", changes, 25, 50, 75, 90, 100)
        | compute_named_quantiles("step", steps[0], 0, 100)
        | compute_named_quantiles("two_changes", np.hypot(steps[0], before), 20, 50)
    )


def _measure_recurrence(logarithms: Floats) -> Statistics:
    """Measure the recurrence of interval pairs, which is high in ectopy and low in fibrillation."""
    if len(logarithms) < 8:
        return {}
    distances = abs(logarithms[:, None] - logarithms)
    pairs = np.maximum(distances[1:, 1:], distances[:-1, :-1])
    np.fill_diagonal(pairs, np.inf)
    nearest = pairs.min(axis=1)
    rolling_means = np.convolve(abs(np.diff(logarithms)), np.ones(5) / 5, "valid")
    return compute_named_quantiles("nearest_pair", nearest, 25, 50, 75) | {
        "nearest_pair_over_spread": compute_quantile(nearest) / (logarithms.std() + 0.01),
        "calmest_run": rolling_means.min(),
        "wildest_run": rolling_means.max(),
    }
