"""A label file as one table of intervals, joined to the data by key and time, never by position."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Floats, Indices
from tsclf.io.infer.fields import Field
from tsclf.io.infer.inputs import Input
from tsclf.io.infer.keys import DROPPED_LABEL, KeyStatistics, strip_decimal_zeros
from tsclf.io.infer.label_sets import merge_label_sets

DAY = 86_400e9
"""In nanoseconds, the unit of datetimes."""

type IntervalStyle = Literal["span", "duration", "change", "point"]
"""Start and end, both included; onset and duration; until the next label; a single instant."""


class Alignment(NamedTuple):
    """For each recording: its `id` in the labels, and label time = (time - origin) * scale."""

    recordings: pd.DataFrame
    tolerance: float
    """Label times that are closer than this are equal."""


@dataclass(frozen=True)
class LabelFile:
    """Cheap to pickle: each process loads the labels once."""

    stamp: str
    input: Input = field(compare=False)
    fields: dict[str, Field] = field(compare=False)
    """`label`, and any of `id`, `group`, `key:NAME`, `start`, `end` and `duration`."""
    style: IntervalStyle | None = None
    """None if the labels have no times."""
    time_unit: float | Literal["rows"] | None = None
    """Seconds per unit of `start`, where an option, the name or the format gives it."""
    duration_scale: float = 1.0
    """Units of `start` per unit of `duration`."""
    wraps_at_midnight: bool = False
    """Whether the times are times of day, which continue on the next day where they fall back."""
    alignment: Alignment | None = field(default=None, compare=False)

    @property
    def shared_columns(self) -> list[str]:
        """The data columns that are join keys, besides the id and the time."""
        return [name.removeprefix("key:") for name in self.fields if name.startswith("key:")]

    @property
    def has_datetimes(self) -> bool:
        return self.fields["start"].form == "datetime"

    @property
    def has_sets(self) -> bool:
        return self.fields["label"].form == "set"

    def load(self) -> LabelIntervals:
        return _load_intervals(self)

    def validate_no_conflict(self, period: float | None) -> None:
        """Reject two classes for one sample. `period` is None for labels without times."""
        intervals = self.load()
        starts, (rows, differs) = intervals.starts, intervals.find_successors()
        if period is not None:
            overlaps = intervals.ends[rows - 1] - starts[rows] >= 0.999 * period
            differs &= overlaps | (starts[rows] == starts[rows - 1])
        if self.has_sets or not differs.any():
            return
        row = rows[differs.argmax()]
        location = [*intervals.keys.to_numpy()[intervals.offsets.searchsorted(row, "right") - 1]]
        location += [format_time(starts[row], self.has_datetimes)] if self.style else []
        first, second = intervals.labels["label"][row - 1 : row + 1].to_pylist()
        raise InputError(
            f"{self.input.name} gives {' at '.join(location)} two labels, {first!r} and "
            f"{second!r}. Remove one, drop or merge a class with {format_option('label_map')}, or "
            f"keep both with {format_option('task', 'multilabel')}. If the labels are for other "
            f"times, set {format_option('label_time_unit' if self.style else 'window')}."
        )

    def join(self, metadata: pa.Table, times: NDArray[Any] | None) -> pa.Table:
        """Return the label and group for each row's keys and time, or null if there is none."""
        intervals = self.load()
        columns = {*intervals.keys, "id"}
        keys = pd.DataFrame({name: format_keys(metadata[name]) for name in columns})
        if self.alignment is None or times is None:
            codes = intervals.find_keys(keys)
            rows = np.where(codes < 0, -1, intervals.offsets[codes])
        else:
            aligned = self.alignment.recordings.reindex(keys["id"]).reset_index(drop=True)
            codes = intervals.find_keys(keys.assign(id=aligned["id"]))
            times = ((times.astype(float) - aligned["origin"]) * aligned["scale"]).to_numpy()
            if self.has_sets and self.style in ("span", "duration"):
                return intervals.find_sets(codes, times, self.alignment.tolerance)
            rows = intervals.find_rows(codes, times, self.alignment.tolerance)
        return intervals.labels.take(pa.array(rows, mask=rows < 0))


def format_keys(keys: pa.ChunkedArray) -> pd.Series:
    """Convert to text, with timestamps in their shortest form, to match keys read from text."""
    column = keys.cast(getattr(keys.type, "value_type", keys.type)).to_pandas()
    return column.astype("str").str.removesuffix(" 00:00:00")


