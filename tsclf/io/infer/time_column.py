"""Inference of the time column of a long table."""

from dataclasses import replace
from datetime import timedelta

from tsclf.core.errors import InputError, format_option
from tsclf.io import names
from tsclf.io.infer import time_detection
from tsclf.io.infer.columns import ColumnPool
from tsclf.io.infer.fields import Field
from tsclf.io.infer.inputs import Fields
from tsclf.io.infer.keys import encode_recordings


def infer_time(
    columns: ColumnPool, explicit: str | None, keys: Fields, index: list[str]
) -> Field | None:
    """`explicit` is the option's or the model's column, and `keys` identify the recordings."""
    dated = [
        c
        for c in [*columns.unassigned, *index, explicit]
        if c and (columns.get_content(c) == "moment" or isinstance(columns.head[c][0], timedelta))
    ]
    if explicit or "time" in columns.explicit_roles:
        return _make_field(columns, explicit, dated) if explicit else None
    named = [c for c in columns.match_names(*names.TIME) if columns.get_content(c) != "empty"]
    duplicated, unordered = [], []
    for column in dict.fromkeys([*(c for c in named if c in dated), *dated, *named]):
        time = _make_field(columns, column, dated)
        is_named = bool(names.match_column_names([column], names.TIME[0]))
        is_likely = is_named or time.form == "datetime"
        is_required = bool(names.match_column_names([column], names.TIME[0], "date"))
        rows = columns.input.read_preview({**keys, "time": replace(time, is_required=is_required)})
        if rows["time"].is_null(nan_is_null=True).to_numpy().any():
            continue
        times, recordings = rows["time"].to_numpy(), encode_recordings(rows)
        columns.evidence["time"] = "its name" if column in named else "it holds dates"
        if time_detection.is_ordered(times, recordings, falls_per_recording=is_likely):
            return time
        if time_detection.compute_duplicate_fraction(times, recordings) > 0.1:
            # Reading then reports the id that has a time twice.
            if is_likely and (column in named or len({*times[:1000]}) > len({*recordings[:1000]})):
                duplicated.append(time)
        elif (
            time.form == "datetime"
            or time_detection.is_on_grid(times)
            or (is_likely and time_detection.is_interleaved(recordings))
        ):
            return time
        else:
            unordered.append(column)
    if unordered and not duplicated:
        raise InputError(
            f"The column {unordered[0]!r} of {columns.input.name} is named like a time, but it is "
            f"neither in order nor evenly spaced. Sort by it with "
            f"{format_option('time', unordered[0])}, or keep the row order and read it as a "
            f"channel with {format_option('time', 'none')}."
        )
    return next(iter(duplicated), None)


def _make_field(columns: ColumnPool, column: str, dated: list[str]) -> Field:
    """Combine a column of dates and a column of times of day into one time."""
    first = {c: str(columns.head[c][0]).strip() for c in dated}
    hours = [c for c in dated if ":" in first[c][:3]]
    days = [c for c in dated if c not in hours and ":" not in first[c].removesuffix("00:00:00")]
    is_split = hours and days and column in (hours[0], days[0])
    return columns.infer_time_field((days[0], hours[0]) if is_split else (column,))
