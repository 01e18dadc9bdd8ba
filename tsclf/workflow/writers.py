"""Tables of predictions as CSV or Parquet, written in batches."""

import pickle
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from tsclf.core.errors import InputError, format_option
from tsclf.core.files import Location, ResolvedPath, check_output, open_output
from tsclf.store.directory import to_arrow

PIPE = "-"
"""The path of standard input or output."""

_PARQUET = (".parquet", ".pq")
_CSV = (".csv", ".txt", "")
_MAX_DAILY_RATE = 1.5 / 86_400  # Hz, with a margin for rounding


def validate_not_stdout(out: Location) -> None:
    if out == PIPE:
        raise InputError(
            f"Only predict writes to standard output. Set {format_option('out')} to a path."
        )


def check_table_output(out: Location, inputs: Iterable[Any]) -> ResolvedPath:
    if _get_suffix(out) not in _PARQUET + _CSV:
        raise InputError(f"{format_option('out', str(out))} must end in .csv or .parquet.")
    return check_output(out, "predictions", inputs)


def write_table(
    frames: Iterator[pd.DataFrame], out: Location, rate: float | None, is_streamed: bool = False
) -> None:
    """`rate` is the sampling rate in Hz, which determines the precision of timestamps.

    If `is_streamed`, the type of an id or a time may change from one frame to the next.
    """
    if out == PIPE:
        _write_csv(frames, sys.stdout.buffer, rate)
        return
    with open_output(out, "predictions") as file:
        if _get_suffix(out) in _CSV:
            _write_csv(frames, file, rate)
        else:
            _write_parquet(_unify_column_types(frames) if is_streamed else frames, file)


def _get_suffix(out: Location) -> str:
    return PurePosixPath(ResolvedPath.from_location(out).name).suffix.lower()


def _unify_column_types(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Spool `frames` to disk, and yield them with one type per column: a number, or else text."""
    dtypes, frame_count = defaultdict[Any, set[Any]](set), 0
    with tempfile.TemporaryFile() as spool:
        for frame in filter(len, frames):
            pickle.dump(frame, spool)
            frame_count += 1
            for name, dtype in frame.dtypes.items():
                dtypes[name].add(dtype)
        common = {
            name: "float64" if all(dtype.kind in "iuf" for dtype in each) else "str"
            for name, each in dtypes.items()
            if len(each) > 1
        }
        spool.seek(0)
        for _ in range(frame_count):
            yield pickle.load(spool).astype(common)


def _write_parquet(frames: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    tables = map(to_arrow, frames)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_csv(frames: Iterator[pd.DataFrame], file: IO[bytes], rate: float | None) -> None:
    for index, frame in enumerate(frames):
        if index == 0:
            file.write(frame[:0].to_csv(index=False, lineterminator="\n").encode())
        table = pa.table(
            [_format_column(column, rate) for _, column in frame.items()], names=list(frame)
        )
        try:
            file.write(_format_rows(table, "none"))
        except pa.ArrowInvalid:  # some text holds a comma, a quote or a line break
            file.write(_format_rows(table, "needed"))
        file.flush()


def _format_rows(table: pa.Table, quoting: str) -> pa.Buffer:
    """Arrow formats numbers much faster than pandas, and releases the GIL."""
    lines = pa.BufferOutputStream()
    csv.write_csv(table, lines, csv.WriteOptions(include_header=False, quoting_style=quoting))
    return lines.getvalue()


def _format_column(column: pd.Series, rate: float | None) -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column)
    if column.dtype.kind == "M" and rate and rate > _MAX_DAILY_RATE:
        # pandas would choose a format for each batch, and drop the time of a row at midnight.
        digits = "microseconds" if rate > 1 else "auto"
        return pa.array([time.isoformat(" ", digits) for time in column], pa.string())
    return pa.array(column.astype(str).where(column.notna()), pa.large_string())
