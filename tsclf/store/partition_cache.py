"""Partitions that are cached after their first read, so that they are parsed only once."""

import pickle
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from tsclf.core.files import ResolvedPath, open_atomic
from tsclf.core.signals import SeriesMetadata, Signals

if TYPE_CHECKING:
    from tsclf.io import Part


@dataclass(frozen=True)
class CachedPartition:
    part: "Part"
    series: SeriesMetadata
    notes: Counter[str]
    cache: Signals | ResolvedPath
    """The series themselves, or a scratch file that holds them until their features are stored."""

    @classmethod
    def from_task(cls, task: tuple["Part", ResolvedPath | None]) -> Self:
        part, scratch = task
        signals = part.load()
        if scratch is not None:
            # If the disk is full, the partition is read again instead.
            with suppress(OSError), open_atomic(scratch) as file:
                pickle.dump(signals, file, pickle.HIGHEST_PROTOCOL)
        return cls(part, SeriesMetadata.from_signals(signals), signals.notes, scratch or signals)

    @property
    def weight(self) -> int:
        return self.part.weight

    def load(self) -> Signals:
        if isinstance(self.cache, Signals):
            return self.cache
        with suppress(FileNotFoundError), self.cache.open() as file:
            return pickle.load(file)
        return self.part.load()

    def remove_cache_file(self) -> None:
        """Remove the samples, so that they and their features do not both occupy the disk."""
        if isinstance(self.cache, ResolvedPath):
            with suppress(FileNotFoundError):
                self.cache.filesystem.rm_file(self.cache.path)
