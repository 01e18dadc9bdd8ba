"""An input as training accesses it: metadata, samples and features."""

import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import DTypeLike

from tsclf.core.errors import InputError
from tsclf.core.files import Location, ResolvedPath
from tsclf.core.signals import Indices, SeriesMetadata, Signals
from tsclf.execution import Executor, compute_features
from tsclf.features import Plan
from tsclf.store.extraction import (
    PartitionSource,
    extract_to_store,
    format_no_series_message,
    is_gil_bound,
)
from tsclf.store.partition_cache import CachedPartition
from tsclf.store.tables import FeatureTable, MemoryTable, StoredTable, apply_to_part, fetch_signals

if TYPE_CHECKING:
    from tsclf.io.source import Mapper, Part

_MAX_CACHED_SAMPLES = 50_000_000  # 400 MB


class Dataset(Protocol):
    @property
    def series(self) -> SeriesMetadata:
        """The metadata of all series, available before any feature is computed."""

    @property
    def notes(self) -> Counter[str]:
        """Counts of the changes that reading made to the data."""

    @property
    def tables(self) -> Sequence[FeatureTable]:
        """The tables that have been computed so far."""

    def read_signals(self, rows: Indices) -> Signals: ...

    def map_batches[Result](self, function: Callable[[Signals], Result]) -> list[Result]:
        """Apply `function` to consecutive batches that hold all series, in order."""

    def extract_table(self, plan: Plan, dtype: DTypeLike = np.float64) -> FeatureTable:
        """Return the features of all series, rounded to `dtype`."""


class MemoryDataset:
    def __init__(self, signals: Signals, executor: Executor) -> None:
        self._signals = signals
        self._executor = executor
        self.notes = signals.notes
        self.tables: list[MemoryTable] = []

    @cached_property
    def series(self) -> SeriesMetadata:
        return SeriesMetadata.from_signals(self._signals)

    def read_signals(self, rows: Indices) -> Signals:
        return self._signals[rows]

    def map_batches[Result](self, function: Callable[[Signals], Result]) -> list[Result]:
        return [function(self._signals)]

    def extract_table(self, plan: Plan, dtype: DTypeLike = np.float64) -> MemoryTable:
        values = compute_features(plan, self._signals, self._executor, dtype=dtype)
        self.tables.append(MemoryTable(plan, values, self.series))
        return self.tables[-1]


class StoredDataset:
    """Reads `source` part by part, and keeps its features in the store `directory`."""

    def __init__(self, source: PartitionSource, directory: Location, executor: Executor) -> None:
        self.tables: list[StoredTable] = []
        self._directory = directory
        self._executor = executor
        # Computed before reading, so that the next run detects a change made in the meantime.
        self._fingerprint = source.compute_fingerprint()
        self._parts = source.get_parts(executor.map, executor.get_scratch_directory(directory))

    @cached_property
    def series(self) -> SeriesMetadata:
        if not (
            non_empty := [
                partition.series for partition in self._cached_partitions if len(partition.series)
            ]
        ):
            raise InputError(format_no_series_message())
        return SeriesMetadata.concat(non_empty)

    @property
    def notes(self) -> Counter[str]:
        return sum((partition.notes for partition in self._cached_partitions), Counter[str]())

    def read_signals(self, rows: Indices) -> Signals:
        sizes = [len(partition.series) for partition in self._cached_partitions]
        return fetch_signals(self._parts, sizes, rows, self._executor.map)

    def map_batches[Result](self, function: Callable[[Signals], Result]) -> list[Result]:
        parts = [partition for partition in self._cached_partitions if len(partition.series)]
        return list(self._executor.map(partial(apply_to_part, function), parts))

    def extract_table(self, plan: Plan, dtype: DTypeLike = np.float64) -> StoredTable:
        self.tables.append(extract_to_store(self, plan, self._directory, self._executor, dtype))
        return self.tables[-1]

    def read_first_series(self) -> Signals:
        """Unlike `series`, this needs no pass over the input."""
        for part in self._parts:
            [first] = self._executor.map(_load_first_series, [part])
            if len(first):
                return first
        raise InputError(format_no_series_message())

    def compute_fingerprint(self) -> str:
        return self._fingerprint

    def get_parts(self, run: "Mapper", scratch: str) -> list["Part"]:
        return self._parts

    @cached_property
    def _cached_partitions(self) -> list[CachedPartition]:
        """Read the input once, and cache it in memory if it is small, or else on disk."""
        weights = [part.weight for part in self._parts]
        fits_in_memory = self._executor.client is None and sum(weights) <= _MAX_CACHED_SAMPLES
        scratch = (
            ResolvedPath.from_location(self._executor.get_scratch_directory(self._directory))
            / uuid.uuid4().hex
        )
        partitions = list(
            self._executor.map(
                CachedPartition.from_task,
                [
                    (part, None if fits_in_memory else scratch / str(i))
                    for i, part in enumerate(self._parts)
                ],
                stage="Reading",
                weights=weights,
                count=lambda partition: len(partition.series),
                holds_gil=is_gil_bound(self._parts),
            )
        )
        self._parts = list(partitions)
        return partitions


def _load_first_series(part: "Part") -> Signals:
    return part.load()[:1].pack()
