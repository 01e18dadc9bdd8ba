"""Extraction into the store, which reuses compatible tables and resumes interrupted ones."""

import errno
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from tsclf.core.errors import InputError, format_option
from tsclf.core.files import Location
from tsclf.core.signals import SeriesMetadata
from tsclf.execution.batches import compute_features, iter_chunks
from tsclf.execution.executor import Executor
from tsclf.features import Plan
from tsclf.store.directory import (
    PartitionMetadata,
    TableDirectory,
    find_all_tables,
    list_tables,
    validate_table_directory,
)
from tsclf.store.partition_cache import CachedPartition
from tsclf.store.reuse import (
    ReusableTable,
    compute_definition_checksum,
    find_reusable_tables,
    get_definitions,
    reuse_features,
)
from tsclf.store.tables import StoredTable
from tsclf.store.versions import READER_VERSION, compute_function_digest

if TYPE_CHECKING:
    from tsclf.io.source import Mapper, Part

log = logging.getLogger(__name__)


def format_no_series_message() -> str:
    options = f"{format_option('gaps')} and {format_option('window')}"
    return f"No series is left after reading the input. Check {options}."


class PartitionSource(Protocol):
    """The part of `Source` that the store uses."""

    def compute_fingerprint(self) -> str: ...

    def get_parts(self, run: "Mapper", scratch: str) -> list["Part"]: ...


def is_gil_bound(parts: Iterable["Part"]) -> bool:
    """Return whether loading holds the GIL, so that processes are faster than threads."""
    return any(getattr(part, "holds_gil", False) for part in parts)


def extract_to_store(
    source: PartitionSource,
    plan: Plan,
    directory: Location,
    executor: Executor,
    dtype: DTypeLike = np.float64,
) -> StoredTable:
    """Return the features of `source` from a compatible table in `directory`, or a new one."""
    return _Extraction(source, plan, executor, directory, dtype).from_store(directory)


def extract_to_directory(
    source: PartitionSource,
    plan: Plan,
    out: Location,
    executor: Executor,
    store: Location | None = None,
) -> StoredTable:
    """Write exactly the features of `plan` to `out` as Parquet, through `store` if given."""
    validate_table_directory(out)
    extraction = _Extraction(source, plan, executor, out, np.float64)
    table = TableDirectory.from_output_manifest(out, extraction.manifest)
    with table.lock():
        source_table = None if store is None else extraction.from_store(store)
        existing = TableDirectory.open(out)
        staged = TableDirectory.from_store_manifest(out, extraction.manifest)
        if existing is not None and existing.is_complete and existing.key != table.key:
            # The complete table of another input or plan stays until its replacement is complete.
            source_table = source_table or extraction.find(out)
            if source_table is None or source_table.directory.location == table.location:
                source_table = extraction.fill(staged, out, source_table)
        result = extraction.fill(table, out, source_table)
        if TableDirectory.open(staged.location):
            staged.remove()
    return result


def prune_store(directory: Location, keep: Iterable[StoredTable]) -> None:
    """Remove the other tables from a store that belongs to one run."""
    kept_locations = {table.directory.location for table in keep}
    for table in list_tables(directory):
        if table.location not in kept_locations:
            table.remove()


