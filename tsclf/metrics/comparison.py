"""Paired bootstrap comparison of two models on the same series."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from tsclf.core.errors import InputError, format_option, format_suggestion
from tsclf.core.signals import Floats, Indices
from tsclf.metrics.rates import CONFIDENCE_LEVEL

_RESAMPLE_COUNT = 2_000
_MIN_CLUSTERS = 5
_MAX_BLOCKS = 1_000
"""More clusters than this are resampled in random blocks, which gives the same variance."""

BlockSums = Callable[[Any, Indices], Floats]
"""Maps a task's outcomes and each series' block index to an array (statistic, block, ...)."""


@dataclass(frozen=True)
class Metric:
    """A score as a function of additive statistics, so that resampling works on block sums."""

    name: str
    sum_statistics: BlockSums
    score_statistics: Callable[..., Any]
    """Takes each summed statistic as one argument."""
    sign: int
    """1 if higher is better, -1 if lower is better."""

    def evaluate(self, outcomes: Sized) -> float:
        sums = self.sum_statistics(outcomes, np.zeros(len(outcomes), np.int64))
        return float(self.score_statistics(*sums)[0])


def make_block_sums(*terms: Callable[[Any], Any]) -> BlockSums:
    """Each of `terms` maps outcomes to one value per series."""
    return lambda outcomes, blocks: np.array([np.bincount(blocks, t(outcomes)) for t in terms])


def make_ones(outcomes: Sized) -> Floats:
    """The term whose sum is the series count."""
    return np.ones(len(outcomes))


def find_metric(name: str, metrics: Mapping[str, Metric]) -> Metric:
    """Look up `name` in a task's `metrics`, ignoring case and hyphens."""
    key = name.lower().replace("-", "_")
    if key not in metrics:
        option = format_option("metric", name)
        raise InputError(
            f"{option} is not a metric of this task. {format_suggestion(key, metrics)}"
        )
    return metrics[key]


@dataclass(frozen=True)
class Comparison:
    metric: str
    series: int
    before: float
    after: float
    gain: float
    """Positive if the second model is better."""
    interval: tuple[float, float] | None
    """The confidence interval of `gain`, or None if there are too few clusters."""


def compare_outcomes(
    before: Sized, after: Sized, metric: Metric, clusters: Indices | None
) -> Comparison:
    """Compare two outcomes of the same series. Each cluster is resampled as one unit."""
    rng, series_count = np.random.default_rng(0), len(before)
    clusters = np.arange(series_count) if clusters is None else clusters
    cluster_ids, cluster_codes = np.unique(clusters, return_inverse=True)
    block_count = min(len(cluster_ids), _MAX_BLOCKS)
    score_before, score_after = metric.evaluate(before), metric.evaluate(after)
    gain, interval = metric.sign * (score_after - score_before), None
    if block_count >= _MIN_CLUSTERS:
        blocks = rng.permutation(len(cluster_ids))[cluster_codes] % block_count
        uniform = np.full(block_count, 1 / block_count)
        weights = rng.multinomial(block_count, uniform, _RESAMPLE_COUNT).astype(np.float64)
        resampled_before, resampled_after = (
            metric.score_statistics(*(weights @ sums for sums in metric.sum_statistics(o, blocks)))
            for o in (before, after)
        )
        # Percentile intervals undercover with few clusters, so expand them by the ratio of
        # Student's quantile to the normal quantile.
        tail, degrees = (1 - CONFIDENCE_LEVEL) / 2, block_count - 1
        expansion = (block_count / degrees) ** 0.5 * stdtrit(degrees, tail) / ndtri(tail)
        bounds = np.quantile(metric.sign * (resampled_after - resampled_before), [tail, 1 - tail])
        low, high = (gain + expansion * (bounds - gain)).tolist()
        interval = low, high
    return Comparison(metric.name, series_count, score_before, score_after, gain, interval)
