"""The parts of a table: batches of series, or of windows."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, chain

import numpy as np
import pyarrow as pa

from tsclf.core.files import ResolvedPath
from tsclf.core.signals import Signals
from tsclf.io import source
from tsclf.io.assembly import Assembler
from tsclf.io.formats import is_in_memory
from tsclf.io.formats.cells import combine_chunks
from tsclf.io.infer.fields import Piece
from tsclf.io.infer.inputs import Fields, Input, InputSource
from tsclf.io.infer.keys import KEYS
from tsclf.io.infer.plan import ReadPlan
from tsclf.io.partitions.gathering import Partition, build_partitions, merge_key_scans, scan_keys
from tsclf.io.partitions.scratch import Spill, write_spill
from tsclf.io.source import MIN_SERIES_WEIGHT, Mapper, Part
from tsclf.io.windows.recordings import (
    OutOfOrderError,
    WindowingSummary,
    align_windows,
    make_empty_error,
    split_incrementally,
    split_recordings,
)
from tsclf.io.windows.signals import Windows
from tsclf.io.windows.timelines import from_table, to_table

_PIECES_PER_TASK = 8
"""Scanning one piece takes less time than a cluster needs to schedule a task."""


@dataclass(frozen=True)
class SeriesPart:
    partition: Partition
    assembler: Assembler

    @property
    def weight(self) -> int:
        return self.partition.weight

    def load(self) -> Signals:
        return self.assembler.build_series(self.partition.load_rows())


@dataclass(frozen=True)
class WindowPart:
    """Its scratch files have each sensor's rows, and the row range of each window."""

    sensors: list[Spill]
    spans: Spill
    weight: int
    assembler: Assembler
    notes: Counter[str] = field(default_factory=Counter)

    def load(self) -> Signals:
        ids, *columns = self.spans.load().columns
        firsts, periods, *ends = (column.to_numpy() for column in columns)
        lows, highs = np.split(np.array(ends), 2)
        sensors, axes = zip(*(from_table(rows.load()) for rows in self.sensors), strict=True)
        windows = Windows([*sensors], [*axes], combine_chunks(ids), lows, highs, firsts, periods)
        signals = windows.to_signals(self.assembler)
        return replace(signals, notes=signals.notes + self.notes)


def build_parts(input: Input, plan: ReadPlan, run: Mapper, scratch: ResolvedPath) -> list[Part]:
    members = input.members
    sized: list[tuple[Piece, float]]
    if is_in_memory(members[0].origin):
        sized = [piece for member in members for piece in member.iter_pieces(plan.fields)]
    else:
        tasks = [(scratch / f"input-{n}", member) for n, member in enumerate(members)]
        sized = list(chain(*run(partial(_list_pieces, plan.fields), tasks, stage="Opening")))
    scan = partial(scan_keys, columns=(*KEYS, "time") if plan.schema.windowing.size else KEYS)
    bundles = list(batched(enumerate(sized), _PIECES_PER_TASK, strict=False))
    key_scan = merge_key_scans(run(scan, bundles, stage="Finding series"))
    key_scan.skip_counts.report()
    assembler = Assembler.from_plan(plan, key_scan.statistics)
    pieces = [piece for piece, _ in sized]
    partitions = build_partitions(pieces, key_scan.series, "id" in plan.fields, run, scratch)
    if not plan.schema.windowing.size:
        return [SeriesPart(partition, assembler) for partition in partitions]

    cuts = [(scratch / f"windows-{n}", partition) for n, partition in enumerate(partitions)]
    results = list(run(partial(_build_window_parts, assembler), cuts, stage="Cutting windows"))
    losses = sum((partition_losses for _, partition_losses in results), WindowingSummary())
    parts = [part for partition_parts, _ in results for part in partition_parts]
    assembler, axis = align_windows(input, assembler, losses, len(parts))
    parts = [replace(part, assembler=assembler) for part in parts]
    is_labelled = plan.labels or "label" in plan.fields
    if is_labelled and not any(len(part.load()) for part in parts):
        raise make_empty_error(assembler.plan, axis)
    return [replace(parts[0], notes=losses.notes), *parts[1:]]


def _list_pieces(
    fields: Fields, task: tuple[ResolvedPath, InputSource]
) -> list[tuple[Piece, float]]:
    """Return pieces that are cheap to pickle. A file without random access is spilled first."""
    (directory, member), pieces = task, list[tuple[Piece, float]]()
    for number, (piece, size) in enumerate(member.iter_pieces(fields)):
        path = directory / f"{number}.arrow"
        pieces.append(
            (write_spill(path, [piece.load()]) if piece.chunk.holds_data else piece, size)
        )
    return pieces


def _build_window_parts(
    assembler: Assembler, task: tuple[ResolvedPath, Partition]
) -> tuple[list[WindowPart], WindowingSummary]:
    """Cut a partition's recordings into parts, whose rows are written to a scratch directory."""
    directory, partition = task
    if partition.series == 1 and assembler.plan.is_long and None in assembler.plan.sensors:
        with suppress(OutOfOrderError):
            cuts = split_incrementally(partition.iter_tables(), assembler)
            return _write_window_parts(cuts, assembler, directory)
    cut = split_recordings(partition.load_rows(), assembler)
    return _write_window_parts([cut], assembler, directory)


def _write_window_parts(
    cuts: Iterable[tuple[Windows | None, WindowingSummary]],
    assembler: Assembler,
    directory: ResolvedPath,
) -> tuple[list[WindowPart], WindowingSummary]:
    schema = assembler.plan.schema
    weight = max(schema.windowing.size or 0, MIN_SERIES_WEIGHT) * len(schema.channels)
    count = max(source.PART_SAMPLES // weight, 1)
    parts: list[WindowPart] = []
    losses = WindowingSummary()
    for windows, cut_losses in cuts:
        losses += cut_losses
        for first in range(0, len(windows or ()), count):
            assert windows is not None
            batch, name = windows.take(slice(first, first + count)), len(parts)
            tables = enumerate(map(to_table, batch.sensors, batch.axes, strict=True))
            sensors = [write_spill(directory / f"{name}-{n}.arrow", [rows]) for n, rows in tables]
            columns = [batch.ids, batch.firsts, batch.periods, *batch.lows, *batch.highs]
            table = pa.table({str(n): column for n, column in enumerate(columns)})
            spans = write_spill(directory / f"{name}.arrow", [table])
            parts.append(WindowPart(sensors, spans, weight * len(batch), assembler))
    return parts, losses
