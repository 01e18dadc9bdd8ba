"""NumPy arrays in memory and in `.npy` and `.npz` files."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from math import prod
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals.arrays import make_channel_names, to_floats
from tsclf.io import names
from tsclf.io.formats.axes import build_series_columns, reorder_axes, resolve_axes
from tsclf.io.formats.base import HEAD_CELLS, Chunk, InputTable
from tsclf.io.formats.file import File
from tsclf.io.formats.typed import create_memory_table, create_table, iter_chunks

GENERIC_NAME = "x|data|signals?|samples|series|values?|arr0"
"""Array names that do not become channel names."""


def open_array(array: Any, options: DataConfig) -> InputTable:
    """Open anything that an estimator takes as `X`, or a single series."""
    name = "The array"
    if not (is_list_like(array) and hasattr(array, "__getitem__")):
        raise InputError(f"Cannot read a {type(array).__name__}. Give a path, a frame or an array.")
    if not len(array) or (isinstance(array, np.ndarray) and not array.size):
        raise InputError(f"{name} is empty.")
    if options.axes and "series" not in options.axes:
        columns = _build_recording_columns(to_floats(array), options.axes, options)
        return create_memory_table(name, pa.table(columns), **_describe_recording(options))
    is_ragged = isinstance(array, list | tuple) or getattr(array, "ndim", 1) == 1
    if not (is_ragged and is_list_like(array[0]) and options.axes[:1] in ((), ("series",))):
        array = to_floats(array)
    return create_memory_table(name, pa.table(build_series_columns(array, options.axes, name)))


def _build_recording_columns(
    array: NDArray[Any], axes: Sequence[str], options: DataConfig
) -> dict[str, pa.Array]:
    [channels] = reorder_axes(array, axes, "The array")
    count = len(channels)
    titles = map(str, range(count)) if options.columns else make_channel_names(count)
    return dict(zip(titles, map(pa.array, channels), strict=True))


def _describe_recording(options: DataConfig) -> dict[str, Any]:
    return {"has_header": False} if options.columns else {"layout": "long"}


def open_numpy(file: File, options: DataConfig) -> InputTable:
    with closing(_iter_tables(file, options, None)) as tables:
        head = next(tables)
    with file.open() as stream:
        arrays, unread = _open_arrays(stream, file, options)
    is_recording = any(array.axes and "series" not in array.axes for array in arrays.values())
    metadata = _describe_recording(options) if is_recording else {}
    if not is_recording and options.channels and {*options.channels} <= arrays.keys():
        metadata["channels"] = tuple(f.name for f in head.schema if pa.types.is_large_list(f.type))
    chunks = partial(_iter_file_chunks, file, options)
    return create_table(file.name, head, chunks, unread=unread, **metadata)


def _iter_file_chunks(file: File, options: DataConfig, rows: int) -> Iterator[Chunk]:
    return iter_chunks(file.name, _iter_tables(file, options, rows), rows)


def _iter_tables(file: File, options: DataConfig, rows: int | None) -> Generator[pa.Table]:
    """Yield all arrays as columns, `rows` at a time. None selects the size of a head."""
    with file.open() as stream:
        arrays, _ = _open_arrays(stream, file, options)
        row_count = next(iter(arrays.values())).row_count
        cell_count = sum(prod(array.shape) for array in arrays.values())
        rows = rows or max(HEAD_CELLS * row_count // cell_count, 60)
        generic = names.match_column_names(arrays, GENERIC_NAME)
        is_one_of_several = len(options.channels) > 1 and {*generic} <= {*options.channels}
        for start in range(0, row_count, rows):
            columns: dict[str, pa.Array] = {}
            for name, array in arrays.items():
                block = array.read_rows(start, min(start + rows, row_count))
                prefix = "" if [name] == generic and not is_one_of_several else name
                if not array.axes:
                    cells = block.astype(str) if block.dtype.kind == "S" else block
                    title = "label" if name == "arr_1" else prefix or "value"
                    columns[title] = pa.array(cells.ravel())
                elif "series" in array.axes:
                    columns |= build_series_columns(block, array.axes, array.name, prefix)
                else:
                    recording = _build_recording_columns(block, array.axes, options)
                    columns |= {f"{prefix} {title}".strip(): c for title, c in recording.items()}
            yield pa.table(columns)


def _is_selected(name: str, options: DataConfig) -> bool:
    """Whether `channels` has the array's name, or the name of one of its columns."""
    is_generic = names.match_column_names([name], GENERIC_NAME)
    if is_generic and names.match_column_names(options.channels, names.UNNAMED_CHANNEL):
        return True
    return any(name in (c, c.rpartition(" channel_")[0]) for c in options.channels)


