"""Inference for wide tables: the sample columns, their order, and the end that holds the label."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals import Floats, Schema
from tsclf.core.task_registry import has_numeric_labels
from tsclf.io import names
from tsclf.io.formats.cells import classify_cell, parse_number
from tsclf.io.infer.columns import ColumnPool, is_integral
from tsclf.io.infer.datetimes import parse_all_formats
from tsclf.io.infer.fields import Field
from tsclf.io.infer.time_detection import has_reset

Runs = dict[str, list[str]]

_NUMBER = r"\d+(?:[.,]\d+)?(?:e[+-]\d+)?"
_NUMBERED = re.compile(rf"(.*?)[ _.:]*(?:(?<=\w)-)?((?<!\w)-?{_NUMBER}|{_NUMBER})(\D*)")
_PERIOD = re.compile(  # 2020Q1, 2020-W05, 2020/04, 04/2020
    r"((?:19|20)\d\d)(?:\W?[A-Za-z]|/)(\d\d?)|(?:Q|(?=\d+[/-]))(\d\d?)[ /-]((?:19|20)\d\d)"
)
_UNITS = "am|pm|ms|s|sec|min|h|d"
_GENERIC_STEM = r".?|att|col(umn)?|feat(ure)?|sample|signal|step|time|val(ue)?|var"


def _parse_position(column: str) -> tuple[str, float | str] | None:
    """Return the stem of a column name, and its position in time as a number or as date text."""
    if not column.isidentifier():
        stem = re.match(r"[^\W\d]*[ _]*", column)[0]  # type: ignore[index]
        for prefix in ("", stem):
            rest = column.removeprefix(prefix)
            if classify_cell(rest) == "moment" or _PERIOD.fullmatch(rest):
                return prefix.strip(" _").casefold(), rest
    if (match := _NUMBERED.fullmatch(column)) and match[1] != "Unnamed":
        return (match[1] + match[3]).strip(" _.").casefold(), parse_number(match[2])
    return None


def find_runs(columns: Collection[str]) -> Runs:
    """Return the sorted runs of columns such as x_0, x_1, x_2 or dates, by stem."""
    by_stem: dict[str, dict[str, Any]] = defaultdict(dict)
    for column in columns:
        if position := _parse_position(column):
            by_stem[position[0]][column] = position[1]
    if len(units := [stem for stem in by_stem if re.fullmatch(_UNITS, stem)]) > 1:
        # Times such as 11 AM, 12 PM or 30s, 1min are one axis, in the order of the table.
        timed = {column for stem in units for column in by_stem[stem] if column[0].isdigit()}
        if len(timed) == sum(len(by_stem[stem]) for stem in units):
            by_stem = {stem: run for stem, run in by_stem.items() if stem not in units}
            by_stem[""] = {c: position for position, c in enumerate(columns) if c in timed}
    runs = {stem: run for stem, run in by_stem.items() if len(run) > 1}
    is_repeated = any(len({*run.values()}) < len(run) for run in runs.values())
    if is_repeated or 2 * sum(map(len, runs.values())) < len(columns) - 6:
        return {}
    return {stem: _sort_run(run) for stem, run in runs.items()}


def is_dated(run: list[str]) -> bool:
    return isinstance((_parse_position(run[0]) or "  ")[1], str)


def _sort_run(run: dict[str, Any]) -> list[str]:
    """Sort by time, unless the columns are in order apart from a clock reset."""
    columns, positions = list(run), list(run.values())
    if not any(isinstance(position, str) for position in positions):
        axes = [np.array(positions)]
    elif all(periods := [_PERIOD.fullmatch(str(position)) for position in positions]):
        axes = [np.array([100 * int(m[1] or m[4]) + int(m[2] or m[3]) for m in periods if m])]
    else:
        axes = list(parse_all_formats(pd.Series(positions, dtype="str")).values())
    if not axes or any((np.diff(axis) > 0).all() or has_reset(axis) for axis in axes):
        return columns
    falling = [axis for axis in axes if (np.diff(axis) < 0).all()]
    orders = {tuple(np.argsort(axis)) for axis in falling or axes}
    if len(orders) > 1:
        raise InputError(
            f"The order of the columns {format_values(columns, 3)} is unclear. Put them in the "
            "order of time, or write their dates as 2024-01-31."
        )
    return [columns[position] for position in orders.pop()]


def group_sample_columns(columns: Collection[str], numeric: Iterable[str]) -> Runs:
    """Return each channel's columns: the runs, or if there are none, the `numeric` columns."""
    runs = find_runs(columns) or {"": list(numeric)}
    longest = max(map(len, runs.values()))
    runs = {stem: run for stem, run in runs.items() if len(run) > 3 or len(run) == longest}
    return dict(zip(["value"], runs.values(), strict=True)) if len(runs) == 1 else runs


