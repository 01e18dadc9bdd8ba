"""The rows of recordings in time order, for each sensor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices
from tsclf.io.assembly import Assembler, to_writable_floats
from tsclf.io.formats.cells import decode_dictionary_types


@dataclass(frozen=True)
class Timeline:
    """The rows of one sensor. `samples` has the shape (channel, row)."""

    times: NDArray[Any]
    samples: Floats
    metadata: pa.Table | None = None
    """The label, group, side columns and keys of each row, if there are any."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> Self:
        metadata = None if self.metadata is None else self.metadata[rows]
        return type(self)(self.times[rows], self.samples[:, rows], metadata)

    def __add__(self, later: Self) -> Self:
        metadata = None
        if self.metadata is not None and later.metadata is not None:
            # Decoded, because a dictionary of keys would grow with every piece.
            schema = decode_dictionary_types(self.metadata.schema)
            tables = [table.cast(schema) for table in (self.metadata, later.metadata)]
            metadata = pa.concat_tables(tables).combine_chunks()
        times = np.concatenate([self.times, later.times])
        return type(self)(times, np.concatenate([self.samples, later.samples], axis=1), metadata)


def build_timelines(
    rows: pa.Table, assembler: Assembler, is_complete: bool = True
) -> tuple[pa.Array, list[Timeline], Indices]:
    """Return the ids, each sensor's rows by id and time, and offsets of shape (sensor, id + 1).

    Without a time column, the time of a row is its index among these rows of its id.
    """
    plan, grouped = assembler.plan, assembler.group_rows(rows, is_complete)
    channels = assembler.build_channels(grouped)
    columns = [c for c in rows.column_names if not c.startswith(("samples", "id", "kind", "time"))]
    sensors: list[Timeline] = []
    offsets = []
    for names, grouping in zip(plan.sensors.values(), grouped.sensors, strict=True):
        lengths = np.min([channels[name].lengths for name in names], axis=0)
        offsets.append(np.append(0, np.cumsum(lengths)))
        within = np.arange(lengths.sum()) - np.repeat(offsets[-1][:-1], lengths)
        indices = np.repeat(grouping.starts, lengths) + within * plan.is_long
        samples = np.empty((len(names), len(within)))
        for out, name in zip(samples, names, strict=True):
            sources = indices if plan.is_long else channels[name].starts.repeat(lengths) + within
            channels[name].values.take(sources, out=out, mode="clip")
        has_metadata = columns and not sensors
        metadata = rows.select(columns).take(grouping.get_rows(indices)) if has_metadata else None
        times = within if grouped.times is None else grouped.times[indices]
        sensors.append(Timeline(times, samples, metadata))
    return grouped.ids, sensors, np.array(offsets)


def to_table(timeline: Timeline, axis: Floats) -> pa.Table:
    """Convert to a table for a scratch file."""
    columns = {"time": timeline.times, "axis": axis}
    columns |= {f"samples:{index}": samples for index, samples in enumerate(timeline.samples)}
    if timeline.metadata is not None:
        columns |= zip(timeline.metadata.column_names, timeline.metadata.columns, strict=True)
    return pa.table(columns)


def from_table(rows: pa.Table) -> tuple[Timeline, Floats]:
    names = [name for name in rows.column_names if name.startswith("samples:")]
    metadata = rows.drop_columns(["time", "axis", *names])
    samples = np.array([to_writable_floats(rows[name]) for name in names])
    timeline = Timeline(rows["time"].to_numpy(), samples, metadata if metadata.columns else None)
    return timeline, to_writable_floats(rows["axis"])
