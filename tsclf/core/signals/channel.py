"""One channel of many series, in one buffer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Channel:
    """Series `i` is `values[starts[i]:stops[i]]`.

    Spans may overlap or skip samples, so windows and subsets share their buffer. `hours` gives each
    sample's time, and is set only where tsfresh's `linear_trend_timewise` applies. `index` labels
    each sample as a frame did, for calculators that take a `pd.Series`.
    """

    values: Floats
    starts: Indices
    stops: Indices
    hours: Floats | None = None
    index: "pd.Index | None" = None

    @classmethod
    def from_lengths(
        cls, values: ArrayLike, lengths: ArrayLike, hours: Floats | None = None
    ) -> Self:
        """Build from consecutive series."""
        sizes = np.asarray(lengths, dtype=np.int64)
        stops = sizes.cumsum()
        return cls(np.ascontiguousarray(values, dtype=np.float64), stops - sizes, stops, hours)

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Self:
        """Build from one series per row."""
        rows = np.asarray(matrix)
        return cls.from_lengths(rows.reshape(-1), np.full(len(rows), rows.shape[1]))

    @classmethod
    def from_series(cls, series: Sequence[ArrayLike]) -> Self:
        arrays = [np.asarray(samples, dtype=np.float64) for samples in series]
        return cls.from_lengths(np.concatenate([np.empty(0), *arrays]), [len(a) for a in arrays])

    @classmethod
    def concat(cls, channels: Sequence["Channel"]) -> Self:
        shifts = np.cumsum([0, *(len(channel.values) for channel in channels[:-1])])
        hours = [channel.hours for channel in channels if channel.hours is not None]
        return cls(
            np.concatenate([channel.values for channel in channels]),
            np.concatenate([c.starts + shift for c, shift in zip(channels, shifts, strict=True)]),
            np.concatenate([c.stops + shift for c, shift in zip(channels, shifts, strict=True)]),
            np.concatenate(hours) if len(hours) == len(channels) else None,
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> Floats:
        return self.values[self.starts[row] : self.stops[row]]

    @property
    def lengths(self) -> Indices:
        return self.stops - self.starts

    def take(self, rows: slice | Indices) -> Self:
        """Return some of the series, on the same buffer."""
        starts, stops = self.starts[rows].copy(), self.stops[rows].copy()
        return type(self)(self.values, starts, stops, self.hours, self.index)

    def pack_if_sparse(self) -> Self:
        """Pack the series if the buffer is larger than they are, as it is for a subset."""
        return self.pack() if len(self.values) > self.lengths.sum() else self

    def pack(self) -> Self:
        """Return the same series consecutively, in a buffer that holds nothing else."""
        lengths = self.lengths
        samples: slice | Indices
        if len(self) and (self.starts[1:] == self.stops[:-1]).all():
            samples = slice(self.starts[0], self.stops[-1])
        else:
            jumps = self.stops - lengths.cumsum()
            samples = jumps.repeat(lengths) + np.arange(lengths.sum())
        hours = None if self.hours is None else self.hours[samples]
        packed = self.from_lengths(self.values[samples], lengths, hours)
        return packed if self.index is None else replace(packed, index=self.index[samples])
