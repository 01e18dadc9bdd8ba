"""Side columns as model inputs: numbers as they are, and categories one-hot encoded."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals import Floats, Indices

_MAX_CATEGORIES = 100


@dataclass(frozen=True)
class SideEncoder:
    """A category that did not occur in training sets none of its column's indicators."""

    inputs: list[tuple[str, str | None]]
    """The column of each input, and its category, or None for a numeric column."""

    @classmethod
    def fit(cls, side: pd.DataFrame | None) -> Self:
        inputs: list[tuple[str, str | None]] = []
        for name, column in () if side is None else sorted(side.items(), key=lambda item: item[0]):
            if pd.api.types.is_numeric_dtype(column):
                inputs.append((name, None))
            else:
                categories = column.dropna().astype(str).value_counts().index[:_MAX_CATEGORIES]
                inputs += [(name, category) for category in sorted(categories)]
        return cls(inputs)

    @property
    def names(self) -> list[str]:
        return [name if value is None else f"{name}={value}" for name, value in self.inputs]

    def take(self, indices: Indices) -> Self:
        return type(self)([self.inputs[index] for index in indices])

    def append_side_columns(self, features: Floats, side: pd.DataFrame | None) -> Floats:
        if not self.inputs:
            return features
        missing = dict.fromkeys(name for name, _ in self.inputs if side is None or name not in side)
        if side is None or missing:
            raise InputError(
                f"The model needs the side column {format_values(missing)}. Read the data with "
                f"{format_option('side', list(missing))}."
            )
        block = np.zeros((len(features), features.shape[1] + len(self.inputs)))
        block[:, : features.shape[1]] = features
        columns: dict[str, dict[str | None, int]] = defaultdict(dict)
        for index, (name, category) in enumerate(self.inputs, features.shape[1]):
            columns[name][category] = index
        for name, indices in columns.items():
            if None in indices:
                block[:, indices[None]] = _convert_to_numbers(side[name])
            else:
                hot = _find_categories(side[name], indices)
                block[hot >= 0, hot[hot >= 0]] = 1
        return block


def _find_categories(column: pd.Series, indices: dict[Any, int]) -> Indices:
    """Return each value's entry in `indices`, or -1. The number 1.0 is the category "1"."""
    codes, values = pd.factorize(column)
    matches = [indices.get(str(value), -1) for value in values]
    if pd.api.types.is_numeric_dtype(column):
        numbers = pd.to_numeric(pd.Series(list(indices)), errors="coerce")
        by_number = dict(zip(numbers, indices.values(), strict=True))
        matches = [by_number.get(v, index) for v, index in zip(values, matches, strict=True)]
    return np.array([*matches, -1])[codes]


def _convert_to_numbers(column: pd.Series) -> Floats:
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    except ValueError as error:
        raise InputError(
            f"The side column {column.name!r} must hold numbers, as in training: {error}."
        ) from None