def _open_arrays(
    stream: IO[bytes], file: File, options: DataConfig
) -> tuple[dict[str, _ArrayReader], tuple[str, ...]]:
    """Return the arrays that form the table, and the names of the others, which are not loaded."""
    if file.suffix == ".npy":
        stored = {"X": _ArrayReader(stream, file.name)}
    else:
        archive = ZipFile(stream)
        stored = {
            name.removesuffix(".npy"): _ArrayReader(archive.open(name), f"{name} in {file.name}")
            for name in archive.namelist()
        }
    selected = [name for name in stored if _is_selected(name, options)]
    keys = names.match_column_names(stored, *names.LABEL, *names.GROUP, names.ID[0], "arr1")
    required = keys + (selected or names.match_column_names(stored, GENERIC_NAME))
    arrays = {
        name: array
        for name, array in stored.items()
        if name not in options.ignore
        and array.shape
        and (name in required or (array.is_supported and not (selected and array.is_matrix)))
    }
    is_recording = options.columns and file.suffix == ".npy"
    # Without any array of samples, report why the stored arrays are unsupported.
    for array in (arrays if selected or arrays.keys() - {*keys} else stored).values():
        array.resolve_axes(options.axes or (("time", "channel") if is_recording else ()))
    if not arrays or 0 in (main := max(arrays.values(), key=lambda a: len(a.shape))).shape:
        raise InputError(f"{file.name} has no rows.")
    others = [name for name, array in arrays.items() if array.row_count != main.row_count]
    has_other_matrix = any(arrays[name].is_matrix for name in others)
    if has_other_matrix or names.match_column_names(others, *names.LABEL):
        shapes = format_values(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(
            f"{file.name} has arrays of different lengths: {shapes}. Set {format_option('axes')} "
            f"if the series are not first, or select arrays with {format_option('channels')}."
        )
    arrays = {name: array for name, array in arrays.items() if name not in others}
    return arrays, tuple(name for name in stored if name not in (*arrays, *options.ignore))


class _ArrayReader:
    """Reads a `.npy` stream in consecutive blocks of rows."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        try:
            is_version_1 = npy.read_magic(stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
            self.shape, self.is_fortran_order, self.dtype = read_header(stream)
        except ValueError:
            raise InputError(f"{name} is not a NumPy array. Save it with numpy.save.") from None
        self.stream, self.name = stream, name
        self.is_supported = self.dtype.kind not in "OVc" and len(self.shape) <= 3
        self.is_matrix = self.shape[1:] not in ((), (1,))
        self.axes: Sequence[str] = ()  # stays empty for a vector, which is one column
        self.row_axis = 0
        self.loaded: NDArray[Any] | None = None

    @property
    def row_count(self) -> int:
        return self.shape[self.row_axis]

    def resolve_axes(self, axes: Sequence[str]) -> None:
        if not self.is_supported:
            raise InputError(
                f"{self.name} has the dtype {self.dtype} and the shape {self.shape}, but must have "
                "at most 3 axes, and no objects or complex numbers. Pad series of unequal length "
                "with NaN, and save text with astype(str)."
            )
        if self.is_matrix:
            self.axes = resolve_axes(self.shape, axes, self.name)
            self.row_axis = self.axes.index("series" if "series" in self.axes else "time")

    def read_rows(self, start: int, stop: int) -> NDArray[Any]:
        if not (self.is_fortran_order or self.row_axis):
            return self._read((stop - start, *self.shape[1:]))
        if self.loaded is None:  # rows are not contiguous, so they cannot be streamed
            self.loaded = self._read(self.shape)
        return self.loaded[(*[slice(None)] * self.row_axis, slice(start, stop))]

    def _read(self, shape: tuple[int, ...]) -> NDArray[Any]:
        data = self.stream.read(size := prod(shape) * self.dtype.itemsize)
        if len(data) < size:
            raise InputError(f"{self.name} is truncated. Save it again.")
        array = np.frombuffer(data, self.dtype).astype(self.dtype.newbyteorder("="))
        return array.reshape(shape, order="F" if self.is_fortran_order else "C")
