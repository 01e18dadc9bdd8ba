"""Turns pushed rows into series. `prepare_*` changes no rows, and `commit` applies its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals import Channel, Schema, Signals
from tsclf.io.formats import find_inputs
from tsclf.io.reader import TableSource
from tsclf.io.windows.signals import Windows
from tsclf.io.windows.stream_reader import StreamReader, convert_to_table
from tsclf.pipeline.stream.recording import CuttingError, Events, StreamRecording

MAX_OPEN_IDS = 100_000


@dataclass
class Update:
    signals: Signals
    events: Events = field(default_factory=Events)
    recordings: dict[str, StreamRecording | None] = field(default_factory=dict)
    """The new state of each id that changed. None closes the id."""
    reader: StreamReader | None = None


def has_series_rows(schema: Schema) -> bool:
    return schema.layout in ("packed", "wide") and schema.roles.kind in (None, "none")


class WindowBuffer:
    """Buffers the newest rows of each id, for a model of windows with this `schema`."""

    def __init__(self, schema: Schema, options: DataConfig, skips_bad_rows: bool) -> None:
        self._skips_bad_rows = skips_bad_rows
        self._reader = StreamReader.from_schema(schema, options)
        self._recordings: dict[str, StreamRecording] = {}
        """Ordered from the least to the most recently active id."""

    def convert_to_table(self, rows: Any) -> Any:
        return convert_to_table(rows, self._reader.schema.channels)

    def prepare_push(self, rows: Any) -> Update:
        reader, batches = self._reader.read_rows(rows, self._recordings)
        update = Update(reader.empty_signals, reader=reader)
        for name, id, sensors in batches:
            assert reader.assembler is not None
            current = self._recordings.get(name)
            recording = (
                current.copy()
                if current
                else StreamRecording(reader.assembler, id, self._skips_bad_rows)
            )
            try:
                recording.push(sensors, update.events)
            except CuttingError:
                if current:  # a retry of these rows behaves the same, and later rows can recover
                    current.rejected_time = max(part.times.max() for part in sensors if len(part))
                raise
            update.recordings[name] = recording
        new_count = sum(name not in self._recordings for name in update.recordings)
        if (excess := len(self._recordings) + new_count - MAX_OPEN_IDS) > 0:
            idle_names = (name for name in self._recordings if name not in update.recordings)
            if names := list(islice(idle_names, excess)):
                update.events.warnings.append(
                    f"The stream has over {MAX_OPEN_IDS:,} ids, so it closes the least recently "
                    f"active: {format_values(names, 3)}. Close each id that has ended."
                )
                self._close_recordings(names, update)
        return _add_signals(update)

    def prepare_close(self, id: Any = None) -> Update:
        if id is not None and str(id) not in self._recordings:
            open_ids = format_values(self._recordings) or "none"
            raise InputError(f"id={id!r} is not open. The open ids are: {open_ids}.")
        update = Update(self._reader.empty_signals, reader=self._reader)
        self._close_recordings(list(self._recordings) if id is None else [str(id)], update)
        return _add_signals(update)

    def commit(self, update: Update) -> None:
        self._reader = update.reader or self._reader
        for name, recording in update.recordings.items():
            self._recordings.pop(name, None)
            if recording:
                self._recordings[name] = recording

    def _close_recordings(self, names: list[str], update: Update) -> None:
        for name in names:
            self._recordings[name].copy().close(update.events)
            update.recordings[name] = None


def _add_signals(update: Update) -> Update:
    if update.events.windows and update.reader and (assembler := update.reader.assembler):
        update.signals = _concatenate_windows(update.events.windows).to_signals(assembler)
    return update


def _concatenate_windows(parts: list[Windows]) -> Windows:
    """Merge pairwise. One conversion to `Signals` is far faster than one for each id."""
    if (middle := len(parts) // 2) == 0:
        return parts[0]
    first, second = _concatenate_windows(parts[:middle]), _concatenate_windows(parts[middle:])
    offsets = np.array([[len(rows)] for rows in first.sensors])
    return Windows(
        [a + b for a, b in zip(first.sensors, second.sensors, strict=True)],
        [np.concatenate(pair) for pair in zip(first.axes, second.axes, strict=True)],
        pa.concat_arrays([first.ids, second.ids]),
        np.hstack([first.lows, second.lows + offsets]),
        np.hstack([first.highs, second.highs + offsets]),
        np.concatenate([first.firsts, second.firsts]),
        np.concatenate([first.periods, second.periods]),
    )


class SeriesBuffer:
    """The counterpart of `WindowBuffer` for input in which each row is a complete series."""

    def __init__(self, schema: Schema, options: DataConfig) -> None:
        self._schema, self._options, self._row_count = schema, options, 0
        channels = {name: Channel.from_series([]) for name in schema.channels}
        self._empty_signals = Signals(np.empty(0, np.int64), channels)

    def convert_to_table(self, rows: Any) -> Any:
        if isinstance(rows, Mapping | list):
            return pd.DataFrame([rows] if isinstance(rows, Mapping) else rows)
        return rows

    def prepare_push(self, rows: Any) -> Update:
        if not len(rows := self.convert_to_table(rows)):
            return Update(self._empty_signals)
        source = TableSource(find_inputs(rows), self._options, self._schema, need_labels=False)
        if not has_series_rows(source.schema):
            raise InputError(
                "The model takes a complete series from each row of a stream, and these rows have "
                f"the layout {source.schema.layout!r}. Add {format_option('window')}, or predict "
                "on a file."
            )
        signals = source.read()
        if source.schema.roles.id in (None, "none"):
            signals = replace(signals, ids=signals.ids + self._row_count)
        return Update(signals)

    def prepare_close(self, id: Any = None) -> Update:
        return Update(self._empty_signals)

    def commit(self, update: Update) -> None:
        if len(update.signals):
            self._row_count += len(update.signals)
            self._empty_signals = update.signals[:0].pack()
