"""Inference of the channels among the columns that have no other role."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals.arrays import make_channel_names
from tsclf.core.signals.limits import MAX_LENGTH, validate_channel_count
from tsclf.io import names
from tsclf.io.formats import File
from tsclf.io.formats.cells import classify_column, combine_chunks
from tsclf.io.infer import wide
from tsclf.io.infer.columns import ColumnPool
from tsclf.io.infer.fields import Field, Form, select_prefixed
from tsclf.io.infer.keys import encode_recordings
from tsclf.io.infer.roles import Roles
from tsclf.io.infer.time_detection import detect_counter, is_increasing

_MAX_PREAMBLE_ROWS = 32
SAMPLE_FORMS: dict[str, Form] = {"long": "number", "wide": "row", "packed": "list"}


class ChannelSelection(NamedTuple):
    columns: wide.Runs
    """By channel name, or with kinds by the part of the name that follows the kind."""
    counters: list[str]
    """Excluded columns that only count rows or time."""


def infer_channels(columns: ColumnPool, roles: Roles) -> ChannelSelection:
    """This also sets `roles.time` if an excluded counter can be the time."""
    input, model, is_wide = columns.input, columns.model, roles.layout == "wide"
    has_kinds, has_header = roles.kind or "kind" in input.path_fields, input.first_table.has_header
    known = wide.match_model_columns(columns.unassigned, model) if is_wide else None
    runs = known or _find_candidates(columns, roles)
    if not any(runs.values()):
        raise InputError(
            f"{input.name} has no samples for the {roles.layout} layout among its columns "
            f"{format_values(columns.head)}. Check {format_option('layout')} and "
            f"{format_option('separator')}, or name them with {format_option('channels')}."
        )
    selected = [] if has_kinds else names.expand_wildcards(columns.options.channels, runs)
    expected = model.roles.value_columns if has_kinds else model.channels
    is_explicit = (
        selected
        or input.first_table.channels
        or (expected and all(names.find_column(name, runs) for name in expected))
        or (not has_header and len(expected) == len(runs))  # matched by position
    )
    columns.evidence["channels"] = "they are named" if is_explicit else "they have no other role"
    counters = [] if is_explicit or len(runs) < 2 else _find_counters(columns, roles, runs)
    for name in counters:
        columns.take(*runs.pop(name))
    if roles.layout == "long" and not roles.time and "time" not in columns.explicit_roles:
        _take_counter_as_time(columns, roles, counters)

    owner = input.name + (f" (id {columns.head[roles.id][0]} and the rest)" if roles.id else "")
    if not has_header and not names.match_column_names(selected, names.UNNAMED_CHANNEL):
        runs, selected = choose_channels(runs, selected, [], owner), []
    if not has_header:
        runs = dict(zip(make_channel_names(len(runs)), runs.values(), strict=True))
    runs = choose_channels(runs, selected, expected, owner)
    for name, run in runs.items():
        if len(run) > MAX_LENGTH:
            raise InputError(f"{input.name} has rows of more than {MAX_LENGTH:,} samples.")
        if is_wide and has_header and expected and not (known or selected):
            wide.validate_same_run(run, name, model, input.name)
        columns.take(*run)
    return ChannelSelection(runs, counters)


def choose_channels(
    available: dict[str, Any], selected: Sequence[str], expected: Sequence[str], owner: str
) -> dict[str, Any]:
    """Keep the channels `selected` by the option, and of those the ones `expected` by a model."""
    for subset, by_position in ((selected, False), (expected, bool(selected))):
        if subset:
            matches = names.match_channels(subset, list(available), owner, by_position)
            available = {name: available[match] for name, match in matches.items()}
    validate_channel_count(len(available), owner)
    return available


def _find_candidates(columns: ColumnPool, roles: Roles) -> wide.Runs:
    unassigned = columns.unassigned
    if roles.layout == "packed":
        return {column: [column] for column in columns.filter_by_content("list")}
    if roles.layout == "wide" and not columns.input.first_table.has_header:
        return {"value": list(unassigned)}
    keys = {*columns.match_keys()}
    if roles.layout == "wide":
        numeric = (c for c in unassigned if columns.get_head_content(c) in ("number", "empty"))
        return wide.group_sample_columns(unassigned, (c for c in numeric if c not in keys))
    # A second id, group or label would leak the target.
    keys.update(columns.match_keys(*names.GROUP, names.LABEL[0], "target"))
    if isinstance(file := columns.input.members[0].origin, File):
        keys |= dict(file.keys).keys()
    if roles.label and len(label := names.normalize_name(roles.label)) > 3:
        keys.update(
            filter(columns.is_discrete, names.match_column_names(unassigned, f".*{label}.*"))
        )
    selected = names.expand_wildcards(columns.options.channels, columns.head)
    named = {names.find_column(name, columns.head) for name in selected} | columns.reserved_channels
    keys.update(column for column in unassigned if _is_preamble(columns, column))
    return {
        c: [c]
        for c in (columns.head if selected else unassigned)
        if c in named or (c in unassigned and c not in keys and columns.get_content(c) == "number")
    }


def _is_preamble(columns: ColumnPool, column: str) -> bool:
    """Return whether only the first rows of each file have values, as instrument settings do."""
    cells = columns.input.first_table.head.get(column, [])
    count = min(_MAX_PREAMBLE_ROWS, len(cells) // 2)
    if len(cells) < 16 or [*map(classify_column, (cells, cells[count:]))] != ["number", "empty"]:
        return False
    tables = columns.input.iter_rows({"any:cells": Field((column,), "id")})
    filled = sum(len(rows) - rows[0].null_count for rows in tables)
    return filled <= count / 2 * len(columns.input.members)


def _find_counters(columns: ColumnPool, roles: Roles, runs: wide.Runs) -> list[str]:
    """Return the channels that count rows or time throughout. One channel always remains."""
    keys, form = roles.get_recording_fields(columns), SAMPLE_FORMS[roles.layout]

    def make_fields(channels: Iterable[str]) -> dict[str, Field]:
        return keys | {f"samples:{name}": Field(tuple(runs[name]), form) for name in channels}

    preview = columns.input.read_preview(make_fields(runs))
    verdicts = _detect_counters(preview)
    counters = [name for name in runs if verdicts[name]]
    if counters and len(preview) == columns.input.preview_row_count:
        for rows in columns.input.iter_rows(make_fields(counters)):
            later = _detect_counters(rows)
            counters = [name for name in counters if later[name] is not False]
    if form == "list":
        counters = list(dict.fromkeys(counters + names.match_column_names(runs, names.TIME[0])))
    calendar = names.match_column_names(runs, names.CALENDAR) if form == "number" else []
    counters += [name for name in calendar if verdicts[name] is None and columns.is_discrete(name)]
    if len(counters) == len(runs):
        named = names.match_column_names(runs, *names.CLOCK, *names.TIME)
        counters.remove([*counters, *(name for name in counters if name not in named)][-1])
    return counters


def _detect_counters(rows: pa.Table) -> dict[str, bool | None]:
    recordings, verdicts = encode_recordings(rows), {}
    times = rows["time"].to_numpy() if "time" in rows.column_names else None
    for name, samples in select_prefixed(rows, "samples").items():
        if not pa.types.is_floating(samples.type):  # a series in each row
            recordings = pc.list_parent_indices(combine_chunks(samples)).to_numpy()
            samples = pc.list_flatten(samples)
        is_named = bool(names.match_column_names([name], *names.CLOCK))
        verdicts[name] = detect_counter(samples.to_numpy(), recordings, times, is_named)
    return verdicts


def _take_counter_as_time(columns: ColumnPool, roles: Roles, counters: list[str]) -> None:
    """Move the first strictly increasing column from `counters` to `roles.time`."""
    for column in counters:
        fields = roles.get_recording_fields(columns) | {"time": Field((column,), "number")}
        rows = columns.input.read_preview(fields)
        if is_increasing(rows["time"].to_numpy(), encode_recordings(rows)):
            roles.time = columns.infer_time_field((column,))
            columns.evidence["time"] = "it increases in even steps"
            counters.remove(column)
            return
