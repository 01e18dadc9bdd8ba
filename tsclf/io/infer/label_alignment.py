"""Pairing label intervals with recordings and their time axis, and checking that they agree."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values, warn
from tsclf.core.signals import Floats
from tsclf.core.task_registry import has_numeric_labels
from tsclf.io import names
from tsclf.io.infer.inputs import Input
from tsclf.io.infer.label_file import DAY, Alignment, LabelFile, format_time
from tsclf.io.time_axis import infer_epoch_unit

_ANONYMOUS_START = datetime.combine(date(1985, 1, 1), time())  # by the EDF+ specification
_MARGIN = 60e9  # nanoseconds by which a scored epoch may exceed its recording
_SERIAL_1970 = 25_569  # in a spreadsheet's count of days

type _Range = tuple[float, float]


class Extent(NamedTuple):
    """The time range of one recording, in the unit of its times."""

    id: str
    first: float
    last: float
    row_count: float
    max_step: float


class DataAxis(NamedTuple):
    form: str | None
    """The form of the time field, or None if time counts rows."""
    unit: float | None
    extents: Sequence[Extent]
    input: Input | None = None
    has_ids: bool = True
    """False for a single frame, whose id is a placeholder."""

    def get_range(self) -> _Range:
        return min(e.first for e in self.extents), max(e.last for e in self.extents)

    def is_absolute(self) -> bool:
        return bool(self.unit and infer_epoch_unit(self.get_range()[0] * self.unit) == 1)


def align_labels(file: LabelFile, axis: DataAxis, options: DataConfig) -> LabelFile:
    """Return `file` with the alignment that joins it to the recordings of `axis`."""
    if file.style is None:
        columns = file.fields["id"].columns if "id" in file.fields else ()
        if names.match_column_names(columns, names.EPOCH_NUMBER) and len(axis.extents) == 1:
            raise make_mismatch_error(file, axis)
        return file
    extents = pd.DataFrame(axis.extents).set_index("id", drop=False)
    file, ids = _match_recordings(file, axis, options)
    intervals = file.load()
    is_used, codes = np.ones(len(intervals.starts), bool), np.full(len(ids), -1)
    if list(intervals.keys) == ["id"]:
        codes = intervals.find_keys(pd.DataFrame({"id": ids}, dtype="str"))
        is_used = np.isin(np.arange(len(intervals.keys)), codes).repeat(np.diff(intervals.offsets))
        if not is_used.any() or not (axis.has_ids or is_used.all()):
            raise make_mismatch_error(file, axis, is_key_error=True)
        if (codes < 0).any():
            warn(f"{file.input.name} has no labels for {format_values(extents['id'][codes < 0])}.")
    origins, scales, counts_rows = _map_time_axes(file, axis, extents, options)
    is_undated = file.has_datetimes and intervals.starts.max() < 366 * DAY
    if is_undated and (clocks := _get_start_clocks(axis, extents)) is not None:
        file, origins = _align_undated_times(file, axis, extents, clocks)
        intervals = file.load()
    elif axis.input and axis.unit:
        origins = origins + _get_start_offsets(file, axis.input, extents["id"], ids) / axis.unit
    firsts, lasts = ((extents[name] - origins) * scales for name in ("first", "last"))
    steps = (lasts - firsts) / (extents["row_count"] - 1).clip(1)
    period = float(steps[steps > 0].min()) if (steps > 0).any() else 1e-3 * (lasts.max() or 1)
    label_range, data_range = intervals.get_range(is_used), (firsts.min(), lasts.max())
    if not _is_plausible(file, label_range, data_range, period, axis):
        raise make_mismatch_error(file, axis)
    starts = np.minimum.reduceat(intervals.starts, intervals.offsets[:-1])[codes]
    ends = np.maximum.reduceat(intervals.ends, intervals.offsets[:-1])[codes]
    if len(missed := extents["id"][(codes >= 0) & ((starts > lasts) | (ends + period < firsts))]):
        warn(
            f"The labels of {format_values(missed)} lie outside their recordings. If they count "
            f"from the first row, set {format_option('label_time_unit')}."
        )
    if file.style == "point" and not has_numeric_labels(options.task):
        file = replace(file, style="change") if _has_change_points(file, firsts, period) else file
    file.validate_no_conflict(period)
    recordings = pd.DataFrame({"id": ids, "origin": origins, "scale": scales}, extents.index)
    return replace(file, alignment=Alignment(recordings, 0.49 if counts_rows else 1e-3 * period))


def _is_plausible(
    file: LabelFile, labels: _Range, data: _Range, period: float, axis: DataAxis
) -> bool:
    """Compare the time ranges of the labels and the data, both in the unit of the labels."""
    (start, end), (first, last) = labels, data
    if start > last or start < end < first:
        return False
    if file.has_datetimes:  # clock times that run past numeric data are not elapsed times
        return axis.form == "datetime" or not last < file.load().starts.max() < DAY
    if file.time_unit or infer_epoch_unit(start) or not last > first:
        return True
    # The unit is assumed. It is rejected if it covers the data badly and another covers it well.
    coverage = (end - min(start, first)) / (last - first)
    units = np.array([1e-9, 1e-6, 1e-3])
    alternatives = coverage * np.array([*units, *units / (axis.unit or 1), period])
    if coverage > 1.5:
        return not ((alternatives >= 0.1) & (alternatives <= 1.1)).any()
    return not (0 < coverage <= 1.1e-3 or (coverage < 0.3 and 0.5 <= alternatives[-1] <= 1.1))


def make_mismatch_error(file: LabelFile, axis: DataAxis, is_key_error: bool = False) -> InputError:
    intervals = file.load()
    keys = {c: cells for name, cells in intervals.keys.items() for c in file.fields[name].columns}
    ranges = [f"{column} {format_values(cells.unique(), 4)}" for column, cells in keys.items()]
    advice = "Give each label the id of a recording, or a start and an end"
    if file.style:
        times = (format_time(time, file.has_datetimes) for time in intervals.get_range())
        ranges.append("times " + " to ".join(times))
        advice = f"Give their unit with {format_option('label_time_unit')} or as in start_min"
        if is_key_error:
            advice = f"Use the ids of the recordings, or set {format_option('ignore', [*keys])}"
        elif file.has_datetimes:
            advice = "Write the label times in the same form and zone as the times of the data"
        elif not axis.unit:
            option = format_option("time_unit" if axis.form else "rate")
            advice += f", and that of the data with {option}"
    data_times = " to ".join(format_time(t, axis.form == "datetime") for t in axis.get_range())
    ids = format_values([extent.id for extent in axis.extents], 4)
    return InputError(
        f"No label of {file.input.name} can be matched with the data. The labels have "
        f"{' and '.join(ranges)}, and the data has id {ids} and "
        f"{'times' if axis.form else 'rows'} {data_times}. {advice}."
    )


def _match_recordings(
    file: LabelFile, axis: DataAxis, options: DataConfig
) -> tuple[LabelFile, list[str | None]]:
    """Return the id in the labels for each recording. Files without an id column pair by name."""
    ids: list[str | None] = [extent.id for extent in axis.extents]
    if "id" not in file.fields or file.fields["id"].columns:
        return file, ids
    label_names = list(dict.fromkeys(member.recording for member in file.input.members))
    pairs = _match_names([extent.id for extent in axis.extents], label_names)
    has_id_field = "id" in file.input.path_fields
    start = file.load().starts.min()
    is_dated = file.has_datetimes and abs(start) > 366 * DAY
    is_absolute = is_dated or infer_epoch_unit(start)
    is_shared = len(label_names) == 1 and bool(options.label_pattern) and not has_id_field
    if pairs and not is_shared:
        return file, [pairs.get(extent.id) for extent in axis.extents]
    if has_id_field or not (is_shared or is_absolute or len(ids) == 1 == len(label_names)):
        example = format_option("label_pattern", "{id}_labels.csv")
        raise InputError(
            f"The label file(s) {format_values(label_names, 3)} have no id column, and their names "
            f"do not pair one to one with the recordings {format_values(ids, 3)}. Add an id "
            f"column, or mark the id in each name, as in {example}. To apply one file to every "
            f"recording, set {format_option('label_pattern', '{}')}."
        )
    fields = {name: field for name, field in file.fields.items() if name != "id"}
    return replace(file, stamp=f"{file.stamp} shared", fields=fields), ids


def _match_names(ids: Sequence[str], label_names: Sequence[str]) -> dict[str, str]:
    """Pair equal names, then a name with one that extends it, then names with another last word."""

    def split_tokens(name: str) -> tuple[str, ...]:
        return tuple(t.lstrip("0") for t in re.findall(r"\d+|[^\W\d_]+", name.casefold()))

    def list_keys(name: str) -> list[set[Any]]:
        """Return the name, its tokens, their prefixes and suffixes, and all but its last word."""
        tokens, base = split_tokens(name), split_tokens(name.rpartition("/")[2])
        affixes = {each[:n] for each in (tokens, base) for n in range(1, len(each) + 1)}
        affixes |= {tokens[n:] for n in range(len(tokens)) if not tokens[n].isdigit()}
        return [{name}, {tokens}, affixes, {split_tokens(re.sub(r"[\W_][^\W\d_]{3,}$", "", name))}]

    pairs: dict[str, str] = {}
    keys = {name: list_keys(name) for name in (*ids, *label_names)}
    for id_level, label_level in ((0, 0), (1, 2), (2, 1), (3, 3)):
        index = defaultdict(set)
        for name in {*label_names} - {*pairs.values()}:
            for key in keys[name][label_level]:
                index[key].add(name)
        unpaired = {*ids} - {*pairs}
        matches = {
            (id, name) for id in unpaired for key in keys[id][id_level] for name in index[key]
        }
        id_counts, name_counts = (Counter(match[side] for match in matches) for side in (0, 1))
        pairs |= {id: name for id, name in matches if id_counts[id] == name_counts[name] == 1}
    return pairs


def _map_time_axes(
    file: LabelFile, axis: DataAxis, extents: pd.DataFrame, options: DataConfig
) -> tuple[pd.Series | float, pd.Series | float, bool]:
    """Return the origins and scales from data time to label time, and whether that counts rows."""
    unit, start_field = file.time_unit, file.fields["start"]
    if start_field.form == "datetime" == axis.form:
        return 0.0, 1.0, False
    starts, last_time = file.load().starts, file.load().get_range()[1]
    is_dated = axis.form == "datetime" or axis.is_absolute()
    if unit is None and is_dated:
        unit = infer_epoch_unit(starts.min()) or (
            1.0 if names.match_column_names(start_field.columns, "onset") else None
        )
    elif unit is None and axis.form is None:
        unit = 1.0 if (starts % 1).any() or last_time % 1 else "rows"
        seconds = extents["row_count"].max() * (axis.unit or 0)
        if unit == "rows" and axis.unit != 1 and last_time <= 1.5 * seconds and axis.unit:
            raise InputError(
                f"The times of {file.input.name}, up to {last_time:g}, could count the seconds or "
                f"the rows of the data. Set {format_option('label_time_unit', 's')} or "
                f"{format_option('label_time_unit', 'rows')}."
            )
    steps = (extents["last"] - extents["first"]) / (extents["row_count"] - 1)
    if unit == "rows":
        if not (extents["max_step"] <= 1.75 * steps.fillna(0)).all():
            raise InputError(
                f"{file.input.name} counts rows, but the rows of the data are not evenly spaced. "
                f"Give the labels as times, or set {format_option('time', 'none')}."
            )
        return extents["first"], 1 / steps, True
    is_explicit = bool(options.label_time_unit)
    if unit == 86_400 and is_dated and axis.unit != unit and starts.min() > _SERIAL_1970:
        return -_SERIAL_1970 * unit / (axis.unit or 1), (axis.unit or 1) / unit, False
    if unit and axis.unit:
        is_later = is_explicit & (last_time * unit <= extents["first"] * axis.unit)
        is_relative = (is_later | is_dated) & (infer_epoch_unit(starts.min() * unit) != 1)
        return extents["first"].where(is_relative, 0.0), axis.unit / unit, False
    if is_explicit or "datetime" in (axis.form, start_field.form) or axis.form is None:
        raise make_mismatch_error(file, axis)
    return 0.0, 1.0, False  # one unit is assumed for both


def _align_undated_times(
    file: LabelFile, axis: DataAxis, extents: pd.DataFrame, clocks: pd.Series
) -> tuple[LabelFile, pd.Series]:
    """Times such as 00:10:00 count from each recording's first row, or from midnight before it.

    `clocks` has the time of day of each first row, in nanoseconds.
    """
    scale = 1e9 * (axis.unit or 1)
    lengths = (extents["last"] - extents["first"]) * scale
    wrapped = replace(file, wraps_at_midnight=True)
    (start, end), (clock_start, clock_end) = file.load().get_range(), wrapped.load().get_range()
    # Each reading scores 1 if it overlaps the data, and 2 if it lies within it.
    is_inside = (
        clock_start > clocks.min() - _MARGIN and clock_end < (clocks + lengths).max() + _MARGIN
    )
    clock_score = ((clock_start <= clocks + lengths) & (clock_end >= clocks)).any() * (
        1 + is_inside
    )
    elapsed_score = (start < lengths.max() > end / 2) * (1 + (end < lengths.max() + _MARGIN))
    if elapsed_score > clock_score or (elapsed_score and not clocks.any()):
        return file, extents["first"]
    if elapsed_score == clock_score or lengths.max() > DAY:  # a time of day would recur
        raise make_mismatch_error(file, axis)
    return wrapped, extents["first"] - clocks / scale


def _get_start_clocks(axis: DataAxis, extents: pd.DataFrame) -> pd.Series | None:
    """Return the time of day of each recording's first row, if the data gives it."""
    if axis.form == "datetime" and axis.is_absolute():
        return extents["first"] % DAY
    members = axis.input.members if axis.input else ()
    starts = extents["id"].map({m.recording: m.table.start_time for m in members if m.table})
    return starts.astype("M8[ns]").astype("int64") % DAY if starts.notna().all() else None


