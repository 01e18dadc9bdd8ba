"""The relevance table: tsfresh's tests of each feature for each class."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Indices
from tsclf.selection.ranks import RankSummary, summarize_label_ranks, summarize_ranks
from tsclf.selection.significance import (
    compute_fisher_p_values,
    compute_mann_whitney_p_values,
    find_discoveries,
)

ColumnReader = Callable[[Indices], NDArray[np.floating]]

_BLOCK_CELLS = 2_000_000


def compute_class_relevance(
    read: ColumnReader,
    names: Sequence[Any],
    codes: Indices | NDArray[np.bool_],
    classes: Sequence[Any] | NDArray[Any],
    *,
    fdr_level: float = 0.05,
    hypotheses_independent: bool = False,
    run: Callable[..., Iterable[Any]] = map,
) -> pd.DataFrame:
    """Return one row per feature, in the order of `names`.

    `read` returns the columns at given indices, and is called through `run`, a block at a time.
    `codes` holds each row's position in `classes`, or one column of indicators per class if a row
    can have several. A feature is relevant if it is for any class.
    Its effect is the rank-biserial correlation, without sign: 0 for none, 1 for full separation.
    """
    if codes.ndim == 1:
        codes = np.ascontiguousarray(codes, dtype=np.int64)
        class_sizes = np.bincount(codes, minlength=len(classes))
        summarize = partial(summarize_ranks, codes=codes, n_classes=len(classes))
    else:
        # A further class of the complement of the first gives the totals.
        class_sizes, indicators = codes.sum(axis=0), np.column_stack([codes, ~codes[:, 0]])
        summarize = partial(summarize_label_ranks, indicators=indicators.astype(np.float64))
    blocks = split_column_blocks(len(names), len(codes))
    ranks = RankSummary.concatenate(list(run(partial(_summarize_block, read, summarize), blocks)))
    is_binary, is_real = ranks.distinct == 2, ranks.distinct > 2
    is_tested = is_binary | is_real

    top_counts = ranks.top_counts[is_binary]
    top_totals = (top_counts if codes.ndim == 1 else top_counts[:, [0, -1]]).sum(axis=1)

    p_values = np.full((len(classes), len(names)), np.nan)
    effects = np.zeros_like(p_values)
    is_significant = np.zeros_like(p_values, dtype=bool)
    for code, class_size in enumerate(class_sizes.tolist()):
        rest_size = len(codes) - class_size
        if not (class_size and rest_size):
            continue
        u = ranks.rank_sums[:, code] - class_size * (class_size + 1) / 2
        effects[code] = np.abs(2 * u / (class_size * rest_size) - 1)
        p_values[code, is_real] = compute_mann_whitney_p_values(
            u[is_real], ranks.tie_terms[is_real], class_size, rest_size
        )
        p_values[code, is_binary] = compute_fisher_p_values(
            top_counts[:, code], top_totals, class_size, rest_size
        )
        is_significant[code, is_tested] = find_discoveries(
            p_values[code, is_tested], fdr_level, hypotheses_independent
        )

    index = pd.Index(names, name="feature", tupleize_cols=False)
    columns: dict[str, Any] = {
        "feature": index,
        "type": np.select([is_binary, is_real], ["binary", "real"], "constant"),
        "p_value": np.fmin.reduce(p_values),
        "relevant": is_significant.any(axis=0),
        "effect": effects.max(axis=0),
        "n_significant": is_significant.sum(axis=0),
    }
    for code, label in enumerate(classes):
        columns[f"p_value_{label}"] = p_values[code]
        columns[f"relevant_{label}"] = is_significant[code]
        columns[f"effect_{label}"] = effects[code]
    return pd.DataFrame(columns, index=index)


def select_min_features(table: pd.DataFrame, min_count: int) -> NDArray[np.bool_]:
    """Return a mask of the relevant rows, extended by effect to at least `min_count` rows."""
    keep = table["relevant"].to_numpy(dtype=bool, copy=True)
    candidates = np.flatnonzero(~keep & (table["type"] != "constant").to_numpy())
    ranking = np.argsort(-table["effect"].to_numpy()[candidates], kind="stable")
    keep[candidates[ranking[: max(min_count - keep.sum(), 0)]]] = True
    return keep


def split_column_blocks(column_count: int, row_count: int) -> list[Indices]:
    """Return ranges of columns that are small enough to read at once."""
    width = max(1, _BLOCK_CELLS // row_count)
    return np.split(np.arange(column_count), range(width, column_count, width))


def _summarize_block(
    read: ColumnReader, summarize: Callable[..., RankSummary], columns: Indices
) -> RankSummary:
    return summarize(read(columns))
