"""Converting rows with normalized columns to `Signals`."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Channel, Indices, Signals
from tsclf.core.signals.gaps import fill_gaps
from tsclf.core.signals.limits import validate_limits
from tsclf.io.grouping import Grouping, group_by_kind
from tsclf.io.infer import sampling as rates
from tsclf.io.infer.fields import select_prefixed
from tsclf.io.infer.keys import DROPPED_LABEL, KeyStatistics, encode_keys
from tsclf.io.infer.plan import ReadPlan
from tsclf.io.order import validate_no_clock_reset, validate_no_duplicates
from tsclf.io.time_axis import MIN_STEP_COUNT, RATE_TOLERANCE

_CALENDAR = {"month": "month", "day": "day", "weekday": "day_of_week", "hour": "hour"}


def to_writable_floats(column: pa.Array | pa.ChunkedArray) -> NDArray[np.float64]:
    """Nulls become NaN. Arrow's buffers are read-only, which kernels do not accept."""
    return np.require(np.asarray(column), np.float64, ["C", "W"])


def add_row_ids(rows: pa.Table, first: int = 0) -> pa.Table:
    if "id" in rows.column_names:
        return rows
    return rows.append_column("id", pa.array(np.arange(first, first + len(rows))))


class GroupedRows(NamedTuple):
    """Rows by id, kind and time. `sensors` has a grouping for each sensor of the plan."""

    rows: pa.Table
    codes: NDArray[Any]
    ids: pa.Array
    sensors: list[Grouping]
    times: NDArray[Any] | None
    """In the order of the groupings."""


