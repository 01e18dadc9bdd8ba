"""Pairing `y`, `groups` and `sample_weight` with the series of `X`: by id where both have ids."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from tsclf.core.errors import InputError, format_values
from tsclf.core.signals import Floats, Indices, Schema, Signals
from tsclf.metrics.labels import format_labels


def align_values(values: Any, name: str, X: Any, signals: Signals) -> NDArray[Any]:
    """Return one of `values` for each of the `signals` that were read from `X`.

    A pandas Series is joined on its index if that holds the ids. Anything else is paired by
    position.
    """
    try:
        column = column_or_1d(values, warn=True, input_name=name)
    except ValueError as error:
        raise InputError(f"Give {name} as one value per series: {error}") from None
    if isinstance(values, pd.Series | pd.DataFrame) and (ids := _get_ids(X, signals)) is not None:
        data_values = {"y": signals.labels, "groups": signals.groups}.get(name)
        is_long = (signals.schema or Schema()).layout == "long"
        column = _IndexAligner(name, column, values.index, *ids, is_long, data_values).align()
    if len(column) != len(signals):
        raise InputError(f"X has {len(signals):,} series, but {name} has {len(column):,} values.")
    return column


def align_weights(values: Any, X: Any, signals: Signals) -> Floats:
    weights = align_values(values, "sample_weight", X, signals)
    if weights.dtype.kind not in "biuf" or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must hold finite numbers that are not negative.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. Give some series a positive weight.")
    return weights.astype(np.float64)


def _get_ids(X: Any, signals: Signals) -> tuple[pd.Index, bool] | None:
    """Return the ids, and whether they may be row numbers. None for arrays and lists."""
    has_column = (signals.schema or Schema()).roles.id not in (None, "none")
    if isinstance(X, pd.Series | pd.DataFrame) and not has_column and len(X) == len(signals):
        return X.index, _is_default_index(X.index)
    if isinstance(X, Signals) or has_column:
        return pd.Index(signals.ids), not has_column and signals.ids.dtype.kind in "iu"
    return None


@dataclass(frozen=True, eq=False)
class _IndexAligner:
    """Pairs values by id or by position, and raises if both are possible and differ."""

    name: str
    values: NDArray[Any]
    index: pd.Index
    ids: pd.Index
    are_ids_row_numbers: bool
    is_long: bool
    """A long table has no value per series, so a Series is joined by id, as in tsfresh."""
    data_values: NDArray[Any] | None
    """The labels or groups in the data itself, which resolve an ambiguity."""

    def align(self) -> NDArray[Any]:
        index, ids = _convert_to_common_type(self.index, self.ids)
        if index.equals(ids):
            return self.values
        indices = self._find_indices(index, ids)
        has_same_length = len(index) == len(ids)
        if (indices < 0).any():
            if self._is_positional(indices) or (
                has_same_length and self._score_agreement(self.values)
            ):
                return self.values
            raise InputError(
                f"The index of {self.name} lacks the ids "
                f"{format_values(self.ids[indices < 0].unique(), 3)} of X. Give a value for each "
                "id, or "
                f"pass {self.name}.to_numpy() to pair by position. scikit-learn splits by "
                f"position, so give it {self.name}.loc[X.ids]."
            )
        joined = self.values[indices]
        if self._may_hold_row_numbers and len(index) != ids.nunique():
            # Not one value per id, but possibly one per window, or per row of a long table.
            return joined if not has_same_length and self._score_agreement(joined) else self.values
        is_ambiguous = self.are_ids_row_numbers or (
            _is_default_index(self.index) and has_same_length
        )
        if not is_ambiguous or _is_equal(joined, self.values):
            return joined
        if difference := self._score_agreement(joined) - self._score_agreement(self.values):
            return joined if difference > 0 else self.values
        if self.is_long and not self.are_ids_row_numbers:
            return joined
        raise InputError(
            f"The index of {self.name} holds the ids of X in another order, but one of the two may "
            f"only hold row numbers. To join by id, pass {self.name}.loc[ids].to_numpy() with the "
            "ids of "
            f"X. To pair by position, pass {self.name}.to_numpy()."
        )

    @property
    def _may_hold_row_numbers(self) -> bool:
        """A scikit-learn splitter leaves a subset of the row numbers as the index."""
        return self.index.name is None and self.index.dtype.kind in "iu"

    def _find_indices(self, index: pd.Index, ids: pd.Index) -> Indices:
        """Return the index of each id in `index`, or -1."""
        first_indices = np.flatnonzero(~index.duplicated())
        if not _is_equal(
            self.values[first_indices][index[first_indices].get_indexer(index)], self.values
        ):
            if self.are_ids_row_numbers or (
                self._may_hold_row_numbers and _is_concatenated_range(self.index)
            ):
                return np.full(len(ids), -1)
            if index.isin(ids).any():
                raise InputError(
                    f"{self.name} has different values for one id, and its ids are not in the "
                    f"order of X. Give one value per id, or pass {self.name}.to_numpy()."
                )
        return np.append(first_indices, -1)[index[first_indices].get_indexer(ids)]

    def _is_positional(self, indices: Indices) -> bool:
        """Return whether an index that lacks some of the ids holds row numbers instead."""
        if self.are_ids_row_numbers or (_is_default_index(self.index) and not self.is_long):
            return True
        if self._may_hold_row_numbers and self.ids.dtype.kind in "iu":
            if len(self.index) != len(self.ids):
                return False
            if not self.ids.is_unique or not (indices >= 0).any():
                return True
            # The ids from 1 and the rows from 0 of one table have the same order after any split.
            is_monotonic = self.ids[self.index.argsort()].is_monotonic_increasing
            return is_monotonic or _is_concatenated_range(self.index)
        return not (indices >= 0).any() and self.ids.inferred_type != self.index.inferred_type

    def _score_agreement(self, values: NDArray[Any]) -> int:
        """Return 2 if `values` equal `data_values`, 1 if they rename them, and else 0."""
        if self.data_values is None:
            return 0
        if format_labels(values) == format_labels(self.data_values):
            return 2
        codes, data_codes = pd.factorize(values)[0], pd.factorize(self.data_values)[0]
        return int(2 * data_codes.max() < len(data_codes) and _is_equal(codes, data_codes))


def _is_default_index(index: pd.Index) -> bool:
    """Return whether `index` is pandas' default RangeIndex."""
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _is_concatenated_range(index: pd.Index) -> bool:
    """Return whether `index` holds the row numbers of concatenated tables."""
    return not index.is_unique and bool((np.diff(index)[index[1:] != 0] == 1).all())


def _convert_to_common_type(index: pd.Index, ids: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Make 7 match "7", and "007" too unless that merges two ids."""
    if index.inferred_type == ids.inferred_type or index.nlevels + ids.nlevels > 2:
        return index.to_flat_index(), ids.to_flat_index()
    pairs = [(each, pd.to_numeric(each.astype(str), errors="coerce")) for each in (index, ids)]
    if all(not new.hasnans and new.nunique() == old.nunique() for old, new in pairs):
        return pairs[0][1], pairs[1][1]
    return pd.Index(format_labels(index)), pd.Index(format_labels(ids))


def _is_equal(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return pd.Series(first).equals(pd.Series(second))
