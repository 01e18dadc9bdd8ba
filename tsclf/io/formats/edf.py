"""EDF, EDF+ and BDF recordings.

edfio decodes entire files. To bound memory, it receives a copy of the header and a few records.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError
from tsclf.core.signals import Floats
from tsclf.io.formats.base import InputTable, import_optional
from tsclf.io.formats.file import File, create_read_error
from tsclf.io.formats.recordings import ChannelRecording, Signal, select_signals
from tsclf.io.formats.typed import create_memory_table

_SCAN_BYTES = 2**22
_RECORD_COUNT = slice(236, 244)
_ANNOTATIONS = pa.schema({"onset": pa.float64(), "duration": pa.float64(), "label": pa.string()})


@dataclass(frozen=True)
class _EdfReader:
    file: File
    header: bytes
    record_bytes: int
    count: int
    onset_offset: int | None
    """The offset of the timekeeping annotation in a record, if there is one."""

    @classmethod
    def from_file(cls, file: File) -> Self:
        with file.open() as stream, _convert_errors(file):
            header = stream.read(256)
            signals = int(header[252:256])
            header += stream.read(256 * signals)
            width = 3 if header.startswith(b"\xff") else 2
            fields = range(256 + 216 * signals, 256 + 224 * signals, 8)
            sizes = [width * int(header[start : start + 8]) for start in fields]
            actual_count = (stream.seek(0, 2) - len(header)) // sum(sizes)
            header_count = int(header[_RECORD_COUNT])
        if actual_count < header_count:
            raise create_read_error(
                file.name, f"it has {actual_count:,} of {header_count:,} records"
            )
        labels = [header[256 + 16 * index :][:15] for index in range(signals)]
        indices = [index for index, label in enumerate(labels) if label[1:] == b"DF Annotations"]
        onset_offset = sum(sizes[: indices[0]]) if indices else None
        # An interrupted recording leaves the count at -1.
        count = header_count if header_count > 0 else actual_count
        return cls(file, header, sum(sizes), count, onset_offset)

    def decode(self, stream: IO[bytes], records: range) -> tuple[Any, bytes]:
        edfio = import_optional("edfio", "edf", self.file.name)
        stream.seek(len(self.header) + records.start * self.record_bytes)
        data = stream.read(len(records) * self.record_bytes)
        header = bytearray(self.header)
        header[_RECORD_COUNT] = b"%-8d" % len(records)
        read = edfio.read_bdf if self.header.startswith(b"\xff") else edfio.read_edf
        return read(bytes(header) + data, header_encoding="latin-1"), data

    def parse_onsets(self, data: bytes) -> Floats:
        """Return the onset of each record, which edfio does not expose."""
        starts = range(self.onset_offset or 0, len(data), self.record_bytes)
        return np.array([float(re.split(b"[\x14\x15]", data[s : s + 40])[0]) for s in starts])

    def read(
        self, signals: Sequence[Signal], frame_ranges: Sequence[range]
    ) -> Iterator[tuple[list[Floats], Floats | None]]:
        has_gaps = self.header[193:197] == b"DF+D" and self.onset_offset is not None
        with self.file.open() as stream, _convert_errors(self.file):
            origin = self.parse_onsets(self.decode(stream, range(1))[1])[0] if has_gaps else 0
            for frames in frame_ranges:
                edf, data = self.decode(stream, frames)
                stored = edf.signals
                onsets = self.parse_onsets(data) - origin if has_gaps else None
                yield [stored[signal.number].data for signal in signals], onsets

    def read_metadata(self) -> dict[str, Any]:
        """Return the start time and the annotations, as fields of `InputTable`."""
        annotations, origin = [], 0.0
        step, records = max(_SCAN_BYTES // self.record_bytes, 1), range(self.count)
        with self.file.open() as stream, _convert_errors(self.file):
            for start in records[::step] if self.onset_offset is not None else ():
                edf, data = self.decode(stream, records[start : start + step])
                onsets = self.parse_onsets(data)
                origin = origin if start else onsets[0]
                shift = onsets[0] - origin  # edfio's onsets are relative to its first record
                annotations += [
                    {"onset": round(a.onset + shift, 9), "duration": a.duration, "label": a.text}
                    for a in edf.annotations
                    if a.text.strip()
                ]
        table = pa.Table.from_pylist(annotations, _ANNOTATIONS).sort_by("onset")
        metadata = {"raw_annotations": table if annotations else None}
        with suppress(ValueError):  # anonymization can leave an invalid date
            digits = b"".join(self.header[i : i + 2] for i in (168, 171, 174, 176, 179, 182))
            start_time = datetime.strptime(digits.decode(), "%d%m%y%H%M%S")
            metadata["start_time"] = start_time + timedelta(seconds=origin)
        return metadata


@contextmanager
def _convert_errors(file: File) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, ArithmeticError, IndexError) as error:
        raise create_read_error(file.name, f"invalid EDF or BDF file ({error})") from None


def open_edf(file: File, options: DataConfig) -> InputTable:
    """A file with only annotations, such as a hypnogram, is a table of labels."""
    records = _EdfReader.from_file(file)
    with file.open() as stream, _convert_errors(file):
        edf, _ = records.decode(stream, range(min(records.count, 1)))
        descriptions = [
            (s.label, s.samples_per_data_record, s.physical_dimension) for s in edf.signals
        ]
        frame_rate = 1 / edf.data_record_duration if descriptions else 0
        metadata = records.read_metadata()
    if not descriptions:
        annotations = metadata["raw_annotations"] or pa.table({})
        return create_memory_table(file.name, annotations, **metadata)
    signals = select_signals(descriptions, options.channels, file.name)
    timing = records.count, frame_rate
    return ChannelRecording(file.name, records, signals, *timing, file.can_seek).to_table(
        **metadata
    )