@dataclass(frozen=True)
class LabelIntervals:
    """Rows of (recording, start, end, label), sorted by recording and start."""

    keys: pd.DataFrame
    """The distinct recordings, as text columns."""
    offsets: Indices
    """The first row of each recording, and then the row count."""
    starts: Floats
    ends: Floats
    includes_end: bool
    labels: pa.Table
    """`label`, and `group` if the file has one."""
    statistics: KeyStatistics

    def get_range(self, rows: Any = slice(None)) -> tuple[float, float]:
        """Return the first and the last finite time of `rows`."""
        ends = np.where(np.isinf(self.ends), self.starts, self.ends)
        return self.starts[rows].min(), ends[rows].max()

    def find_keys(self, keys: pd.DataFrame) -> Indices:
        """Return the index of each row of `keys` among the recordings, or -1."""
        if not len(self.keys.columns):
            return np.zeros(len(keys), np.int64)
        codes = _match_rows(self.keys, keys)
        if "id" in self.keys and (codes < 0).any():
            pair = [_normalize_ids(side["id"].fillna("")) for side in (self.keys, keys)]
            # Directories on both sides distinguish files, so strip them only from a single side.
            if not all(ids.str.contains("/").any() for ids in pair):
                pair = [ids.str.replace(".*/", "", regex=True) for ids in pair]
            loose = _match_rows(self.keys.assign(id=pair[0]), keys.assign(id=pair[1]))
            codes = np.where(codes < 0, loose, codes)
        return codes

    def find_rows(self, codes: Indices, times: Floats, tolerance: float) -> Indices:
        """Return the row whose interval contains each time, or -1. The later of two wins."""
        rows = np.full(len(codes), -1)
        for code, indices in pd.Series(codes).groupby(codes).indices.items():
            if code >= 0:
                first, stop = self.offsets[code : code + 2]
                queries = times[indices] + tolerance
                latest = first + self.starts[first:stop].searchsorted(queries, "right") - 1
                ends = self.ends[latest] + 2 * tolerance * self.includes_end
                rows[indices] = np.where((latest >= first) & (queries < ends), latest, -1)
        return rows

    def find_sets(self, codes: Indices, times: Floats, tolerance: float) -> pa.Table:
        """Like `labels`, with the union of the intervals that contain each time, even of none."""
        pairs = [np.empty((2, 0), np.int64)]
        for code, indices in pd.Series(codes).groupby(codes).indices.items():
            if code >= 0:
                rows = np.arange(*self.offsets[code : code + 2])
                ordered = indices[times[indices].argsort()]
                bounds = self.starts[rows], self.ends[rows] + 2 * tolerance * self.includes_end
                lows, highs = (times[ordered] + tolerance).searchsorted(bounds)
                counts = highs - lows
                positions = np.arange(counts.sum()) + (highs - counts.cumsum()).repeat(counts)
                pairs.append(np.array([ordered[positions], rows.repeat(counts)]))
        queries, rows = np.hstack(pairs)
        sets = self.labels["label"].take(rows[queries.argsort()])
        sets = merge_label_sets(sets, np.bincount(queries, minlength=len(codes)))
        labels = self.labels.take(pa.array(self.offsets[codes], mask=codes < 0))
        return labels.set_column(0, "label", pc.if_else(codes < 0, None, sets))

    def find_successors(self) -> tuple[Indices, NDArray[np.bool_]]:
        """Return each row that follows one of its recording, and whether the label changes."""
        rows = np.delete(np.arange(len(self.starts)), self.offsets[:-1])
        codes = pd.factorize(self.labels["label"].to_pandas())[0]
        return rows, codes[rows] != codes[rows - 1]


def format_time(time: float, is_datetime: bool) -> str:
    return str(pd.Timestamp(int(time)).round("ms")) if is_datetime else f"{time:.13g}"


def _normalize_ids(ids: pd.Series) -> pd.Series:
    """Strip a file extension, and write 2.0 as 2."""
    stems = ids.str.replace(r"(\.[A-Za-z]\w{1,6})+$", "", regex=True)
    return strip_decimal_zeros(pa.array(stems, pa.large_string())).to_pandas()


