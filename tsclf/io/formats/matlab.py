"""MATLAB variables as the columns of one table."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.io import names
from tsclf.io.formats.arrays import GENERIC_NAME
from tsclf.io.formats.axes import build_series_columns, reorder_axes, validate_default_axes
from tsclf.io.formats.base import Chunk, InputTable
from tsclf.io.formats.file import File
from tsclf.io.formats.matlab_loading import Variables, load_variables
from tsclf.io.formats.naming import resolve_column_names
from tsclf.io.formats.recordings import create_channel_error, has_wildcards, match_names
from tsclf.io.formats.typed import create_table, iter_chunks, to_arrow_array

_RATE = r"fs|sr|sf|srate|sfreq|fsample|rate|sampl\w*(rate|freq\w*)(hz)?|(fs|rate)hz"
_MAX_INFERRED_CHANNELS = 16


def open_matlab(file: File, options: DataConfig) -> InputTable:
    rows, metadata = _build_table(file, options)
    return create_table(file.name, rows, partial(_iter_file_chunks, file, options), **metadata)


def _iter_file_chunks(file: File, options: DataConfig, rows: int) -> Iterator[Chunk]:
    return iter_chunks(file.name, [_build_table(file, options)[0]], rows)


def _build_table(file: File, options: DataConfig) -> tuple[pa.Table, dict[str, Any]]:
    variables, unread = load_variables(file)
    variables = {n: v for n, v in variables.items() if not {n, _get_field(n)} & {*options.ignore}}
    rate = _pop_rate(variables, options, file.name)
    keys = _find_keys(variables, options)
    arrays = {n: v for n, v in variables.items() if v.ndim and n not in keys.values()}
    if not arrays:
        raise InputError(
            f"{file.name} has no samples, only {format_values([*variables, *unread]) or 'none'}. "
            "Save the signals as numeric vectors or matrices, not as tables or other objects."
        )
    if options.layout in ("wide", "packed") and all(_is_vector(a) for a in arrays.values()):
        arrays = {name: array[None] for name, array in arrays.items()}  # one series
    selected = _select_variables(arrays, options, file.name)
    labels = [variables[n] for n in keys.values() if not _find_fields([n], names.TIME[0])]
    counts = {len(vector) for vector in labels if vector.ndim and vector.dtype != object}
    main = max((arrays[n] for n in selected.values()), key=lambda a: a.ndim + (a.dtype == object))
    axes = _infer_axes(main, counts, rate, options, file.name)
    is_long = main.dtype != object and "series" not in axes

    roles = names.match_column_names(
        options.columns, names.ID[0], names.LABEL[0], *names.GROUP, names.TIME[0]
    )
    columns: dict[str, pa.Array] = {}
    for title, name in selected.items():
        array, source = arrays[name], f"{name} in {file.name}"
        if _is_vector(array):
            columns[title] = to_arrow_array(array)
            continue
        array_axes = _infer_axes(array, counts, rate, options, source)
        if array.dtype != object:  # MATLAB drops trailing axes of length 1
            array = array.squeeze() if array.ndim > len(array_axes) and not options.axes else array
            array = array[(..., *[None] * (len(array_axes) - array.ndim))]
        if not is_long:
            is_generic = names.match_column_names([title], GENERIC_NAME) and not options.channels
            is_named = array.dtype == object or (len(selected) > 1 and not is_generic)
            columns |= build_series_columns(array, array_axes, source, title if is_named else "")
            continue
        [matrix] = reorder_axes(array, array_axes, source)
        titles = [f"{title}_{index + 1}" for index in range(len(matrix))]
        if options.columns:
            titles = resolve_column_names(options.columns, len(titles), source)
        included = {*titles} & {*options.channels} or {*titles}
        pairs = zip(titles, matrix, strict=True)
        columns |= {t: pa.array(cells) for t, cells in pairs if t in included or t in roles}
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1 or (counts and not is_long and not lengths & counts):
        shapes = format_values(
            f"{name} {array.shape}" for name, array in variables.items() if array.ndim
        )
        raise InputError(
            f"{file.name} has variables of different lengths: {shapes}. Select some with "
            f"{format_option('channels')}, where * is a wildcard, or set {format_option('axes')}."
        )
    [row_count] = lengths
    channels = tuple(c for c in columns if c not in roles and not c.startswith("_unnamed"))
    used = {*selected.values()}
    for title, name in keys.items():
        if variables[name].shape in ((), (row_count,)) and variables[name].dtype != object:
            columns[title] = to_arrow_array(np.broadcast_to(variables[name], row_count).tolist())
            used.add(name)
    return pa.table(columns), {
        "rate": rate,
        "layout": "long" if is_long else "packed",
        "axes": tuple(axes) if counts and axes[1:] and "series" in axes[1:] else (),
        "channels": channels if options.channels else (),
        "unread": (*unread, *(name for name in variables if name not in used)),
    }


def _is_vector(array: NDArray[Any]) -> bool:
    return array.ndim == 1 and array.dtype != object


def _get_field(name: str) -> str:
    return name.rpartition(".")[2]


def _find_fields(variables: Sequence[str] | Variables, *patterns: str) -> list[str]:
    return [name for name in variables if names.match_column_names([_get_field(name)], *patterns)]


def _pop_rate(variables: Variables, options: DataConfig, name: str) -> float | None:
    """Remove and return the sampling rate, which a struct array repeats for each trial."""
    has_cells = any(value.dtype == object for value in variables.values())
    for key in _find_fields(variables, _RATE):
        value = variables[key]
        if value.dtype.kind in "fiu" and value.ndim <= has_cells and key not in options.channels:
            if len(rates := np.unique(value)) > 1:
                raise InputError(
                    f"The series of {name} have different rates in {key}: {format_values(rates)}. "
                    "Save the series of each rate in a separate file."
                )
            if rates[0] > 0:
                return float(variables.pop(key).flat[0])
    return None


def _find_keys(variables: Variables, options: DataConfig) -> dict[str, str]:
    """Map column names to the variables that hold ids, labels, groups, times or side columns."""
    vectors = {name: value for name, value in variables.items() if value.ndim < 2}
    aliases = {_get_field(name): name for name in vectors} | {name: name for name in vectors}
    given = (options.id, options.time, options.label, options.group, *options.side)
    keys = {
        key: aliases[key] for name in given if name and (key := names.find_column(name, aliases))
    }
    # Without a matrix or a cell array, a vector y is a signal and not the labels.
    has_series = any(value.ndim > 1 or value.dtype == object for value in variables.values())
    for name in _find_fields(vectors, names.ID[0], *names.GROUP, *names.LABEL, names.TIME[0]):
        is_signal = _get_field(name).lower() == "y" and vectors[name].ndim and not has_series
        if not is_signal and name not in keys.values():
            keys[name if _get_field(name) in keys else _get_field(name)] = name
    return {key: name for key, name in keys.items() if not {key, name} & {*options.channels}}


def _select_variables(arrays: Variables, options: DataConfig, source_name: str) -> dict[str, str]:
    """Map column names to variables. A pattern with one match is itself the column name."""
    selected: dict[str, str] = {}
    fields = {_get_field(name): name for name in arrays} | {name: name for name in arrays}
    for channel in options.channels:
        # A model stores the columns of a matrix, such as data_1, instead of the variable.
        stem = re.sub(r"(_| channel_)\d+$", "", channel)
        variables = [arrays[fields[name]] for name in match_names(stem, fields)]
        is_column = any(array.ndim > 1 or array.dtype == object for array in variables)
        pattern = stem if is_column and channel not in fields else channel
        matches = [fields[pattern]] if pattern in fields else match_names(pattern, arrays)
        if not matches and len(arrays) == 1 and not has_wildcards(pattern):
            break  # the channel may name a column of the only matrix
        if not matches:
            raise create_channel_error(channel, arrays, source_name)
        is_renamed = len(matches) == 1 and (pattern in fields or has_wildcards(pattern))
        selected |= {pattern: matches[0]} if is_renamed else {name: name for name in matches}
    return selected or {name: name for name in arrays}


def _infer_axes(
    array: NDArray[Any], counts: set[int], rate: float | None, options: DataConfig, name: str
) -> Sequence[str]:
    """Return the axis order of the squeezed array. `counts` has the lengths of label vectors."""
    is_packed = options.layout in ("wide", "packed")
    if array.dtype == object:
        largest = max(array, key=np.size)
        if not options.axes:
            validate_default_axes((len(array), *largest.shape), name, is_strict=True)
        return options.axes if largest.ndim > 1 else ()
    if array.ndim == 1:
        return ("time",)
    if options.axes:
        return options.axes
    shape = array.shape if array.ndim == 2 else array.squeeze().shape
    labelled = [axis for axis, size in enumerate(shape) if size in counts]
    smaller, larger = min(shape), max(shape)
    is_narrow = smaller <= _MAX_INFERRED_CHANNELS
    if len(shape) == 3 and len(labelled) < 2:
        axes = ["channel", "time"]
        axes.insert(labelled[0] if labelled else 0, "series")
        validate_default_axes(shape, name, axes, is_strict=axes[0] != "series")
        return axes
    if len(shape) == 2 and is_packed:
        return ("time", "series") if labelled == [1] else ("series", "time")
    if len(shape) == 2 and smaller < larger:
        is_long = options.layout or options.window or options.columns
        if not is_long and (smaller in counts or (labelled and not is_narrow)):
            return ("time", "series") if labelled == [1] else ("series", "time")
        if is_long or (is_narrow and (labelled or rate or larger > 4 * smaller)):
            return ("time", "channel") if shape[0] == larger else ("channel", "time")
    examples = ("series,time", "time,channel") if len(shape) == 2 else ("channel,time,series",)
    raise InputError(
        f"The axes of the array of shape {shape} in {name} are ambiguous. Set their order, as in "
        f"{' or '.join(format_option('axes', example) for example in examples)}."
    )
