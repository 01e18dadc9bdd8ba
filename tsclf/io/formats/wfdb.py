"""WFDB records as plain signals. Beats and their annotations are handled by `tsclf.domains.ecg`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError
from tsclf.core.files import ResolvedPath
from tsclf.core.signals import Floats
from tsclf.io.formats.base import InputTable, import_optional
from tsclf.io.formats.file import File
from tsclf.io.formats.recordings import ChannelRecording, Signal, select_signals


@dataclass(frozen=True)
class _WfdbReader:
    file: File
    has_length: bool
    """Whether the header has the frame count. Without it, wfdb can only read to the end."""
    segment_rate: float | None
    """The frame rate of a multi-segment record, whose null segments are omitted as gaps."""

    def read(
        self, signals: Sequence[Signal], frame_ranges: Sequence[range]
    ) -> Iterator[tuple[list[Floats], Floats | None]]:
        stem, numbers = get_record_path(self.file), [signal.number for signal in signals]
        for frames in frame_ranges:
            stop = frames.stop if self.has_length else None
            with use_wfdb(self.file) as wfdb:
                record = wfdb.read_record(
                    stem, layout="expanded", start=frames.start, stop=stop, channels=numbers
                )
            pairs = zip(signals, record.signals.values, strict=True)
            samples = [values[: len(frames) * signal.per_frame] for signal, values in pairs]
            if self.segment_rate is None:
                yield samples, None
                continue
            matrices = [values.reshape(len(frames), -1) for values in samples]
            kept = np.flatnonzero(~np.isnan(np.hstack(matrices)).all(axis=1))
            yield [m[kept].ravel() for m in matrices], (frames.start + kept) / self.segment_rate


def open_wfdb(file: File, options: DataConfig) -> InputTable:
    with use_wfdb(file) as wfdb:
        header = wfdb.read_header(get_record_path(file))
        layout = wfdb.read_channel_header(get_record_path(file))
        if layout is None or not layout.signals:
            raise ValueError("it lists no signal")
        count = header.n_frames
        if count is None:
            record = wfdb.read_record(get_record_path(file), layout="uniform", channels=[0])
            count = len(record.signals.values)
    descriptions = [(s.name, s.samples_per_frame or 1, s.units or "") for s in layout.signals]
    signals = select_signals(descriptions, options.channels or options.lead, file.name)
    rate, has_segments = float(header.fs), isinstance(header, wfdb.MultiSegmentHeader)
    reader = _WfdbReader(file, header.n_frames is not None, rate if has_segments else None)
    return ChannelRecording(file.name, reader, signals, count, rate, can_seek=True).to_table()


def load_change_points(file: File, annotator: str) -> pa.Table | None:
    """Return the `onset` and `label` of each rhythm change, such as `(AFIB`.

    A file other than `.atr` without any gives the note or symbol of every annotation.
    """
    stem = get_record_path(file)
    if not ResolvedPath.from_location(f"{stem}.{annotator}").exists():
        return None
    with use_wfdb(file) as wfdb:
        marks = wfdb.read_annotations(stem, annotator=annotator)
        onsets = marks.sample / (marks.fs or wfdb.read_header(stem).fs)
    notes = [(note or "").strip("\0 ") for note in marks.aux_note]
    labels = [note[1:] if note.startswith("(") else None for note in notes]
    if annotator != "atr" and not any(labels):
        labels = [note or symbol for note, symbol in zip(notes, marks.symbol, strict=True)]
    return pa.table({"onset": onsets, "label": labels}).drop_null() if any(labels) else None


def get_record_path(file: File) -> str:
    return file.url.rpartition(".")[0]


@contextmanager
def use_wfdb(file: File) -> Iterator[Any]:
    wfdb = import_optional("wfdb", "ecg", file.name)
    try:
        yield wfdb
    except (OSError, ValueError, IndexError, KeyError) as error:
        raise InputError(
            f"Cannot read {file.name}: {str(error).rstrip('.')}. Check that the record's files "
            "are complete and in one directory."
        ) from None


def drop_segment_headers(headers: list[File]) -> list[File]:
    """Drop the headers of segments, which are read through their record's header."""
    segments = {path.url for header in headers for path in _list_referenced_files(header.location)}
    return [header for header in headers if header.url not in segments]


def compute_record_stamp(header: File) -> str:
    """Include the signal files that the headers refer to."""
    paths = _list_referenced_files(header.location)
    paths += [
        inner for p in paths if p.name.endswith(".hea") for inner in _list_referenced_files(p)
    ]
    keys = [path.filesystem.ukey(path.path) for path in dict.fromkeys(paths) if path.exists()]
    return f"{header.stamp} {header.relative_path} {keys}"


def _list_referenced_files(header: ResolvedPath) -> list[ResolvedPath]:
    """Return the signal files or segment headers, without the slow import of wfdb."""
    words = []
    with suppress(OSError):  # opening the record raises it again
        text = header.filesystem.cat_file(header.path).decode(errors="replace")
        words = re.findall(r"^\s*([^#\s]\S*)", text, re.MULTILINE)
    suffix = ".hea" if words and "/" in words[0] else ""
    return [header.parent / (word + suffix) for word in dict.fromkeys(words[1:])]
