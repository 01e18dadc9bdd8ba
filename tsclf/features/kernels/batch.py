"""The series of one channel in the kernels' layout, with the intermediates that families share."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsclf.core.jit import kernel
from tsclf.core.signals import Channel, Floats, Indices
from tsclf.features.kernels.sums import compute_variance, find_extremes, sum_pairwise

Records = NDArray[Any]

_INDEX_FIELDS = [(name, np.int64) for name in ("row", "start", "stop")]
_SERIES_DTYPE = np.dtype(
    _INDEX_FIELDS + [(name, np.float64) for name in ("sum", "mean", "var", "min", "max")]
)


class SeriesBatch:
    """Series are concatenated in `values` by ascending length, so equal lengths form a matrix.

    `series` has a record for each: its `row` in the output, its `start` and `stop`, and its
    moments. An empty series, or one with a non-finite sample, is excluded.
    """

    def __init__(self, channel: Channel) -> None:
        lengths = channel.lengths
        rows = lengths.argsort(kind="stable")
        series, values = np.empty(len(rows), _SERIES_DTYPE), np.empty(lengths.sum())
        # A read-only buffer is another type to Numba, and would compile the kernel again.
        source = channel.values.view()
        source.flags.writeable = False
        count = _gather(source, channel.starts[rows], lengths[rows], rows, series, values)
        self.series = series[:count]
        self.values = values
        self.lengths = self.series["stop"] - self.series["start"]
        self.max_length = int(self.lengths[-1]) if count else 0
        self._channel = channel
        self._sorted_values: Floats | None = None
        self._order: Indices | None = None

    def __len__(self) -> int:
        return len(self.series)

    def iter_runs(self, sizes: Indices) -> Iterator[tuple[int, int, int]]:
        """Yield (first, last, size) for each run of equal `sizes`, one item per series."""
        if sizes[0] == sizes[-1]:
            return iter([(0, len(sizes), int(sizes[0]))])
        bounds = [0, *(np.flatnonzero(sizes[1:] != sizes[:-1]) + 1).tolist(), len(sizes)]
        return ((first, last, int(sizes[first])) for first, last in pairwise(bounds))

    def iter_matrices(self, *buffers: NDArray[Any]) -> Iterator[list[NDArray[Any]]]:
        """For each length, yield a matrix view of each buffer that is laid out as `values`."""
        start = 0
        for first, last, length in self.iter_runs(self.lengths):
            stop = start + (last - first) * length
            yield [buffer[start:stop].reshape(-1, length) for buffer in buffers]
            start = stop

    @property
    def sorted_values(self) -> Floats:
        """Each series sorted."""
        if self._sorted_values is None:
            self._sorted_values = self.values.copy()
            for (matrix,) in self.iter_matrices(self._sorted_values):
                matrix.sort()
        return self._sorted_values

    @property
    def order(self) -> Indices:
        """The positions that sort each series."""
        if self._order is None:
            self._order = np.empty(len(self.values), np.int64)
            for matrix, order in self.iter_matrices(self.values, self._order):
                order[:] = matrix.argsort()
        return self._order

    @property
    def hours(self) -> Floats:
        """The time of each sample, NaN where the series have none."""
        hours = self._channel.take(self.series["row"]).pack().hours
        return np.full(len(self.values), np.nan) if hours is None else hours.copy()


@kernel
def _gather(
    source: Floats,
    starts: Indices,
    lengths: Indices,
    rows: Indices,
    series: Records,
    values: Floats,
) -> int:
    count = start = 0
    for i in range(len(rows)):
        samples, x = source[starts[i] :], values[start : start + lengths[i]]
        finite_count = 0
        for j in range(len(x)):
            x[j] = samples[j]
            finite_count += abs(samples[j]) < np.inf
        if finite_count == len(x) > 0:
            record = series[count]
            record.row, record.start, record.stop = rows[i], start, start + len(x)
            record.sum = sum_pairwise(x)
            record.mean = record.sum / len(x)
            record.var = compute_variance(x, record.mean)
            record.min, record.max = find_extremes(x)
            count, start = count + 1, record.stop
    return count
