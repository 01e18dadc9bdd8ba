"""The metadata of series without their samples, which is small enough to keep for millions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals.batch import Signals
from tsclf.core.signals.channel import Channel, Floats, Indices

_ODD_MULTIPLIER = 0x2545F4914F6CDD1D


@dataclass(frozen=True, eq=False)
class SeriesMetadata:
    """One row per series, as one flat frame that Parquet can store."""

    frame: pd.DataFrame

    @classmethod
    def from_signals(cls, signals: Signals) -> Self:
        from tsclf.core.signals.run_hashes import hash_edges
        from tsclf.core.signals.sketches import compute_sketches

        columns: dict[str, Any] = {"id": signals.ids, "digest": _compute_digests(signals)}
        columns["hash:head"], columns["hash:tail"] = hash_edges(signals)
        columns |= {f"sketch:{i}": values for i, values in enumerate(compute_sketches(signals).T)}
        for name, values in (("label", signals.labels), ("group", signals.groups)):
            if values is not None:
                columns[name] = values
        for prefix, table in (("side", signals.side), ("key", signals.keys)):
            if table is not None:
                columns |= {f"{prefix}:{name}": table[name].array for name in table}
        for name, channel in signals.channels.items():
            columns[f"length:{name}"] = channel.lengths
            columns[f"low:{name}"], columns[f"high:{name}"] = compute_extremes(channel)
        return cls(pd.DataFrame(columns))

    @classmethod
    def concat(cls, batches: Sequence[SeriesMetadata]) -> Self:
        return cls(pd.concat([metadata.frame for metadata in batches], ignore_index=True))

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: slice | Indices) -> Self:
        return type(self)(self.frame.iloc[rows].reset_index(drop=True))

    @property
    def ids(self) -> NDArray[Any]:
        return self.frame["id"].to_numpy()

    @property
    def digests(self) -> Indices:
        """Equal for series with equal samples."""
        return self.frame["digest"].to_numpy()

    @property
    def sketches(self) -> NDArray[np.float32] | None:
        """Close for similar series. None in a feature store of format 1 or 2."""
        return table.to_numpy() if len((table := self._select_columns("sketch")).columns) else None

    @property
    def labels(self) -> NDArray[Any] | None:
        return self.frame["label"].to_numpy() if "label" in self.frame else None

    @property
    def groups(self) -> NDArray[Any] | None:
        return self.frame["group"].to_numpy() if "group" in self.frame else None

    @property
    def side(self) -> pd.DataFrame | None:
        return table if len((table := self._select_columns("side")).columns) else None

    @property
    def keys(self) -> pd.DataFrame | None:
        return table if len((table := self._select_columns("key")).columns) else None

    @property
    def lengths(self) -> pd.DataFrame:
        """One column per channel, as are `lows` and `highs`."""
        return self._select_columns("length")

    @property
    def lows(self) -> pd.DataFrame:
        return self._select_columns("low")

    @property
    def highs(self) -> pd.DataFrame:
        return self._select_columns("high")

    def _select_columns(self, prefix: str) -> pd.DataFrame:
        names = [name for name in self.frame if name.startswith(f"{prefix}:")]
        return self.frame[names].rename(columns=lambda name: name.partition(":")[2])


def compute_extremes(channel: Channel) -> tuple[Floats, Floats]:
    """Return each series' minimum and maximum, or NaN if it is empty."""
    if len(channel) == 1 and len(values := channel[0]):  # A stream's window needs no packing.
        return np.fmin.reduce(values, keepdims=True), np.fmax.reduce(values, keepdims=True)
    packed = channel.pack()
    is_nonempty = packed.lengths > 0
    lows, highs = np.full((2, len(packed)), np.nan)
    lows[is_nonempty] = np.fmin.reduceat(packed.values, packed.starts[is_nonempty])
    highs[is_nonempty] = np.fmax.reduceat(packed.values, packed.starts[is_nonempty])
    return lows, highs


def _compute_digests(signals: Signals) -> Indices:
    """Sum the hashes of the samples and their indices. One call per series would hold the GIL."""
    digests = np.zeros(len(signals), np.uint64)
    for _, channel in sorted(signals.channels.items()):
        packed = channel.pack()
        is_nonempty = packed.lengths > 0
        indices = np.arange(1, len(packed.values) + 1) - packed.starts.repeat(packed.lengths)
        hashes = pd.util.hash_array(packed.values.view(np.int64) ^ (indices * _ODD_MULTIPLIER))
        digests[is_nonempty] += np.add.reduceat(hashes, packed.starts[is_nonempty])
        digests = pd.util.hash_array(digests)
    return digests.view(np.int64)
