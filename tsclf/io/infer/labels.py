"""Opening label files, and inferring their label, key and time columns."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.files import ResolvedPath
from tsclf.core.signals import Schema
from tsclf.core.task_registry import has_label_sets, has_numeric_labels
from tsclf.io import names
from tsclf.io.formats import File, compute_stamp, find_inputs, load_annotations
from tsclf.io.formats.cells import parse_number
from tsclf.io.formats.typed import create_memory_table
from tsclf.io.infer.columns import ColumnPool
from tsclf.io.infer.fields import Field, Form
from tsclf.io.infer.inputs import Input, InputSource
from tsclf.io.infer.keys import DROPPED_LABEL, encode_categories
from tsclf.io.infer.label_alignment import DataAxis, Extent, align_labels
from tsclf.io.infer.label_file import IntervalStyle, LabelFile
from tsclf.io.infer.label_sets import is_multi_hot
from tsclf.io.infer.paths import match_pattern
from tsclf.io.infer.roles import Roles, make_key_field
from tsclf.io.time_axis import SECONDS_PER_UNIT, infer_epoch_unit

_TIME_WORD = r".*(start|begin|onset|offset|stop|until|duration).*|end.*|.*end|t\d"
_POSITION_WORD = r".*time.*|sec(ond)?s?|ms|minutes?|interval|range|span|epoch|frame"
_KEY_NAMES = (*names.ID, *names.TIME, names.START)
_BOUNDARY_WORDS = ({"start", "stop"}, {"start", "end"}, {"begin", "end"}, {"onset", "offset"})


def make_label_field(
    column: str | None,
    task: str | None,
    options: DataConfig | None = None,
    head: Mapping[str, list[Any]] = {},
) -> Field:
    """Read the label from `column`, or else from the path. `head` has the table's first cells."""
    mapping = tuple(load_label_map(options).items()) if options else ()
    if mapping and has_numeric_labels(task):
        raise InputError(f"{format_option('label_map')} renames classes, and regression has none.")
    form: Form = "number" if has_numeric_labels(task) else "category"
    field = Field((), "set" if has_label_sets(task) else form, mapping=mapping)
    if column and field.form == "set":
        is_vector = is_multi_hot(head.get(column, []))
        return replace(field, columns=(*column.split(","),), is_multi_hot=is_vector)
    return replace(field, columns=(column,)) if column else replace(field, constant="label")


def load_label_map(options: DataConfig) -> dict[str, str]:
    """Return the option `label_map` as a dict, normalized as labels are."""
    mapping: Any = options.label_map or {}
    pairs = list(mapping.items()) if isinstance(mapping, dict) else []
    if isinstance(mapping, str):
        dialect = DataConfig(header=True, encoding=options.encoding)
        input = Input.open(find_inputs(mapping), dialect)
        if [names.normalize_name(column) for column in input.head] != ["from", "to"]:
            raise InputError(
                f"{input.name} needs the header from,to. It has {format_values(input.head)}."
            )
        rows = pa.concat_tables(input.load({c: Field((c,), "id") for c in input.head}))
        pairs = list(zip(*rows.to_pydict().values(), strict=True))
    old, new = (
        encode_categories(pa.array([pair[side] for pair in pairs], pa.string())).to_pylist()
        for side in (0, 1)
    )
    if len({*old}) < len({*zip(old, new, strict=True)}):
        raise InputError(f"{format_option('label_map', mapping)} maps one label to two values.")
    return {key: value or DROPPED_LABEL for key, value in zip(old, new, strict=True) if key}


def split_label_files(
    origins: list[Any], options: DataConfig, model: Schema
) -> tuple[list[Any], list[File]]:
    """Return the data, and the label files that `label_pattern` or the model's pattern matches."""
    if not (pattern := options.label_pattern or model.labels.pattern):
        return origins, []
    candidates = origins if options.labels is None else _find_label_inputs(options.labels)
    files = [origin for origin in candidates if isinstance(origin, File)]
    matches = list(match_pattern(files, pattern, "label_pattern"))
    urls = {file.url for file in matches}
    data = [origin for origin in origins if not (isinstance(origin, File) and origin.url in urls)]
    if options.label_pattern and options.labels is None and not (data and matches):
        raise InputError(
            f"{format_option('label_pattern', pattern)} matches {len(matches)} of the files "
            f"{format_values((file.relative_path for file in files), 3)}, so it does not separate "
            f"labels from data. Correct it, or give the label files with {format_option('labels')}."
        )
    return (data, matches) if data else (origins, [])


