"""Whether a cell is a series (packed), a row is a series (wide) or a row is a sample (long)."""

import numpy as np

from tsclf.core.errors import InputError, format_option, format_values
from tsclf.io import names
from tsclf.io.formats.cells import classify_column
from tsclf.io.infer import wide
from tsclf.io.infer.columns import ColumnPool
from tsclf.io.infer.time_detection import detect_counter

_MAX_SENSOR_AXES = 4
_MAX_NUMBERED_CHANNELS = 16
_MAX_NAMED_CHANNELS = 32

type _Decision = tuple[str, str] | None
"""A layout and its evidence."""


def infer_layout(
    columns: ColumnPool, id: str | None, label: str | None, time: str | None
) -> tuple[str, str]:
    """Return the layout and its evidence. `id`, `label` and `time` are the roles known so far."""
    input, options, model = columns.input, columns.options, columns.model
    declared = input.get_declared("layout")
    # An array format packs each row of a matrix into one cell, which is what "wide" asks for.
    if declared and (not options.layout or (options.layout, declared) == ("wide", "packed")):
        return declared, "the file format"
    if options.layout:
        return options.layout, "the option"
    if any(classify_column(columns.head[c][:5]) == "list" for c in list(columns.unassigned)[:2000]):
        return "packed", "cells hold lists of numbers"
    known = model.roles.value_columns or model.channels
    if model.layout == "long" and all(names.find_column(column, columns.head) for column in known):
        return "long", "the model"
    if time or options.window or input.first_table.rate or "kind" in input.path_fields:
        return "long", "a time column, window, rate or sensor is given"
    has_header = input.first_table.has_header
    decision = _infer_from_names(columns, id, label) if has_header else _infer_from_cells(columns)
    may_be_long = model.layout != "wide" and not (id or columns.match_keys())
    if decision and decision[0] == "wide" and may_be_long and _has_sample_rows(columns):
        decision = None
    if decision or model.layout in ("wide", "long"):
        return decision or (model.layout, "the model")
    naming = f" {format_option('columns', 'id,time,x,y,label')} names the columns."
    raise InputError(
        f"It is unclear whether a row of {input.name} is a series or one sample (columns "
        f"{format_values(columns.head)}). Set {format_option('layout')} to wide or long, or cut a "
        f"long recording into series with {format_option('window')}." + naming * (not has_header)
    )


def _infer_from_cells(columns: ColumnPool) -> _Decision:
    first, *rest = columns.unassigned
    if len(rest) < _MAX_SENSOR_AXES:
        is_long = not rest or columns.input.is_directory
        return ("long", "there are too few columns for a series") if is_long else None
    inner = list(dict.fromkeys(rest[:3] + rest[-3:-1]))
    # The first column may hold ids or classes, which can also increase by 1.
    clock_count = sum(_is_clock(columns, c) for c in inner) + _is_clock(columns, first, 1)
    has_keys = any(columns.get_head_content(column) in ("text", "moment") for column in inner)
    if has_keys or 0 < clock_count <= len(inner) / 2:
        return None
    return "wide", "there are many unnamed numeric columns, and none is a clock"


def _infer_from_names(columns: ColumnPool, id: str | None, label: str | None) -> _Decision:
    runs = list(wide.find_runs(columns.unassigned).values())
    if len(numbered := [column for run in runs for column in run]) <= _MAX_NAMED_CHANNELS:
        runs = [run for run in runs if any(columns.get_content(c) != "empty" for c in run)]
    ids = [id] if id else columns.match_keys()
    others = [column for column in columns.list_descriptive() if column not in ids]
    longest = max(map(len, runs), default=0)
    has_time = (
        columns.match_names(*names.TIME)
        or any(columns.get_head_content(column) == "moment" for column in others)
        or (0 < longest <= _MAX_NAMED_CHANNELS and any(_is_clock(columns, c) for c in others[:8]))
    )
    is_long_run = longest > _MAX_NUMBERED_CHANNELS
    if any(map(wide.is_dated, runs)):
        return "wide", "the header holds dates or times"
    if has_time and not is_long_run:
        return "long", "there is a time column"
    if not has_time and runs and (is_long_run or not ids or columns.match_names(*names.KIND)):
        return "wide", "the columns are numbered"
    if any(map(columns.is_unique, ids)):
        is_wide = runs or len(columns.filter_by_content("number")) > 1
        return ("wide", "each id has one row") if is_wide else ("long", "there is one value column")
    if runs and not has_time and names.match_column_names(ids, *names.GROUP):
        people = columns.head[ids[0]]
        labels = map(str, columns.head.get(label or "", ()))
        if len({*zip(people, labels, strict=False)}) > len({*people}):
            return "wide", "the rows of one person differ in their label"
        return ("long", "the ids repeat") if len(numbered) <= _MAX_NUMBERED_CHANNELS else None
    if ids or len(columns.filter_by_content("number")) == 1:
        return "long", "the ids repeat" if ids else "there is one value column"
    is_narrow = len(columns.unassigned) <= _MAX_NAMED_CHANNELS
    if has_time or (is_narrow and not columns.input.is_directory):
        return None
    return ("long", "each file has a few named columns") if is_narrow else ("wide", "many columns")


def _is_clock(columns: ColumnPool, column: str, excluded_step: int | None = None) -> bool:
    """Return whether the column advances like time. A row number does not count."""
    values = columns.parse_head(column)
    steps = np.diff(values)
    is_excluded = excluded_step and np.median(steps) == excluded_step
    if is_excluded or not steps.all() or (steps == 1).all():
        return False
    return bool(detect_counter(values, np.zeros(len(values), np.int64), None))


def _has_sample_rows(columns: ColumnPool) -> bool:
    """Return whether the values contradict a wide layout, in which time runs along each row."""
    runs = wide.find_runs(columns.unassigned if columns.input.first_table.has_header else ())
    run = max(runs.values(), key=len, default=list(columns.unassigned))
    heads = [columns.parse_head(column, 64) for column in run[1 : _MAX_NAMED_CHANNELS + 1]]
    row_count = min(map(len, heads), default=0)
    if row_count < 16:
        return False
    if len({*heads[-1]}) <= row_count / 4:  # a label
        heads.pop()
    heads = [head[:row_count] for head in heads if np.isfinite(head[:row_count]).all()]
    if len(heads) < 2:
        return False
    values = np.column_stack(heads)
    down, far_down = (np.median(np.abs(values[n:] - values[:-n])) for n in (1, 8))
    is_smooth_down = down < 0.5 * min(far_down, np.median(np.abs(np.diff(values))))
    # Channels have their own offsets, whereas neighbouring samples of a series vary together.
    has_offsets = np.abs(np.diff(values.mean(axis=0))).max() > 10 * values.std(axis=0).max()
    return bool(is_smooth_down or (has_offsets and len(run) <= _MAX_NAMED_CHANNELS))