def _get_start_offsets(
    file: LabelFile, data: Input, ids: Sequence[str], label_ids: Sequence[str | None]
) -> Floats:
    """Return the seconds from each recording's declared start to the origin of its labels."""
    data_starts, label_starts = (
        {m.recording: m.table.start_time for m in input.members if m.table}
        for input in (data, file.input)
    )
    is_dated = file.has_datetimes and file.load().starts.min() > DAY
    shared_start = datetime(1970, 1, 1) if is_dated else next(iter(label_starts.values()), None)
    offsets = np.zeros(len(ids))
    for index, (id, label_id) in enumerate(zip(ids, label_ids, strict=True)):
        start, label_start = data_starts.get(id), label_starts.get(label_id or "") or shared_start
        if start and label_start and label_start != _ANONYMOUS_START:
            offsets[index] = (label_start - start).total_seconds()
            if not is_dated and _ANONYMOUS_START.date() in (start.date(), label_start.date()):
                is_unknown = start == _ANONYMOUS_START and label_start.date() != start.date()
                offsets[index] = 0 if is_unknown else (offsets[index] + 43_200) % 86_400 - 43_200
    return offsets


def _has_change_points(file: LabelFile, firsts: pd.Series, period: float) -> bool:
    """Return whether labels with a single time last until the next, instead of marking a sample."""
    intervals = file.load()
    rows, differs = intervals.find_successors()
    steps = intervals.starts[rows] - intervals.starts[rows - 1]
    if not len(steps) or np.median(steps) <= 1.5 * period:
        return False
    # Labels of the ends of windows start after the first sample, and are usually evenly spaced.
    starts_with_data = (abs(firsts - intervals.starts.min()) <= period / 2).any()
    return bool(starts_with_data or (np.ptp(steps) > period and differs.all()))