def _find_label_inputs(labels: Any) -> list[Any]:
    are_paths = isinstance(labels, list | tuple) and all(
        isinstance(item, str | os.PathLike) and ResolvedPath.from_location(item).exists()
        for item in labels
    )
    if isinstance(labels, dict | pd.Series | np.ndarray | list | tuple) and not are_paths:
        if isinstance(labels, np.ndarray) and labels.ndim != 1:
            raise InputError(f"labels has the shape {labels.shape}. Give one label for each id.")
        series = pd.Series(labels)
        key = "time" if isinstance(series.index, pd.DatetimeIndex) else "id"
        labels = pd.DataFrame({key: series.index, "label": series.array})
    return find_inputs(labels)


def open_labels(options: DataConfig, ids: Iterable[Any], origins: Sequence[Any] = ()) -> Input:
    """Open `origins`, or else `options.labels`. A first line with one of `ids` is no header."""
    origins = origins or _find_label_inputs(options.labels)
    paths = None
    if options.label_pattern and isinstance(origins[0], File):
        paths = match_pattern(origins, options.label_pattern, "label_pattern", is_required=True)
    dialect = DataConfig(
        encoding=options.encoding,
        columns=options.label_columns,
        skip_bad_rows=options.skip_bad_rows,
    )
    try:
        input = Input.open(origins, dialect, paths=paths)
    except InputError:
        if not dialect.columns:
            raise
        # The option `header` describes the data, so `label_columns` replaces a header by itself.
        input = Input.open(origins, dialect.model_copy(update={"header": True}), paths=paths)
    first = PurePosixPath(next(iter(input.head))).stem
    is_named = dialect.columns or names.match_column_names([first], *_KEY_NAMES)
    is_id = (PurePosixPath(str(id)).name == first for id in ids)
    if input.first_table.has_header and not is_named and any(is_id):
        input = Input.open(origins, dialect.model_copy(update={"header": False}), paths=paths)
    input = _open_annotations(input, None) or input
    return input if len(input.members) == 1 else replace(input, name="The set of label files")


def _open_annotations(input: Input, annotator: str | None) -> Input | None:
    """Return the annotations that the files hold, as tables of onset, duration and label."""
    members = []
    for member in input.members:
        if (table := member.table) and (marks := load_annotations(member.origin, table, annotator)):
            table = create_memory_table(table.name, marks, start_time=table.start_time)
            members.append(InputSource(marks, table, member.path))
    return Input.from_members(members, {}, DataConfig()) if members else None


def infer_annotation_labels(data: Input, options: DataConfig, task: str | None) -> LabelFile | None:
    """Return the labels that the data files hold next to their samples."""
    input = _open_annotations(data, options.annotator)
    options = DataConfig(label_map=options.label_map, label_time_unit="s")
    return infer_labels(input, options, task, None, Roles(), is_windowed=True) if input else None