def _match_rows(known: pd.DataFrame, queries: pd.DataFrame) -> Indices:
    columns = list(known)
    if len(columns) == 1 and (index := pd.Index(known[columns[0]])).is_unique:
        return index.get_indexer(queries[columns[0]])
    unique = known.assign(**{" row": np.arange(len(known))}).drop_duplicates(columns, keep=False)
    return queries.merge(unique, how="left", on=columns)[" row"].fillna(-1).to_numpy(np.int64)


@lru_cache(maxsize=2)
def _load_intervals(file: LabelFile) -> LabelIntervals:
    rows = pa.concat_tables(file.input.load(file.fields))
    labels = rows.select([name for name in ("label", "group") if name in file.fields])
    statistics = KeyStatistics.from_table(labels)
    statistics = statistics.to_label_sets(file.input.name) if file.has_sets else statistics
    label = statistics.mask_missing_labels(labels["label"])
    is_dropped = pc.equal(label.cast(pa.string()), DROPPED_LABEL).fill_null(False).to_numpy()
    key_names = [name for name in file.fields if name == "id" or name.startswith("key:")]
    keys = pd.DataFrame({name: format_keys(rows[name]) for name in key_names}, range(len(rows)))
    times = {"start", "end", "duration"} & {*file.fields}
    frame = pd.DataFrame({name: rows[name].to_numpy().astype(float) for name in times}, keys.index)
    frame = frame.reindex(columns=["start", "end", "duration"]).assign(
        code=keys.groupby(key_names, sort=False).ngroup() if key_names else 0,
        is_kept=~(label.is_null(nan_is_null=True).to_numpy() | is_dropped),
        is_dropped=is_dropped,
    )
    if file.style and file.has_datetimes:  # an interval such as 23:50 to 00:10 passes midnight
        frame["end"] += DAY * frame["start"].between(frame["end"] + DAY / 2, DAY)
    if file.wraps_at_midnight:
        is_next_day = frame.groupby("code")["start"].diff() < -DAY / 2
        shifts = DAY * is_next_day.groupby(frame["code"]).cumsum()
        frame = frame.assign(start=frame["start"] + shifts, end=frame["end"] + shifts)
    if file.has_sets:  # rows with the same key and times are one set
        same = frame.groupby(["code", "start", "end", "duration"], dropna=False).ngroup().to_numpy()
        label = merge_label_sets(label.take(same.argsort()), np.bincount(same)).take(same)
        frame = frame[~pd.Series(same).duplicated()].assign(is_kept=True)
    frame = frame.sort_values(["code", "start", "is_kept"], kind="stable")
    has_duration = frame["duration"] > 0
    if file.style == "duration" and (has_duration & frame["is_kept"]).any():
        frame = frame[has_duration]  # a mark without a duration labels no sample
        frame["end"] = frame["start"] + frame["duration"] * file.duration_scale
    elif file.style in ("duration", "change"):
        # A missing or dropped label ends the previous one, and leaves a gap.
        frame = frame[~has_duration]
        frame["end"] = frame.groupby("code")["start"].shift(-1, fill_value=np.inf)
    elif file.style == "point":
        frame["end"] = frame["start"]
    elif file.style is None:  # a series whose only label is dropped is itself dropped later
        frame["is_kept"] |= frame["is_dropped"] & ~frame.groupby("code")["is_kept"].transform("any")
    frame = frame[frame["is_kept"]]
    if not len(frame):
        raise InputError(f"{file.input.name} holds no labels. Fill its column of labels.")
    if (is_invalid := (frame["end"] < frame["start"]) | np.isinf(frame["start"])).any():
        raise InputError(
            f"{file.input.name}: row {is_invalid.idxmax() + 1} has no finite start before its end. "
            f"Correct it, or name the columns with {format_option('label_columns')}."
        )
    offsets = np.flatnonzero(np.diff(frame["code"], prepend=-1))
    return LabelIntervals(
        keys.iloc[frame.index[offsets]].reset_index(drop=True),
        np.append(offsets, len(frame)),
        frame["start"].to_numpy(),
        # With the running maximum as each end, the last start before a time decides its class.
        (frame["end"] if file.has_sets else frame.groupby("code")["end"].cummax()).to_numpy(),
        file.style in ("span", "point"),
        labels.set_column(0, "label", label).take(frame.index.to_numpy()).combine_chunks(),
        statistics,
    )