@dataclass(frozen=True)
class Assembler:
    plan: ReadPlan
    statistics: KeyStatistics

    @classmethod
    def from_plan(cls, plan: ReadPlan, statistics: KeyStatistics) -> Self:
        """Add the label file's statistics to those of all rows, and validate the classes."""
        statistics = statistics | plan.labels.load().statistics if plan.labels else statistics
        owner = plan.labels.input.name if plan.labels else plan.name
        statistics = statistics.to_label_sets(owner) if plan.has_label_sets else statistics
        statistics.validate_class_spellings(owner)
        return cls(plan, statistics)

    def group_rows(self, rows: pa.Table, is_complete: bool = True) -> GroupedRows:
        """If the recordings in `rows` are complete, each id must have each kind."""
        codes, ids = encode_keys(rows["id"])
        kinds, sensors = None, list(self.plan.sensors)
        if "kind" in rows.column_names:
            # Unselected kinds get the indices after the selected ones.
            kinds, present = encode_keys(rows["kind"])
            present = list(map(str, present.to_pylist()))
            sensors += [kind for kind in present if kind not in sensors]
            kinds = np.array([sensors.index(kind) for kind in present])[kinds]
        times = rows["time"].to_numpy() if "time" in rows.column_names else None
        overall, by_kind = group_by_kind(codes, len(ids), kinds, len(sensors), times)
        sorted_times = None if times is None else times[overall.order]
        validate_no_duplicates(rows, overall, sorted_times, self.plan)
        if times is not None and not isinstance(overall.order, slice) and not self.plan.zone:
            validate_no_clock_reset(rows, overall, times, self.plan)
        for (kind, channels), grouping in zip(self.plan.sensors.items(), by_kind, strict=False):
            if is_complete and kind is not None:
                subject = f"the channel {kind!r}" if kind in channels else f"the sensor {kind!r}"
                self._validate_nonempty(subject, grouping.stops - grouping.starts, ids)
        return GroupedRows(rows, codes, ids, by_kind[: len(self.plan.sensors)], sorted_times)

    def build_channels(self, grouped: GroupedRows) -> dict[str, Channel]:
        """Return each channel of each id, with its gaps unfilled."""
        columns, buffers, channels = select_prefixed(grouped.rows, "samples"), {}, {}
        for sensor, grouping in zip(self.plan.sensors.values(), grouped.sensors, strict=True):
            for name, column in sensor.items():
                if not self.plan.is_long:
                    channels[name] = _unpack_lists(columns[column], grouping)
                    continue
                if column not in buffers:
                    values = to_writable_floats(columns[column])
                    buffers[column] = grouping.to_channel(values).values
                channels[name] = Channel(buffers[column], grouping.starts, grouping.stops)
        return {name: channels[name] for name in self.plan.schema.channels}

    def build_series(self, rows: pa.Table) -> Signals:
        """Build one series for each id."""
        grouped = self.group_rows(rows)
        ids, last_sensor = grouped.ids, grouped.sensors[-1]
        columns, rows = {"id": ids}, self.mask_missing_labels(rows)
        for name in rows.column_names:
            if name in ("label", "group"):
                columns[name] = self._get_value_per_id(rows[name], name, grouped)
            elif name.startswith(("side:", "key:")):
                columns[name] = rows[name].take(last_sensor.get_rows(last_sensor.stops - 1))
        metadata = self.join_labels(pa.table(columns), None)
        for name in {"label", "group"} & {*metadata.column_names}:
            if metadata[name].null_count:
                missing = ids.filter(metadata[name].combine_chunks().is_null())
                owner = self.plan.labels.input.name if self.plan.labels else self.plan.name
                hint = " An empty cell is the empty set." if self.plan.has_label_sets else ""
                raise InputError(
                    f"{owner} has no {name} for id {missing[0]} ({len(missing):,} such id(s)). "
                    f"Give each series one, or remove it.{hint}"
                )
        channels, notes = self._resample_series(grouped, self.build_channels(grouped))
        signals = self.build_signals(metadata, channels)
        self._validate_nonempty("any channel", signals.sizes, signals.ids)
        for name, channel in signals.channels.items() if self.plan.model.channels else ():
            self._validate_nonempty(f"the channel {name!r}", channel.lengths, signals.ids)
        return replace(signals, notes=signals.notes + notes)

    def join_labels(self, metadata: pa.Table, times: NDArray[Any] | None) -> pa.Table:
        joined = self.plan.labels.join(metadata, times) if self.plan.labels else metadata
        for name in joined.column_names:
            if name not in metadata.column_names:
                metadata = metadata.append_column(name, joined[name])
        return metadata

    def mask_missing_labels(self, rows: pa.Table) -> pa.Table:
        if "label" not in rows.column_names:
            return rows
        labels = rows["label"]
        if pa.types.is_floating(labels.type):
            sentinels = pa.array(self.plan.schema.missing.numeric_sentinels, pa.float64())
            is_missing = pc.or_(pc.is_nan(labels), pc.is_in(labels, sentinels))
            labels = pc.if_else(is_missing, None, labels)
        else:
            labels = self.statistics.mask_missing_labels(labels)
        return rows.set_column(rows.column_names.index("label"), "label", labels)

    def build_signals(
        self, metadata: pa.Table, channels: dict[str, Channel], keys: pd.DataFrame | None = None
    ) -> Signals:
        """`metadata` has one row for each series. Those with a dropped label are left out."""
        schema, notes = self.plan.schema, Counter[str]()
        may_drop = DROPPED_LABEL in schema.labels.mapping.values() and not self.plan.has_label_sets
        if "label" in metadata.column_names and may_drop:
            kept = np.flatnonzero(pc.not_equal(metadata["label"].cast(pa.string()), DROPPED_LABEL))
            notes += {"series left out by the label map": len(metadata) - len(kept)}
            metadata, channels = metadata.take(kept), {n: c.take(kept) for n, c in channels.items()}
            keys = None if keys is None else keys.iloc[kept].reset_index(drop=True)
        ids, labels, groups = (
            self.statistics.convert_keys(metadata[n], n) if n in metadata.column_names else None
            for n in ("id", "label", "group")
        )
        assert ids is not None
        side = self._build_side(metadata)
        signals = Signals(ids, channels, labels, groups, side, keys, notes, schema)
        validate_limits(signals, self.plan.name)
        return fill_gaps(signals, schema.missing.gaps, schema.missing.numeric_sentinels)

    def _resample_series(
        self, grouped: GroupedRows, channels: dict[str, Channel]
    ) -> tuple[dict[str, Channel], Counter[str]]:
        """Resample each evenly sampled series whose rate differs from the schema's."""
        sampling, times = self.plan.schema.sampling, grouped.times
        if not (sampling.is_regular and sampling.period) or sampling.packet_size > 1:
            return channels, Counter()
        is_resampled = np.zeros(len(grouped.ids), bool)
        for (kind, names), grouping in zip(self.plan.sensors.items(), grouped.sensors, strict=True):
            starts, stops = grouping.starts, grouping.stops
            periods, strides, counts = *np.ones((2, len(starts))), stops - starts - 1
            if times is not None:
                periods = (times[stops - 1] - times[starts]).astype(float) / counts.clip(1)
                periods[counts < MIN_STEP_COUNT] = sampling.period
            for row in np.flatnonzero(np.abs(periods / sampling.period - 1) > RATE_TOLERANCE):
                period, is_even = 1.0, True
                if times is not None:
                    selected = times[starts[row] : stops[row]]
                    period, is_even, *_ = rates.measure_period(selected, sampling.period, sampling)
                if is_even and rates.is_other_rate(sampling, period):
                    owner = f"Id {grouped.ids[row]} of {self.plan.name}"
                    rates.validate_min_rate(sampling, period, kind, owner)
                    strides[row] = sampling.period / period
            is_resampled |= strides != 1
            for name in names if (strides != 1).any() else ():
                from tsclf.io.resampling import resample_by_stride

                filled = self.interpolate_gaps(channels[name], name, grouped.ids)
                channels[name] = resample_by_stride(filled, strides)
        return channels, +Counter({"series resampled to the model's rate": int(is_resampled.sum())})

    def interpolate_gaps(self, channel: Channel, name: str, ids: Any) -> Channel:
        """Fill gaps before resampling, which needs every sample at its index."""
        missing, signals = self.plan.schema.missing, Signals(np.asarray(ids), {name: channel})
        policy = "interpolate" if missing.gaps == "drop" else missing.gaps
        return fill_gaps(signals, policy, missing.numeric_sentinels).channels[name]

    def _build_side(self, metadata: pa.Table) -> pd.DataFrame | None:
        schema = self.plan.schema
        side: dict[str, Any] = {}
        for name, column in select_prefixed(metadata, "side").items():
            if schema.roles.side[name] == "number":
                values = pd.Series(to_writable_floats(column))
                side[name] = values.mask(values.isin(schema.missing.numeric_sentinels))
            elif schema.roles.side[name] == "category":
                side[name] = column.cast(pa.large_string()).to_pandas()
            else:
                dates = column.to_pandas().dt
                for suffix, attribute in _CALENDAR.items():
                    side[f"{name} {suffix}"] = getattr(dates, attribute).astype(float)
        return pd.DataFrame(side) if side else None

    def _get_value_per_id(
        self, column: pa.ChunkedArray, name: str, grouped: GroupedRows
    ) -> pa.Array:
        """Return the single value of each id, which need not be repeated in every row."""
        encoded, codes = column.combine_chunks().dictionary_encode(), grouped.codes
        values = encoded.indices.drop_null().to_numpy()
        if encoded.null_count:
            codes = codes[encoded.is_valid().to_numpy(zero_copy_only=False)]
        chosen = np.full(len(grouped.ids), -1, values.dtype)
        chosen[codes] = values
        if name == "label" and self.plan.has_label_sets:  # empty cells yield to a nonempty one
            is_filled = pc.not_equal(encoded.dictionary, "").to_numpy(zero_copy_only=False)[values]
            codes, values = codes[is_filled], values[is_filled]
            chosen[codes] = values
        if (differs := chosen[codes] != values).any():
            row = differs.argmax()
            first, second = encoded.dictionary.take([values[row], chosen[codes[row]]]).to_pylist()
            raise InputError(
                f"{self.plan.name} gives id {grouped.ids[codes[row]]} two {name}s, {first!r} and "
                f"{second!r}. Keep one, check {format_option('id')}, or cut a long recording into "
                f"series with {format_option('window')}."
            )
        return encoded.dictionary.take(pa.array(chosen, mask=chosen < 0))

    def _validate_nonempty(self, subject: str, counts: Indices, ids: Any) -> None:
        if not counts.all():
            raise InputError(
                f"{self.plan.name} has no samples of {subject} for id {ids[counts.argmin()]}. "
                f"Add them, remove that series, or check {format_option('layout')}."
            )


def _unpack_lists(column: pa.ChunkedArray, grouping: Grouping) -> Channel:
    """Return the list in the single row of each group."""
    values = pa.chunked_array([chunk.flatten() for chunk in column.chunks], pa.float64())
    lengths = pc.list_value_length(column).to_numpy()
    cells = Channel.from_lengths(to_writable_floats(values), lengths)
    return cells.take(grouping.get_rows(np.minimum(grouping.starts, len(column) - 1)))
