"""Reading every format as a table, without interpreting its columns.

`locate` finds the files, and a module for each format opens one as a `InputTable`. For text,
`lines` splits records, `header` and `dialect` infer the format, and `text` parses the rows.
"""

import os
from importlib import import_module
from typing import Any

import pandas as pd

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError
from tsclf.io.formats import suffixes
from tsclf.io.formats.arrays import open_array
from tsclf.io.formats.base import Chunk, InputTable
from tsclf.io.formats.file import ARCHIVE, File, list_members
from tsclf.io.formats.frames import (
    DaskPartition,
    collect_frame,
    is_frame,
    open_frame,
    open_partition,
)
from tsclf.io.formats.locate import find_files
from tsclf.io.formats.naming import add_partition_columns, rename_columns
from tsclf.io.formats.sentinels import mask_text_sentinels
from tsclf.io.formats.text import open_text

__all__ = [
    "Chunk",
    "File",
    "InputTable",
    "compute_stamp",
    "find_inputs",
    "is_frame",
    "is_in_memory",
    "load_annotations",
    "open_table",
]

# Each is imported when its first file is opened.
_READERS = {
    suffixes.PARQUET: ("parquet", "open_parquet"),
    suffixes.NUMPY: ("arrays", "open_numpy"),
    (*suffixes.JSON_LINES, ".json"): ("json_lines", "open_json_lines"),
    suffixes.EXCEL: ("excel", "open_sheet"),
    suffixes.MATLAB: ("matlab", "open_matlab"),
    suffixes.EDF: ("edf", "open_edf"),
    suffixes.WFDB: ("wfdb", "open_wfdb"),
}


def find_inputs(data: Any, excluded: Any = None) -> list[Any]:
    """Expand `data` into files, Dask partitions, frames or one array.

    `excluded` is the path of the labels, which is excluded from directory listings.
    """
    locations = list(data) if isinstance(data, list | tuple) else [data]
    if not locations:
        raise InputError("No data was given. Name a file or a directory.")
    if all(isinstance(location, str | os.PathLike) for location in locations):
        return find_files(locations, excluded if isinstance(excluded, str | os.PathLike) else None)
    if hasattr(type(data), "npartitions") and hasattr(data, "columns"):
        return [DaskPartition(frame, number) for number, frame in enumerate(data.to_delayed())]
    if all(map(is_frame, locations)):
        return list(map(collect_frame, locations))
    return [data]


def is_in_memory(origin: Any) -> bool:
    """Whether its samples are already in this process's memory."""
    return not isinstance(origin, File | DaskPartition)


def compute_stamp(origin: Any) -> str:
    """Return a string that changes when the input changes."""
    if isinstance(origin, File) and origin.suffix in suffixes.WFDB:
        from tsclf.io.formats.wfdb import compute_record_stamp

        return compute_record_stamp(origin)
    if isinstance(origin, File):
        return f"{origin.stamp} {origin.relative_path} {origin.keys}"
    if isinstance(origin, DaskPartition):
        return origin.stamp
    from dask.base import tokenize

    return tokenize(origin)


def load_annotations(origin: Any, table: InputTable, annotator: str | None) -> Any:
    """Return the annotations inside an EDF+ file or next to a WFDB record, or None."""
    if annotator and isinstance(origin, File) and origin.suffix in suffixes.WFDB:
        from tsclf.io.formats.wfdb import load_change_points

        return load_change_points(origin, annotator)
    return table.raw_annotations


def open_table(origin: Any, options: DataConfig) -> InputTable | None:
    """Return None for an empty part of a larger table, such as a partition without rows."""
    table = (_open_file if isinstance(origin, File) else _open_object)(origin, options)
    if table is None:
        return None
    if options.text_sentinels:
        table = mask_text_sentinels(table, options.text_sentinels)
    if options.columns and not table.channels and table.layout is None:
        table = rename_columns(table, options.columns, bool(options.header))
    return add_partition_columns(table, dict(origin.keys)) if isinstance(origin, File) else table


def _open_object(origin: Any, options: DataConfig) -> InputTable | None:
    if isinstance(origin, DaskPartition):
        return open_partition(origin, options)
    if isinstance(origin, pd.Series):
        origin = origin.to_frame(origin.name or "value")
    if is_frame(origin):
        return open_frame(collect_frame(origin), options)
    return open_array(origin, options)


def _open_file(file: File, options: DataConfig) -> InputTable | None:
    suffix = file.suffix
    if file.member is None and ARCHIVE.search(file.location.name):
        list_members(file)  # only a corrupt archive reaches this point, so this raises
    if suffix in suffixes.UNSUPPORTED_ARCHIVES:
        raise InputError(f"{file.name} is an unsupported archive. Unpack it first.")
    if suffix in suffixes.UNSUPPORTED:
        raise InputError(f"{file.name} has an unsupported format. Save it as CSV or Parquet.")
    for format_suffixes, (module, function) in _READERS.items():
        if suffix in format_suffixes:
            return getattr(import_module(f"{__name__}.{module}"), function)(file, options)
    return open_text(file, options)