def match_model_columns(columns: Collection[str], model: Schema) -> Runs | None:
    """Return the model's columns in its order, if all exist and no run extends past them."""
    known = model.roles.wide_columns
    aliases = {names.normalize_name(column): column for column in columns} | {c: c for c in columns}
    matched = {
        channel: [aliases.get(c) or aliases.get(names.normalize_name(c), "") for c in run]
        for channel, run in known.items()
    }
    taken = {column for run in matched.values() for column in run}
    stems = {get_run_stem(run) for run in known.values()}
    others = filter(None, (_parse_position(column) for column in columns if column not in taken))
    return matched if known and "" not in taken and not any(s in stems for s, _ in others) else None


def get_run_stem(run: Sequence[str]) -> str | None:
    first, last = _parse_position(run[0]), _parse_position(run[-1])
    return first[0] if first and last and first[0] == last[0] else None


def validate_same_run(run: Sequence[str], channel: str, model: Schema, owner: str) -> None:
    """Columns other than the model's must be a longer or later segment of its channel."""
    stem, expected = get_run_stem(run), model.roles.wide_columns.get(channel)
    if expected:
        indices = np.flatnonzero(np.isin(expected, run))
        has_holes = len(indices) > 0 and np.ptp(indices) >= len(indices)
        stems = {stem, get_run_stem(expected)}
        is_same = not has_holes and ("" in stems or (len(stems) == 1 and None not in stems))
    else:
        is_generic = re.fullmatch(_GENERIC_STEM, stem or "")
        is_unnamed = is_generic or names.match_column_names([channel], names.UNNAMED_CHANNEL)
        is_same = bool(
            is_unnamed or names.normalize_name(stem or "") in names.normalize_name(channel)
        )
    if not is_same:
        missing = np.array(expected or [channel])
        raise InputError(
            f"{owner} lacks {format_values(missing[~np.isin(missing, run)], 3)}, which the model "
            f"was trained on. It has {format_values(run, 3)}. Give its columns the model's names."
        )


def infer_label_end(columns: ColumnPool, need_labels: bool) -> str | None:
    """Return 'first', 'last' or None, and raise if a sample could be mistaken for the label."""
    ends, model = columns.get_outer_columns(), columns.model
    order = list(columns.unassigned)
    order = order[order.index(ends["first"]) : order.index(ends["last"]) + 1]
    if len(order) < 3:
        return None
    if texts := [end for end, column in ends.items() if columns.get_content(column) == "text"]:
        return texts[-1]
    if len(order) == model.length:
        return None
    is_expected = need_labels or len(order) - 1 == model.length
    if is_expected and has_numeric_labels(model.task) and model.roles.label in ends:
        return model.roles.label

    inner = order[1 : -1 : max(len(order) // 16, 1)]
    neighbours = {"first": order[1], "last": order[-2]}
    first = columns.input.read_preview(
        {c: Field((c,), "number") for c in {*ends.values(), *inner, *neighbours.values()}}
    )
    values = {column: first[column].to_numpy() for column in first.column_names}
    integral = [
        e for e, c in ends.items() if is_integral(values[c]) and np.isnan(values[c]).mean() < 0.2
    ]
    if is_expected and model.roles.label in integral:
        return model.roles.label
    counts = {end: _count_classes(columns, ends[end], values[ends[end]]) for end in integral}
    integral = [end for end in integral if counts[end]]
    varied = [end for end in integral if counts[end] > 1]
    if all(is_integral(values[column]) for column in inner):
        # With integer samples, a small count of distinct values is the only sign of a label.
        likely = [e for e in varied if 3 * counts[e] <= _count_distinct(values[neighbours[e]])]
        if not is_expected and not likely:
            return None
        if is_expected and len(likely) == 1:
            return likely[0]
    elif len(varied) == 1:
        return varied[0]
    elif not varied and not (is_expected and integral):
        return None
    elif len(integral) == 1:
        return integral[0]
    raise InputError(
        f"It is unclear which end of the rows of {columns.input.name} holds a label, if any. "
        f"Set {format_option('label')} to 'first', 'last' or 'none'."
    )


def _count_classes(columns: ColumnPool, column: str, first: Floats) -> int:
    """Return 0 unless it holds classes. The head of a file sorted by class has only one."""
    if _count_distinct(first) > 1:
        return _count_distinct(first)
    for rows in columns.input.iter_rows({"end": Field((column,), "number")}, last_first=True):
        if _count_distinct(values := np.append(first, rows["end"].to_numpy())) > 1:
            return 2 * is_integral(values)
    return 1


def _count_distinct(values: Floats) -> int:
    return len(np.unique(values[~np.isnan(values)]))
