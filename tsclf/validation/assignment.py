"""Stratified assignment of whole units to folds."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices

MANY_UNITS = 5_000
"""From this many units on, round-robin assignment balances the folds as well as a greedy one."""


def assign_folds(
    strata: Indices | NDArray[np.bool_],
    units: Indices | None,
    fractions: Floats,
    rng: np.random.Generator,
) -> Indices:
    """Return each series' fold. Fold k gets about `fractions[k]` of each stratum.

    `strata` are codes, or one column of indicators per stratum if a series can be in several.
    """
    is_simple = units is None and strata.ndim == 1
    units = np.arange(len(strata)) if units is None else units
    assign = _assign_round_robin if is_simple or units.max() >= MANY_UNITS else _assign_greedily
    return assign(strata, units, fractions, rng)[units]


def _assign_round_robin(
    strata: NDArray[Any], units: Indices, fractions: Floats, rng: np.random.Generator
) -> Indices:
    """Return each unit's fold, after sorting the units by their rarest stratum."""
    if strata.ndim == 1:
        size_ranks = np.bincount(strata).argsort(kind="stable").argsort()
        sort_keys = pd.Series(size_ranks[strata]).groupby(units).min().to_numpy()[None]
    else:  # The last key is the primary one.
        ordered = strata[:, np.argsort(-strata.sum(axis=0), kind="stable")]
        sort_keys = pd.DataFrame(ordered).groupby(units).any().to_numpy().T
    unit_count = sort_keys.shape[1]
    priorities = (np.arange(unit_count)[:, None] + 0.5) / fractions
    sequence = priorities.argsort(axis=None, kind="stable")[:unit_count] % len(fractions)
    folds = np.empty(unit_count, dtype=np.int64)
    folds[np.lexsort((rng.random(unit_count), *sort_keys))] = sequence
    return folds


def _assign_greedily(
    strata: NDArray[Any], units: Indices, fractions: Floats, rng: np.random.Generator
) -> Indices:
    """Return each unit's fold: the largest unit first, each to the fold that lacks its strata."""
    rows, codes = (np.arange(len(strata)), strata) if strata.ndim == 1 else strata.nonzero()
    counts = np.zeros((units.max() + 1, codes.max() + 2))
    np.add.at(counts, (units[rows], codes), 1)
    counts[:, -1] = np.bincount(units)
    sizes = counts / np.maximum(counts.sum(axis=0), 1)
    order = np.lexsort((rng.random(len(sizes)), -sizes.max(axis=1)))
    loads = np.zeros((len(fractions), sizes.shape[1]))
    folds = np.empty(len(sizes), dtype=np.int64)
    for unit in order:
        folds[unit] = np.argmin((2 * loads + sizes[unit]) @ sizes[unit] / fractions)
        loads[folds[unit]] += sizes[unit]
    if not (folds == 0).any():
        folds[order[-1]] = 0
    return folds
