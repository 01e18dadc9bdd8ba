"""The relevance table for a numeric target: tsfresh's tests, from one ranking of each column."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from tsclf.core.jit import kernel
from tsclf.core.signals import Floats, Indices
from tsclf.selection.significance import find_discoveries
from tsclf.selection.table import ColumnReader, split_column_blocks


def compute_numeric_relevance(
    read: ColumnReader,
    names: Sequence[Any],
    target: Floats,
    *,
    fdr_level: float = 0.05,
    hypotheses_independent: bool = False,
    binary_test: str = "ks",
    run: Callable[..., Iterable[Any]] = map,
) -> pd.DataFrame:
    """Return the relevance table by Kendall's test. The effect is the absolute Kendall's tau.

    A two-valued feature gets the Kolmogorov-Smirnov test, as in tsfresh. With `binary_test="mann"`
    it gets Kendall's too, which for two values is the Mann-Whitney test.
    """
    _, ranks, counts = np.unique(target, return_inverse=True, return_counts=True)
    test = partial(_test_block, read, ranks, counts.astype(np.float64), binary_test == "ks")
    results = np.concatenate(list(run(test, split_column_blocks(len(names), len(ranks)))))
    distinct, p_values, effects = results.T
    is_tested = distinct > 1
    relevant = np.zeros(len(names), dtype=bool)
    relevant[is_tested] = find_discoveries(p_values[is_tested], fdr_level, hypotheses_independent)
    index = pd.Index(names, name="feature", tupleize_cols=False)
    columns = {
        "feature": index,
        "type": np.select([distinct == 2, is_tested], ["binary", "real"], "constant"),
        "p_value": np.where(is_tested, p_values, np.nan),
        "relevant": relevant,
        "effect": effects,
    }
    return pd.DataFrame(columns, index=index)


def _test_block(
    read: ColumnReader, ranks: Indices, counts: Floats, use_ks_test: bool, positions: Indices
) -> Floats:
    """Return each column's distinct count, p-value and effect. NaN ranks highest."""
    columns = np.ascontiguousarray(np.fmin(read(positions), np.inf, dtype=np.float64).T)
    statistics = np.zeros((len(columns), 5))
    _count_concordant_pairs(columns, columns.argsort(), ranks, len(counts), statistics)
    net_concordant, distinct, tied_pairs, tied_triples, tie_correction = statistics.T
    target_tied_pairs = counts * (counts - 1)
    n, all_pairs = len(ranks), len(ranks) * (len(ranks) - 1.0)
    variance = (
        (all_pairs * (2 * n + 5) - tie_correction - target_tied_pairs @ (2 * counts + 5)) / 18
        + tied_pairs * target_tied_pairs.sum() / (2 * all_pairs)
        + tied_triples * (target_tied_pairs @ (counts - 2)) / (9 * all_pairs * max(n - 2, 1))
    )
    p_values = 2 * ndtr(-np.abs(net_concordant) / np.sqrt(np.maximum(variance, 1e-300)))
    effects = (
        2
        * np.abs(net_concordant)
        / np.sqrt(np.maximum((all_pairs - tied_pairs) * (all_pairs - target_tied_pairs.sum()), 1))
    )
    for column in np.flatnonzero((distinct == 2) & use_ks_test):
        from scipy.stats import ks_2samp

        is_high = columns[column] == columns[column].max()
        p_values[column] = ks_2samp(ranks[is_high], ranks[~is_high]).pvalue
    return np.column_stack([distinct, p_values, effects])


@kernel
def _count_concordant_pairs(
    columns: Floats, orders: Indices, ranks: Indices, level_count: int, out: Floats
) -> None:
    """Write concordant minus discordant pairs, the distinct count, and three tie sums."""
    n, tree, equal_counts = (
        columns.shape[1],
        np.empty(level_count + 1, np.int32),
        np.empty(level_count, np.int32),
    )
    for column in range(len(columns)):
        values, order, first = columns[column], orders[column], 0
        tree.fill(0)
        equal_counts.fill(0)
        while first < n:
            stop = first + 1
            while stop < n and values[order[stop]] == values[order[first]]:
                stop += 1
            # A Fenwick tree counts the rows of lower values whose target is lower too.
            net_concordant = 0
            for position in range(first, stop):
                node = rank = ranks[order[position]]
                lower_count = 0
                while node > 0:
                    lower_count, node = lower_count + tree[node], node & (node - 1)
                net_concordant += 2 * lower_count + equal_counts[rank] - first
            for position in range(first, stop):
                node = ranks[order[position]] + 1
                equal_counts[node - 1] += 1
                while node <= level_count:
                    tree[node] += 1
                    node += node & -node
            run_length, first = float(stop - first), stop
            out[column, 0] += net_concordant
            out[column, 1] += 1
            out[column, 2] += run_length * (run_length - 1)
            out[column, 3] += run_length * (run_length - 1) * (run_length - 2)
            out[column, 4] += run_length * (run_length - 1) * (2 * run_length + 5)