def infer_labels(
    input: Input,
    options: DataConfig,
    task: str | None,
    data: ColumnPool | None,
    roles: Roles,
    is_windowed: bool,
) -> LabelFile:
    """Infer the roles of a label file's columns. `data` and `roles` are those of the data."""
    columns = ColumnPool(input, DataConfig(day_first=options.day_first), Schema())
    columns.has_numeric_times = not (roles.time and roles.time.form == "datetime")
    columns.take_ignored(options.ignore)
    data_columns = data.head if data else {}
    in_data = {c: name for c in columns.unassigned if (name := names.find_column(c, data_columns))}
    label = columns.take_indicators(options.label) if has_label_sets(task) else None
    label = label or _take(columns, [options.label], *names.LABEL, names.EVENT)
    label = label or columns.take(columns.get_outer_columns().get(options.label or ""))
    times = _take_time_columns(columns, roles) if is_windowed else {}
    ids = [c for c in names.find_id_columns(columns.list_descriptive()) if c not in in_data]
    if times and not (label or {*columns.filter_by_content("text")} - {*ids}):
        label = _take(columns, [], "name")
    keys = {"id": _take(columns, [roles.id, "id", *ids])}
    keys["group"] = _take(columns, [options.group], *(() if options.group else names.GROUP))
    if options.group not in (None, "none") and not (keys["group"] or roles.group):
        columns.take_named(options.group or "", "group")
    index = _take(columns, [], names.SAVED_INDEX)
    shared = {
        f"key:{name}": column
        for column, name in in_data.items()
        if column in (*columns.unassigned, keys["group"])
        and name != roles.label
        and columns.is_discrete(column)
    }
    columns.take(*shared.values())
    if not (keys["id"] or times or shared):
        first = columns.get_outer_columns()["first"]
        is_time = is_windowed and names.match_column_names([first], names.END, names.DURATION)
        has_key = len(columns.unassigned) > (label is None) and not is_time
        keys["id"] = columns.take(first) if has_key else index
    remaining = columns.filter_by_content("number", "text", "list")
    if has_label_sets(task) and not label:
        binary = (c for c in remaining if np.isin(columns.parse_head(c), (0, 1)).all())
        label = columns.take_indicators(",".join(binary))
    label = label or columns.take(remaining[0] if len(remaining) == 1 else None)
    if not label or not (keys["id"] or times or shared):
        raise InputError(
            f"{input.name} needs a column of ids or times and one column of labels, since labels "
            f"are never joined by position. It has {format_values(input.head)}. Add the missing "
            f"column, name the labels with {format_option('label')}, or name every column, as in "
            f"{format_option('label_columns', 'start,end,label' if is_windowed else 'id,label')}."
        )
    if is_windowed and len(times) < 2:
        _validate_no_unused_times(columns, times.get("start"))

    # Further keys count only where the id and the time leave several rows.
    is_keyed_by_time = times and (keys["id"] or not roles.id)
    if shared and not (is_keyed_by_time or (keys["id"] and columns.is_unique(keys["id"]))):
        keys |= shared
    fields = {"label": make_label_field(label, task, options, input.head)}
    for role, key in keys.items():
        if key and role == "id":
            fields[role] = Field((key,), "id", True)
        elif key or (role == "group" and role in input.path_fields):
            fields[role] = make_key_field(key, role)
    if times and ("id" in input.path_fields or not (keys["id"] or keys.keys() & shared.keys())):
        fields["id"] = Field((), "id", constant="id")
    fields |= {r: columns.infer_time_field((c,), r != "duration") for r, c in times.items()}
    stamp = f"{[(compute_stamp(m.origin), m.path) for m in input.members]} {fields}"
    file = LabelFile(stamp, input, fields)
    if times:
        return _infer_interval_style(file, options)
    file.validate_no_conflict(None)
    return file


def _take(columns: ColumnPool, known: Sequence[str | None], *patterns: str) -> str | None:
    """Take the first unassigned column with a `known` name, or else one that matches a pattern."""
    matches = [names.find_column(name, columns.unassigned) for name in known if name]
    return columns.take(next(filter(None, matches + columns.match_names(*patterns)), None))


def _take_time_columns(columns: ColumnPool, roles: Roles) -> dict[str, str]:
    """Return the columns for `start`, and for `end` or `duration` if there is one."""
    start, end = _take(columns, [], names.START), _take(columns, [], names.END)
    duration = _take(columns, [], names.DURATION) if start or not end else None
    if not (start and (end or duration)):
        time = _take(columns, roles.time.columns if roles.time else (), *names.TIME)
        start = time or start or _take(columns, columns.filter_by_content("moment"))
    if not start:
        columns.unassigned |= dict.fromkeys(filter(None, (end, duration)))
        return {}
    return {"start": start} | ({"end": end} if end else {"duration": duration} if duration else {})


