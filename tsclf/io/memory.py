"""`Signals` in memory as a `Source`."""

from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError
from tsclf.core.signals import Schema, SeriesMetadata, Signals
from tsclf.io import source
from tsclf.io.conforming import conform_signals
from tsclf.io.source import Mapper, Part


@dataclass(frozen=True)
class MemoryPart:
    signals: Signals
    weight: int

    def load(self) -> Signals:
        return self.signals


def split_signals(signals: Signals) -> list[Part]:
    weights = np.maximum(signals.sizes, source.MIN_SERIES_WEIGHT)
    part_indices = (weights.cumsum() - weights) // source.PART_SAMPLES
    starts = np.flatnonzero(np.diff(part_indices, prepend=-1))
    return [
        MemoryPart(signals[start:stop].pack(), int(weights[start:stop].sum()))
        for start, stop in zip(starts, [*starts[1:], len(weights)], strict=True)
    ]


class MemorySource:
    def __init__(self, signals: Signals, model: Schema, need_labels: bool) -> None:
        if need_labels and signals.labels is None:
            raise InputError("The signals have no labels. Read them with label= or labels=.")
        self._signals = conform_signals(signals, model)
        self.schema = replace(self._signals.schema or Schema(), channels=(*self._signals.channels,))
        self.skipped: dict[str, str] = {}
        self.layout = self.schema.layout

    def compute_fingerprint(self) -> str:
        frame = SeriesMetadata.from_signals(self._signals).frame
        rows = pd.util.hash_pandas_object(frame).to_numpy()
        return sha256(rows.tobytes() + str(list(frame)).encode()).hexdigest()

    def get_parts(self, run: Mapper, scratch: str) -> list[Part]:
        return split_signals(self._signals)
