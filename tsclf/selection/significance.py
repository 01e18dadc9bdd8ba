"""Two-sided tests of one class against the rest, and false-discovery control."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, ndtr

from tsclf.core.signals import Floats

_MAX_EXACT_SIZE = 8  # as in SciPy, which tsfresh calls


def compute_mann_whitney_p_values(
    u: Floats, tie_terms: Floats, class_size: int, rest_size: int
) -> Floats:
    """`u` holds the U statistic of one class for each feature."""
    n = class_size + rest_size
    pairs = class_size * rest_size
    min_u = np.minimum(u, pairs - u)
    variance = pairs / 12 * (n + 1 - tie_terms / (n * (n - 1)))
    tail = ndtr((min_u + 0.5 - pairs / 2) / np.sqrt(variance))
    has_no_ties = tie_terms == 0
    if min(class_size, rest_size) <= _MAX_EXACT_SIZE and has_no_ties.any():
        tail[has_no_ties] = _compute_u_cdf(*sorted((class_size, rest_size)))[
            min_u[has_no_ties].astype(int)
        ]
    return np.minimum(2 * tail, 1)


def _compute_u_cdf(small_size: int, large_size: int) -> Floats:
    """P(U <= u) up to the middle, from the product of (1 - q^(many+i)) / (1 - q^i)."""
    probabilities = np.zeros(small_size * large_size // 2 + 1)
    probabilities[0] = 1
    for i in range(1, small_size + 1):
        probabilities[large_size + i :] -= probabilities[
            : max(len(probabilities) - large_size - i, 0)
        ].copy()
        for phase in range(i):
            probabilities[phase::i] = np.cumsum(probabilities[phase::i])
        probabilities *= i / (large_size + i)
    return np.cumsum(probabilities)


def compute_fisher_p_values(
    hits: Floats, high_counts: Floats, class_size: int, rest_size: int
) -> Floats:
    """Each two-valued feature is high in `high_counts` rows, `hits` of them in the class."""
    p_values = np.empty(len(hits))
    for total in np.unique(high_counts):
        possible = np.arange(max(0, total - rest_size), min(class_size, total) + 1)
        cells = [possible, class_size - possible, total - possible, rest_size - total + possible]
        log_weights = -gammaln(np.add(cells, 1)).sum(axis=0)
        weights = np.exp(log_weights - log_weights.max())
        ascending = np.sort(weights)
        tails = np.cumsum(ascending)
        has_total = high_counts == total
        # The tolerance makes equally likely tables compare equal despite rounding.
        observed = weights[(hits[has_total] - possible[0]).astype(int)] * (1 + 1e-7)
        p_values[has_total] = (
            tails[np.searchsorted(ascending, observed, side="right") - 1] / tails[-1]
        )
    return p_values


def find_discoveries(p_values: Floats, fdr_level: float, independent: bool) -> NDArray[np.bool_]:
    """Benjamini-Yekutieli's step-up rule, or Benjamini-Hochberg's for independent tests."""
    ascending = np.sort(p_values)
    ranks = np.arange(1, len(ascending) + 1)
    dependence = 1 if independent else (1 / ranks).sum()
    rejected = ascending[ascending <= ranks / len(ranks) / dependence * fdr_level]
    return p_values <= rejected.max(initial=-1)
