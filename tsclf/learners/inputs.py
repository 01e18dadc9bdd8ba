"""The input matrix of a model: the features of a table, followed by its encoded side columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.learners.scaler import MAX_FIT_ROWS, Scaled, Scaler
from tsclf.learners.side_columns import SideEncoder
from tsclf.store import FeatureTable, MemoryTable

_BATCH_CELLS = 1_000_000
_MAX_CACHED_CELLS = 64_000_000


@dataclass(frozen=True, eq=False)
class InputMatrix:
    """All `columns` and `rows` arguments are ascending indices."""

    table: FeatureTable
    side: SideEncoder
    _cache: Floats | None = None

    def with_cache(self) -> Self:
        """Return the matrix as one array, if it is in memory already or fits there."""
        if isinstance(self.table, MemoryTable) and not self.side.inputs:
            return replace(self, _cache=np.ascontiguousarray(self.table.values))
        if len(self.table) * self.width > _MAX_CACHED_CELLS:
            return self
        return replace(self, _cache=self.read(np.arange(self.width), np.arange(len(self.table))))

    def __reduce__(self) -> tuple[Any, ...]:
        return InputMatrix, (self.table, self.side)

    @property
    def names(self) -> list[str]:
        return [*self.table.names, *self.side.names]

    @property
    def feature_count(self) -> int:
        return len(self.table.names)

    @property
    def width(self) -> int:
        return self.feature_count + len(self.side.inputs)

    def read(self, columns: Indices, rows: Indices) -> Floats:
        if self._cache is None:
            shape = len(rows), len(columns)
            return _concatenate_batches(self.iter_batches(columns, rows), shape, np.float64)
        if len(columns) and columns[-1] - columns[0] == len(columns) - 1:
            return self._cache[rows, columns[0] : columns[-1] + 1]
        return self._cache[np.ix_(rows, columns)]

    def iter_batches(self, columns: Indices, rows: Indices) -> Iterator[Floats]:
        """Yield consecutive, non-empty blocks of at most `_BATCH_CELLS` cells."""
        step, offset = _get_batch_size(columns), 0
        if self._cache is not None:
            yield from (self.read(columns, rows[i : i + step]) for i in range(0, len(rows), step))
            return
        features, side = self.split_columns(columns)
        blocks: Iterable[Floats] = [np.empty((len(rows), 0))]
        if len(features):
            blocks = self.table.iter_batches(features, rows, self.table.dtype)
        for block in blocks:
            for start in range(0, len(block), step):
                batch = block[start : start + step]
                if side.inputs:
                    series = self.table.series.take(rows[offset : offset + len(batch)])
                    batch = side.append_side_columns(batch, series.side)
                yield batch
                offset += len(batch)

    def iter_scaled(self, scaler: Scaler, rows: Indices, clip: bool = False) -> Iterator[Scaled]:
        if (cache := self._cache) is not None:
            step = _get_batch_size(scaler.columns)
            starts = range(0, len(rows), step)
            return (scaler.transform(cache, rows[i : i + step], clip) for i in starts)
        remapped = scaler.remap_columns(scaler.columns)
        return (remapped.transform(b, clip=clip) for b in self.iter_batches(scaler.columns, rows))

    def read_scaled(self, scaler: Scaler, rows: Indices, clip: bool = False) -> Scaled:
        if self._cache is not None:
            return scaler.transform(self._cache, rows, clip)
        batches = self.iter_scaled(scaler, rows, clip)
        return _concatenate_batches(batches, (len(rows), len(scaler.columns)), np.float32)

    def fit_scaler(self, columns: Indices, rows: Indices) -> Scaler:
        return Scaler.fit(self.read(columns, rows[:: -(-len(rows) // MAX_FIT_ROWS)]), columns)

    def split_columns(self, columns: Indices) -> tuple[Indices, SideEncoder]:
        """Return the table's columns among `columns`, and the encoder of the others."""
        is_feature = columns < self.feature_count
        return columns[is_feature], self.side.take(columns[~is_feature] - self.feature_count)


def _get_batch_size(columns: Indices) -> int:
    return max(1, _BATCH_CELLS // max(1, len(columns)))


def _concatenate_batches(batches: Iterator[Any], shape: tuple[int, int], dtype: type) -> Any:
    """Unlike `np.concatenate`, this holds only one batch in addition to the result."""
    block: Any = np.empty(shape, dtype)
    offset = 0
    for batch in batches:
        block[offset : offset + len(batch)] = batch
        offset += len(batch)
    return block
