"""A batch of complete series, with their metadata."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals.channel import Channel, Floats, Indices
from tsclf.core.signals.schema import Schema

_ARRAYS = ("ids", "labels", "groups")
_FRAMES = ("side", "keys")


@dataclass(frozen=True, eq=False, repr=False)
class Signals:
    """A batch of series, as `tsclf.read` returns it.

    An integer index gives the samples of one series. A slice, a mask or a list of positions gives
    `Signals` again, so scikit-learn can split it as it splits an array.

    Parameters
    ----------
    ids : array
        The id of each series. The windows of one recording share its id.
    channels : dict
        The samples of all series, by the name of the channel.
    labels : array, optional
        The class or number of each series.
    groups : array, optional
        The group, such as the patient, of each series.
    side : DataFrame, optional
        Columns that go to the model beside the features: floats, or text for categories.
    keys : DataFrame, optional
        Columns that locate a series in its recording, such as the `start` and `end` of a window.
        They are copied to the predictions and never reach the model.
    notes : Counter, optional
        What reading did to the data, such as `{"missing samples interpolated": 12}`.
    schema : Schema, optional
        How the input was read. A model that is fitted on these series keeps it, and reads its
        later input in the same way.

    Examples
    --------
    >>> import numpy as np
    >>> import tsclf
    >>> signals = tsclf.read(np.arange(6.0).reshape(2, 3))
    >>> signals[1]
    array([3., 4., 5.])
    >>> signals[:1]
    Signals(1 unlabelled series, channels ['value'])
    """

    ids: NDArray[Any]
    channels: dict[str, Channel]
    labels: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None
    side: pd.DataFrame | None = None
    keys: pd.DataFrame | None = None
    notes: Counter[str] = field(default_factory=Counter)
    schema: Schema | None = None

    @classmethod
    def concat(cls, batches: Sequence[Signals]) -> Signals:
        first = batches[0]
        if len(batches) == 1:
            return first
        joined: dict[str, Any] = {}
        for name in _ARRAYS + _FRAMES:
            pieces = [getattr(batch, name) for batch in batches]
            if pieces[0] is not None:
                is_frame = name in _FRAMES
                joined[name] = (
                    pd.concat(pieces, ignore_index=True) if is_frame else np.concatenate(pieces)
                )
        channels = {
            name: Channel.concat([batch.channels[name] for batch in batches])
            for name in first.channels
        }
        notes = sum((batch.notes for batch in batches), Counter[str]())
        return cls(channels=channels, notes=notes, schema=first.schema, **joined)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def shape(self) -> tuple[int]:
        """Lets scikit-learn split `Signals` as it splits an array."""
        return (len(self),)

    @overload
    def __getitem__(self, index: int) -> Floats | list[Floats]: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any] | list[int]) -> Self: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple):  # scikit-learn asks for X[rows, ...]
            index = index[0]
        if isinstance(index, int | np.integer):
            series = [channel[int(index)] for channel in self.channels.values()]
            if len(series) == 1:
                return series[0]
            return np.stack(series) if len({len(s) for s in series}) == 1 else series
        rows = index if isinstance(index, slice) else np.arange(len(self))[index]
        taken: dict[str, Any] = {}
        for name in _ARRAYS + _FRAMES:
            if (values := getattr(self, name)) is not None:
                is_frame = name in _FRAMES
                taken[name] = values.iloc[rows].reset_index(drop=True) if is_frame else values[rows]
        channels = {name: channel.take(rows) for name, channel in self.channels.items()}
        return type(self)(channels=channels, schema=self.schema, **taken)

    def __iter__(self) -> Iterator[Floats | list[Floats]]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        labelled = "unlabelled" if self.labels is None else "labelled"
        return f"Signals({len(self):,} {labelled} series, channels {list(self.channels)})"

    @property
    def sizes(self) -> Indices:
        """The sample count of each series, over all channels."""
        return sum((c.lengths for c in self.channels.values()), np.zeros(len(self), np.int64))

    def pack(self) -> Self:
        """Return the same series without the unused part of a shared buffer."""
        return replace(self, channels={name: c.pack() for name, c in self.channels.items()})
