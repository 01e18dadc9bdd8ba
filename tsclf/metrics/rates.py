"""Rates and their two-sided confidence intervals."""

from typing import Any

import numpy as np

from tsclf.core.signals import Floats
from tsclf.metrics.bounds import Tally

CONFIDENCE_LEVEL = 0.95
"""The confidence level of two-sided intervals."""
MAX_CLUSTERS_WITHOUT_INTERVAL = 2
"""Two clusters estimate the variance between clusters with only one degree of freedom."""


def divide_or_zero(numerator: Any, denominator: Any) -> Floats:
    """Divide element-wise, with 0 where `denominator` is 0."""
    zeros = np.zeros(np.broadcast(numerator, denominator).shape)
    return np.divide(numerator, denominator, out=zeros, where=denominator != 0)


def compute_rate_with_interval(tally: Tally) -> Floats:
    """Return the rate and the bounds of its interval. Each is NaN where it is undefined."""
    if not tally.trials:
        return np.full(3, np.nan)
    effective_cluster_count = tally.trials / tally.cluster_size
    if tally.cluster_size > 1 and effective_cluster_count <= MAX_CLUSTERS_WITHOUT_INTERVAL:
        return np.array([tally.rate, np.nan, np.nan])
    return np.array([tally.rate, *tally.compute_interval(CONFIDENCE_LEVEL)])
