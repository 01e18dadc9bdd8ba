"""Stratified subsampling, for steps that would gain little from every row."""

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices


def sample_balanced(strata: Indices, size: int, rng: np.random.Generator) -> Indices:
    """Return about `size` ascending indices: all of each rare stratum, and equally of the rest."""
    if len(strata) <= size:
        return np.arange(len(strata))
    counts = np.sort(np.bincount(strata))
    smaller_totals = np.cumsum(counts) - counts
    max_per_stratum = max(((size - smaller_totals) // np.arange(len(counts), 0, -1)).max(), 1)
    order = rng.permutation(len(strata))
    ranks = pd.Series(strata[order]).groupby(strata[order]).cumcount().to_numpy()
    return np.sort(order[ranks < max_per_stratum])