def _validate_no_unused_times(columns: ColumnPool, start: str | None) -> None:
    """Reject a column that may limit a label in time, which would otherwise be ignored."""
    numeric = columns.filter_by_content("number", "moment")
    suspects = names.match_column_names(numeric, _TIME_WORD)
    if start:
        later = (column for column in numeric if _is_before(columns, start, column))
        suspects = suspects or [
            c for c in later if not names.match_column_names([c], names.EPOCH_NUMBER)
        ]
        if len(numeric) == 1 and not names.match_column_names(numeric, names.EPOCH_NUMBER):
            suspects = numeric
        for column in columns.filter_by_content("text"):
            if {str(cell).strip().lower() for cell in columns.head[column]} in _BOUNDARY_WORDS:
                raise InputError(
                    f"The column {column!r} of {columns.input.name} marks starts and ends in "
                    "separate rows. Write one row for each interval, with its start and end."
                )
    elif len(numeric) == 2 and _is_before(columns, *numeric):
        suspects = numeric
    else:
        with_digits = (c for c in columns.unassigned if re.search(r"\d", str(columns.head[c][0])))
        suspects = names.match_column_names(with_digits, _TIME_WORD, _POSITION_WORD)
    if suspects:
        raise InputError(
            f"The column(s) {format_values(suspects)} of {columns.input.name} may hold times, but "
            "have "
            f"no role. Name all its columns with {format_option('label_columns')}, using start and "
            f"end or onset and duration, or set {format_option('ignore', suspects)}."
        )


def _is_before(columns: ColumnPool, start: str, end: str) -> bool:
    return all(a < b for a, b in zip(*map(columns.parse_head, (start, end)), strict=False))


def _infer_interval_style(file: LabelFile, options: DataConfig) -> LabelFile:
    def get_unit(field: Field) -> float | Literal["rows"] | None:
        if field.form == "datetime":
            return 1e-9
        if file.input.first_table.start_time:  # EDF+
            return 1.0
        is_rows = names.match_column_names(field.columns, ".*(sample|row)s?")
        named: Any = "rows" if is_rows else names.parse_unit_suffix(field.columns[0])
        # If only the duration names a unit, the option is meant for the start.
        is_exempt = named and field is duration and not names.parse_unit_suffix(start.columns[0])
        if options.label_time_unit and not is_exempt:
            return SECONDS_PER_UNIT.get(options.label_time_unit, "rows")
        return named

    start, duration = file.fields["start"], file.fields.get("duration")
    end = file.fields.get("end", start)
    style: IntervalStyle = (
        "change" if names.match_column_names(start.columns, names.START) else "point"
    )
    style = "span" if end is not start else "duration" if duration else style
    unit, duration_unit = get_unit(start), get_unit(duration or start)
    if duration and start.form != "datetime":
        first = parse_number(file.input.head[start.columns[0]][0])
        epoch_unit = duration_unit and infer_epoch_unit(first)
        unit, duration_unit = unit or epoch_unit or duration_unit, duration_unit or unit
    scale, is_mixed = 1.0, (end.form == "datetime") != (start.form == "datetime")
    if isinstance(unit, float) and isinstance(duration_unit, float):
        scale = duration_unit / unit
    elif is_mixed or (duration and unit != duration_unit):
        raise InputError(
            f"The time columns of {file.input.name} have different or unknown units. Write them "
            f"in one form, or give the unit of numbers with {format_option('label_time_unit')}."
        )
    return replace(file, style=style, time_unit=unit, duration_scale=scale)


def load_labels_by_id(
    options: DataConfig, ids: Sequence[str], times: NDArray[Any] | None = None
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return the label and group from `options.labels` for each id, or None if it has no label.

    `times` are the centres of windows that start at 0, in seconds.
    """
    input = open_labels(options, ids)
    file = infer_labels(input, options, options.task, None, Roles(), times is not None)
    if times is not None:
        centres = pd.Series(times).groupby(list(ids))
        ends = centres.min() + centres.max()
        extents = [Extent(id, 0, end, np.nan, np.nan) for id, end in ends.items()]
        file = align_labels(file, DataAxis("number", 1.0, extents), options)
    joined = file.join(pa.table({"id": pa.array(ids, pa.large_string())}), times)
    results = {}
    for name in joined.column_names:
        is_valid = joined[name].is_valid()
        if not file.has_sets:
            is_valid = pc.not_equal(joined[name].cast(pa.string()), DROPPED_LABEL).fill_null(False)
        values = file.load().statistics.convert_keys(joined[name].filter(is_valid), name)
        results[name] = np.full(len(ids), None, object) if len(values) < len(ids) else values.copy()
        results[name][is_valid.to_numpy()] = values
    return results["label"], results.get("group")
