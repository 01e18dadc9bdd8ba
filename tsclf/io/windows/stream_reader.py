"""Converts pushed rows to the timelines of each id, in order of arrival."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_values
from tsclf.core.signals import Channel, Schema, Signals
from tsclf.io.assembly import Assembler
from tsclf.io.formats import find_inputs, is_frame
from tsclf.io.formats.frames import collect_frame
from tsclf.io.formats.typed import to_arrow_array
from tsclf.io.infer.inputs import InputSource, open_with_stored_names
from tsclf.io.infer.keys import KeyStatistics, encode_recordings
from tsclf.io.infer.steps import infer_columns
from tsclf.io.windows.signals import Windows
from tsclf.io.windows.timelines import Timeline, build_timelines


class IdRows(NamedTuple):
    name: str
    id: pa.Array | None
    """`name` as an array of one item. It may be None for an id that is open already."""
    sensors: list[Timeline]


@dataclass(frozen=True)
class StreamReader:
    """An immutable state. The first rows determine `assembler`, which reads all later rows."""

    schema: Schema
    options: DataConfig
    empty_signals: Signals
    assembler: Assembler | None = None

    @classmethod
    def from_schema(cls, schema: Schema, options: DataConfig) -> Self:
        channels = {name: Channel.from_series([]) for name in schema.channels}
        keys = pd.DataFrame({"start": np.empty(0, np.int64), "end": np.empty(0, np.int64)})
        empty_signals = Signals(np.empty(0, object), channels, keys=keys, schema=schema)
        return cls(schema, options.model_copy(update={"layout": "long"}), empty_signals)

    def read_rows(self, rows: Any, open_ids: Container[str]) -> tuple[Self, list[IdRows]]:
        """Return the state after `rows`, and the rows of each id."""
        if self.assembler and (typed := _read_typed_rows(rows, self.assembler, open_ids)):
            return self, typed
        origin = convert_to_table(rows, self.schema.channels)
        if not len(origin):
            return self, []
        previous = self.assembler or self._create_assembler(origin)
        plan = previous.plan
        opened = open_with_stored_names(origin, plan.options, self.schema.format.column_names)
        member = InputSource(origin, opened)
        table = pa.concat_tables(p.load() for p, _ in member.iter_pieces(plan.fields, 2**31))
        assembler = Assembler(plan, previous.statistics | KeyStatistics.from_table(table))
        if "time" in table.column_names:  # group by row index, which keeps the order of arrival
            times = table["time"].to_numpy()
            table = table.drop_columns("time").append_column("time", [np.arange(len(table))])
        ids, sensors, bounds = build_timelines(table, assembler, is_complete=False)
        if "time" in table.column_names:
            sensors = [replace(sensor, times=times[sensor.times]) for sensor in sensors]
        reader = replace(self, assembler=assembler)
        if self.assembler is None or assembler.statistics != previous.statistics:
            # With the types of the ids and times, so that it concatenates with other results.
            empty_signals = Windows.from_spans(sensors, ids[:0], []).to_signals(assembler)
            reader = replace(reader, empty_signals=empty_signals)
        batches = []
        for index, name in enumerate(ids.to_pylist()):
            # Copies, because a slice would keep the rows of all ids in memory.
            indices = map(np.arange, bounds[:, index], bounds[:, index + 1], strict=True)
            id = None if name in open_ids else ids.take([index])
            batches.append(IdRows(name, id, list(map(take_rows, sensors, indices, strict=True))))
        return reader, batches

    def _create_assembler(self, origin: Any) -> Assembler:
        input, plan = infer_columns(find_inputs(origin), self.options, self.schema, False)
        kinds = (self.schema.roles.kinds or self.schema.channels) if "kind" in plan.fields else ()
        tables = map(_drop_late_rows, input.iter_rows(plan.fields))
        return Assembler(plan.infer_time_axis(input, tables, kinds), KeyStatistics())


def _drop_late_rows(rows: pa.Table) -> pa.Table:
    """Repeated rows and clock resets would distort the sampling, which is inferred only once."""
    if "time" not in rows.column_names:
        return rows
    times, recordings = pd.Series(rows["time"].to_numpy()), encode_recordings(rows)
    previous_max = times.groupby(recordings).cummax().groupby(recordings).shift()
    return rows.filter(~(times <= previous_max).to_numpy())


def take_rows(rows: Timeline, indices: Any) -> Timeline:
    indices = np.asarray(indices, np.int64)
    metadata = None if rows.metadata is None else rows.metadata.take(indices)
    return Timeline(rows.times[indices], rows.samples.take(indices, axis=1), metadata)


def convert_to_table(rows: Any, channels: tuple[str, ...]) -> Any:
    """Convert a dict, a list of dicts or an array with a column per channel to a table."""
    if isinstance(rows, pd.DataFrame | pa.Table):
        return rows
    if not isinstance(rows, np.ndarray | list | tuple | pd.Series) and not is_frame(rows):
        raise InputError(f"The rows are a {type(rows).__name__}. Give a frame, a dict or an array.")
    if isinstance(rows, pd.Series) and rows.index.inferred_type == "string":
        rows = rows.to_dict()
    try:
        if isinstance(rows, Mapping):
            return pa.table({str(name): np.atleast_1d(cells) for name, cells in rows.items()})
        if isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
            keys = dict.fromkeys(key for row in rows for key in row)
            return pa.table({str(k): to_arrow_array([row.get(k) for row in rows]) for k in keys})
        if is_frame(rows):
            return collect_frame(rows)
        block = np.asarray(rows, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"The rows cannot be converted to a table: {error}") from None
    if block.ndim < 2:
        block = block.reshape(-1, 1) if len(channels) == 1 else block[None]
    if block.ndim > 2 or block.shape[1] != len(channels):
        raise InputError(
            f"The rows have the shape {block.shape}, and the model needs a column for each of "
            f"{format_values(channels)}."
        )
    return pa.table(dict(zip(channels, block.T, strict=True)))


def _read_typed_rows(rows: Any, assembler: Assembler, open_ids: Container[str]) -> list[IdRows]:
    """Read numeric rows of open ids without parsing. Return an empty list for any other rows."""
    fields = assembler.plan.fields
    named = {role: field.columns for role, field in fields.items() if field.columns}
    if isinstance(rows, pd.DataFrame) and rows.columns.is_unique:
        used = {columns[0] for columns in named.values()}
        # One array is several times faster than a Series for each column.
        if "id" not in named and all(dtype == np.float64 for dtype in rows.dtypes.tolist()):
            rows = dict(zip(rows.columns.tolist(), rows.to_numpy().T, strict=True))
        else:
            rows = {name: column.to_numpy() for name, column in rows.items() if name in used}
    is_simple = all(
        r.startswith(("id", "time", "samples")) and len(c) == 1 for r, c in named.items()
    )
    if not (is_simple and isinstance(rows, Mapping) and all(c in rows for (c,) in named.values())):
        return []
    cells = {role: np.atleast_1d(rows[column]) for role, (column,) in named.items()}
    if len({column.shape for column in cells.values()}) > 1:
        return []
    ids, times = cells.pop("id", None), cells.pop("time", None)
    samples = np.array(list(cells.values()))
    if samples.dtype.kind not in "fiu" or samples.ndim != 2:
        return []
    if times is not None:
        is_datetime = fields["time"].form == "datetime" and not assembler.plan.zone
        numeric_kinds = "i" if assembler.statistics.has_integer_times else "if"
        kinds = "M" if is_datetime else numeric_kinds if fields["time"].form == "number" else ""
        if times.dtype.kind not in kinds or (times != times).any():
            return []
        times = times.astype("M8[ns]" if is_datetime else float)
    groups: dict[str, list[int]] = {"0": []} if ids is None else {}
    for index, id in enumerate(() if ids is None else ids.tolist()):
        groups.setdefault(str(id), []).append(index)
    if not samples.size or not all(name in open_ids for name in groups):
        return []
    batches = []
    for name, indices in groups.items():
        selection: Any = indices if len(groups) > 1 else slice(None)
        values = samples[:, selection].astype(float, "C")
        id_times = np.arange(values.shape[1]) if times is None else times[selection]
        batches.append(IdRows(name, None, [Timeline(id_times, values)]))
    return batches
