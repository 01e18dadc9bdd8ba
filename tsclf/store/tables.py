"""Features that training reads a block at a time, from memory or from a store."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tsclf.core.signals import Floats, Indices, SeriesMetadata, Signals
from tsclf.features import Plan

if TYPE_CHECKING:
    from tsclf.io import Part
    from tsclf.store.directory import TableDirectory

Columns = Sequence[str] | Sequence[int] | NDArray[Any]
"""Feature names, or positions in a table's `names`."""

_BATCH_ROWS = 4096


class FeatureTable(Protocol):
    """One row per series and one column for each of `names`. Rows can be read in any order."""

    plan: Plan
    dtype: DTypeLike
    """The type that the features were rounded to."""

    @property
    def series(self) -> SeriesMetadata: ...

    def __len__(self) -> int: ...

    def read(
        self, columns: Columns, rows: Indices | None = None, dtype: DTypeLike = np.float64
    ) -> NDArray[Any]:
        """Return a new array, in C or Fortran order."""

    def iter_batches(
        self, columns: Columns, rows: Indices | None = None, dtype: DTypeLike = np.float64
    ) -> Iterator[NDArray[Any]]:
        """Yield the result of `read`, a few thousand rows at a time."""

    @property
    def names(self) -> list[str]:
        return self.plan.names


def _get_column_indices(columns: Columns, names: Sequence[str]) -> list[int]:
    if len(columns) and isinstance(columns[0], str):
        index_by_name: dict[Any, int] = {name: position for position, name in enumerate(names)}
        return [index_by_name[name] for name in columns]
    return [int(position) for position in columns]


class MemoryTable(FeatureTable):
    def __init__(self, plan: Plan, values: Floats, metadata: SeriesMetadata) -> None:
        self.plan = plan
        self.values, self.dtype = values, values.dtype
        self._metadata = metadata

    @property
    def series(self) -> SeriesMetadata:
        return self._metadata

    def __len__(self) -> int:
        return len(self.values)

    def read(
        self, columns: Columns, rows: Indices | None = None, dtype: DTypeLike = np.float64
    ) -> NDArray[Any]:
        positions = np.array(_get_column_indices(columns, self.names), dtype=np.int64)
        cells = (slice(None), positions) if rows is None else np.ix_(rows, positions)
        with np.errstate(over="ignore"):  # a value beyond float32's range becomes infinite
            return self.values[cells].astype(dtype, copy=False)

    def iter_batches(
        self, columns: Columns, rows: Indices | None = None, dtype: DTypeLike = np.float64
    ) -> Iterator[NDArray[Any]]:
        rows = np.arange(len(self)) if rows is None else rows
        for start in range(0, len(rows), _BATCH_ROWS):
            yield self.read(columns, rows[start : start + _BATCH_ROWS], dtype)


class StoredTable(FeatureTable):
    """Features in a store. A pickled copy is small, and reads the same files on a worker.

    `notes` counts the changes that reading made to the data.
    """

    def __init__(
        self,
        plan: Plan,
        directory: "TableDirectory",
        sizes: Sequence[int],
        notes: Counter[str],
        dtype: str,
        parts: Sequence["Part"] = (),
        run: Callable[..., Any] = map,
    ) -> None:
        self.plan = plan
        self.directory = directory
        self.notes = notes
        self.dtype = dtype
        self._sizes = sizes
        self._starts = np.cumsum([0, *sizes])
        self._parts = parts
        self._run = run

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredTable, (self.plan, self.directory, self._sizes, self.notes, self.dtype)

    @cached_property
    def series(self) -> SeriesMetadata:
        non_empty = [index for index, size in enumerate(self._sizes) if size]
        return SeriesMetadata.concat(
            [self.directory.read_metadata(index)[0] for index in non_empty]
        )

    def __len__(self) -> int:
        return int(self._starts[-1])

    def read(
        self, columns: Columns, rows: Indices | None = None, dtype: DTypeLike = np.float64
    ) -> NDArray[Any]:
        names = [self.names[position] for position in _get_column_indices(columns, self.names)]
        values = np.empty((len(self) if rows is None else len(rows), len(names)), dtype)
        for index, output_rows, partition_rows in _split_rows_by_partition(self._sizes, rows):
            if names:
                block = self.directory.read(index, names)[partition_rows]
                with np.errstate(over="ignore"):
                    values[output_rows] = block.astype(self.dtype, copy=False)
        return values

    def iter_batches(
        self, columns: Columns, rows: Indices | None = None, dtype: DTypeLike = np.float64
    ) -> Iterator[NDArray[Any]]:
        rows = np.arange(len(self)) if rows is None else np.asarray(rows)
        if np.all(np.diff(rows) >= 0):
            bounds = np.searchsorted(rows, self._starts[1:-1])
        else:  # Every batch opens every partition, so use larger batches.
            bounds = np.arange(0, len(rows), 8 * _BATCH_ROWS)
        return (self.read(columns, batch, dtype) for batch in np.split(rows, bounds) if len(batch))

    def read_signals(self, rows: Indices) -> Signals:
        """Read the series of `rows` from the input. The table's executor must still be open."""
        return fetch_signals(self._parts, self._sizes, rows, self._run)

    def map_batches[Result](self, function: Callable[[Signals], Result]) -> list[Result]:
        """Apply `function` to the series of each non-empty partition of the input, in order."""
        parts = [part for part, size in zip(self._parts, self._sizes, strict=True) if size]
        return list(self._run(partial(apply_to_part, function), parts))


def apply_to_part[Result](function: Callable[[Signals], Result], part: "Part") -> Result:
    return function(part.load())


def fetch_signals(
    parts: Sequence["Part"], sizes: Sequence[int], rows: Indices, run: Callable[..., Any]
) -> Signals:
    """Return the series of `rows`, loading only their partitions, which hold `sizes` series."""
    selections = list(_split_rows_by_partition(sizes, rows))
    batches = list(
        run(_load_rows, [(parts[index], partition_rows) for index, _, partition_rows in selections])
    )
    output_rows = np.concatenate(
        [np.arange(len(rows))[output_rows] for _, output_rows, _ in selections]
    )
    return Signals.concat(batches)[np.argsort(output_rows)]


def _load_rows(task: tuple["Part", Indices]) -> Signals:
    part, rows = task
    return part.load()[rows].pack()


def _split_rows_by_partition(
    sizes: Sequence[int], rows: Indices | None
) -> Iterator[tuple[int, Any, Any]]:
    """Yield each partition with some of `rows`, their indices in the output, and in it."""
    starts = np.cumsum([0, *sizes])
    if rows is None:
        for index in np.flatnonzero(sizes).tolist():
            yield index, slice(*starts[index : index + 2]), slice(None)
        return
    rows = np.asarray(rows, dtype=np.int64)
    if len(rows) and not 0 <= rows.min() <= rows.max() < starts[-1]:
        raise IndexError(
            f"rows must be from 0 to {starts[-1] - 1}; got {rows.min()} to {rows.max()}."
        )
    order = np.argsort(rows, kind="stable")
    is_ascending = np.all(np.diff(rows) >= 0)
    bounds = np.searchsorted(rows[order], starts)
    for index in np.flatnonzero(np.diff(bounds)).tolist():
        span = slice(*bounds[index : index + 2])
        output_rows = span if is_ascending else order[span]
        partition_rows = rows[output_rows] - starts[index]
        is_entire_partition = (
            len(partition_rows) == sizes[index] and (np.diff(partition_rows) == 1).all()
        )
        yield index, output_rows, slice(None) if is_entire_partition else partition_rows
