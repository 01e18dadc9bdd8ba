"""Recordings that are stored in frames, with a fixed number of samples per frame and signal."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from tsclf.core.errors import InputError, format_suggestion
from tsclf.core.signals import Floats
from tsclf.io import names
from tsclf.io.formats.base import HEAD_ROWS, Chunk, InputTable
from tsclf.io.formats.typed import create_chunk, create_table


@dataclass(frozen=True)
class Signal:
    name: str
    number: int
    per_frame: int
    unit: str


class FrameReader(Protocol):
    def read(
        self, signals: Sequence[Signal], frame_ranges: Sequence[range]
    ) -> Iterator[tuple[list[Floats], Floats | None]]:
        """Yield each range's samples, and its frame onsets in seconds if there may be gaps."""


@dataclass(frozen=True)
class ChannelRecording:
    name: str
    reader: FrameReader
    signals: Sequence[Signal]
    frame_count: int
    frame_rate: float
    can_seek: bool

    @property
    def has_one_rate(self) -> bool:
        return len({signal.per_frame for signal in self.signals}) == 1

    @property
    def rows_per_frame(self) -> int:
        counts = [signal.per_frame for signal in self.signals]
        return counts[0] if self.has_one_rate else sum(counts)

    def to_table(self, **metadata: Any) -> InputTable:
        tables = self.iter_tables(self._split_frames(HEAD_ROWS))
        return create_table(
            self.name,
            next(filter(len, tables), pa.table({})),
            partial(ChannelRecording.iter_chunks, self),
            rate=self.frame_rate * self.rows_per_frame if self.has_one_rate else None,
            layout="long",
            channels=tuple(signal.name for signal in self.signals),
            units={signal.name: signal.unit for signal in self.signals},
            **metadata,
        )

    def iter_chunks(self, rows: int) -> Iterator[Chunk]:
        frame_ranges, size = self._split_frames(rows), self.rows_per_frame
        tables = self.iter_tables(frame_ranges)
        for frames in frame_ranges:
            data = partial(self._load, frames) if self.can_seek else next(tables)
            yield create_chunk(self.name, frames.start * size, len(frames) * size, data)

    def _load(self, frames: range, columns: list[str]) -> pa.Table:
        return next(self.iter_tables([frames]))

    def _split_frames(self, rows: int) -> list[range]:
        step, frames = -(-rows // self.rows_per_frame), range(self.frame_count)
        return [frames[start : start + step] for start in frames[::step]]

    def iter_tables(self, frame_ranges: Sequence[range]) -> Iterator[pa.Table]:
        """Yield a column for each signal, or (time, kind, value) rows if their rates differ."""
        blocks = self.reader.read(self.signals, frame_ranges)
        titles = [signal.name for signal in self.signals]
        for frames, (samples, onsets) in zip(frame_ranges, blocks, strict=True):
            if self.has_one_rate:
                times = self._compute_times(frames, self.rows_per_frame, onsets)
                yield pa.table([times, *samples], ["time", *titles])
                continue
            times = np.concatenate(
                [self._compute_times(frames, s.per_frame, onsets) for s in self.signals]
            )
            order = np.argsort(times, kind="stable")
            codes = np.repeat(np.arange(len(titles), dtype=np.int32), list(map(len, samples)))
            kinds = pa.DictionaryArray.from_arrays(codes[order], titles)
            values = np.concatenate(samples)[order]
            yield pa.table({"time": times[order], "kind": kinds, "value": values})

    def _compute_times(self, frames: range, per_frame: int, onsets: Floats | None) -> Floats:
        rate = self.frame_rate * per_frame
        if onsets is None:
            return np.arange(frames.start * per_frame, frames.stop * per_frame) / rate
        return (onsets[:, None] + np.arange(per_frame) / rate).ravel()


def select_signals(
    descriptions: Sequence[tuple[str, int, str]], patterns: Sequence[str], source_name: str
) -> list[Signal]:
    """Select from (name, samples per frame, unit) tuples. Repeated names are numbered."""
    signals: dict[str, Signal] = {}
    for number, (name, per_frame, unit) in enumerate(descriptions):
        name = name or f"signal_{number}"
        name = f"{name}_{number}" if name in signals or name == "time" else name
        signals[name] = Signal(name, number, per_frame, unit)
    matches = {pattern: match_names(pattern, signals) for pattern in patterns}
    for pattern in patterns:
        if not matches[pattern]:
            raise create_channel_error(pattern, signals, source_name)
    selected = dict.fromkeys(chain(*matches.values()) if patterns else signals)
    return [signals[name] for name in selected]


def match_names(pattern: str, present: Collection[str]) -> list[str]:
    """Return the names that match an entry of `channels`, which may contain * and ?."""
    if pattern in present or not has_wildcards(pattern):
        return [name] if (name := names.find_column(pattern, present)) else []
    literal = pattern.casefold().replace("[", "[[]")
    return [name for name in present if fnmatchcase(name.casefold(), literal)]


def has_wildcards(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def create_channel_error(pattern: str, present: Collection[str], source_name: str) -> InputError:
    hint = format_suggestion(pattern, present)
    return InputError(f"{source_name} lacks the channel {pattern!r}. {hint}")