class _Extraction:
    """The extraction of one plan from one input."""

    def __init__(
        self,
        source: PartitionSource,
        plan: Plan,
        executor: Executor,
        scratch_parent: Location,
        dtype: DTypeLike,
    ) -> None:
        self.plan = plan
        self.executor = executor
        # Computed before reading, so that the next run detects a change made in the meantime.
        fingerprint = source.compute_fingerprint()
        self.parts = source.get_parts(executor.map, executor.get_scratch_directory(scratch_parent))
        self.dtype = np.dtype(dtype).name
        origin = {
            "reader": READER_VERSION,
            "input": fingerprint,
            "parts": len(self.parts),
            "steps": list(plan.steps),
            "engine": plan.engine,
            "custom": {
                name: compute_function_digest(function) for name, function in plan.custom.items()
            },
            "tsfresh": plan.tsfresh_version if plan.holds_gil else None,
        }
        self.manifest: dict[str, Any] = {
            "origin": origin,
            "dtype": self.dtype,
            "names": plan.names,
            "definitions": list(map(compute_definition_checksum, plan.features)),
        }

    def find(self, store: Location) -> StoredTable | None:
        """Return a complete, verified table of this input that has all of the plan's features."""
        for table in find_all_tables(store):
            if table.is_complete and self._is_compatible(table):
                indices = range(len(self.parts))
                partitions = list(
                    self.executor.map(table.verify, indices, stage="Checking features")
                )
                if all(partitions):
                    log.info("Reusing the stored features in %s", table.path)
                    return self._open_table(table, list(filter(None, partitions)))
        return None

    def from_store(self, store: Location) -> StoredTable:
        if existing := self.find(store):
            return existing
        table = TableDirectory.from_store_manifest(store, self.manifest)
        with table.lock():
            return self.fill(table, store)

    def fill(
        self, table: TableDirectory, store: Location, source_table: StoredTable | None = None
    ) -> StoredTable:
        """Write the partitions that `table` lacks, by copying from `source_table` or computing."""
        inner_executor = self.executor.create_nested_executor(len(self.parts), self.plan.holds_gil)
        if source_table is None:
            reusable = find_reusable_tables(find_all_tables(store), self.plan, self.dtype)
            for old_table, _ in reusable:
                log.info("Reusing the features in %s for series that are the same", old_table.path)
            write = partial(_extract_partition, inner_executor, reusable)
        else:
            write = partial(_copy_partition, source_table.directory)
        try:
            table.initialize()
            results = list(
                self.executor.map(
                    partial(_ensure_partition, write, table, self.plan),
                    enumerate(self.parts),
                    stage="Extracting features" if source_table is None else "Copying features",
                    weights=[part.weight for part in self.parts],
                    count=lambda result: result[0].series_count,
                    holds_gil=source_table is None and is_gil_bound(self.parts),
                )
            )
            if reused_count := sum(is_reused for _, is_reused in results):
                log.info(
                    "Reusing %d of %d stored parts in %s", reused_count, len(results), table.path
                )
            result = self._open_table(table, [partition for partition, _ in results])
            table.finalize()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise InputError(
                f"Cannot write the features to {table.path}: {error.strerror}. Free disk space and "
                "repeat the command, which will resume."
            ) from error
        return result

    def _is_compatible(self, table: TableDirectory) -> bool:
        required = zip(self.manifest["names"], self.manifest["definitions"], strict=True)
        return (
            table.manifest.get("origin") == self.manifest["origin"]
            and table.manifest["dtype"] in (self.dtype, "float64")
            and get_definitions(table).issuperset(required)
        )

    def _open_table(
        self, directory: TableDirectory, partitions: Sequence[PartitionMetadata]
    ) -> StoredTable:
        sizes = [partition.series_count for partition in partitions]
        if not any(sizes):
            raise InputError(format_no_series_message())
        notes = sum((partition.notes for partition in partitions), Counter[str]())
        return StoredTable(
            self.plan, directory, sizes, notes, self.dtype, self.parts, self.executor.map
        )


def _ensure_partition(
    write: Callable[[TableDirectory, Plan, int, "Part"], PartitionMetadata],
    table: TableDirectory,
    plan: Plan,
    item: tuple[int, "Part"],
) -> tuple[PartitionMetadata, bool]:
    """Return a partition's metadata, and whether the partition already existed."""
    partition = table.verify(item[0])
    return partition or write(table, plan, *item), partition is not None


def _extract_partition(
    executor: Executor,
    reusable: Sequence[ReusableTable],
    table: TableDirectory,
    plan: Plan,
    index: int,
    part: "Part",
) -> PartitionMetadata:
    if (expected_version := table.manifest["origin"]["reader"]) != READER_VERSION:
        raise InputError(
            f"A worker's tsclf has reader version {READER_VERSION}; expected {expected_version}. "
            "Install the same tsclf on every worker."
        )
    signals = part.load()
    if isinstance(part, CachedPartition):
        series = part.series
        part.remove_cache_file()
    else:
        series = SeriesMetadata.from_signals(signals)
    dtype = table.manifest["dtype"]
    values = reuse_features(reusable, index, plan, signals, series, executor, dtype)
    blocks = (
        compute_features(plan, chunk, executor, dtype=dtype) for chunk in iter_chunks(signals, plan)
    )
    return table.write(index, blocks if values is None else [values], series, signals.notes)


def _copy_partition(
    source_table: TableDirectory, table: TableDirectory, plan: Plan, index: int, _: "Part"
) -> PartitionMetadata:
    metadata, notes = source_table.read_metadata(index)
    block = source_table.read(index, plan.names) if plan.names else np.empty((len(metadata), 0))
    return table.write(index, [block], metadata, notes)
