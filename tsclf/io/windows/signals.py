"""Windows as `Signals`. Those that need no resampling share their recording's buffer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tsclf.core.signals import Channel, Floats, Indices, Signals
from tsclf.io.assembly import Assembler
from tsclf.io.windows.cutting import MARGIN, WindowSpans
from tsclf.io.windows.timelines import Timeline

_KEYS = pd.Index(["start", "end"])


@dataclass(frozen=True)
class Windows:
    """`ids` and `periods` have an item for each window. The rest is as in `WindowSpans`."""

    sensors: list[Timeline]
    axes: list[Floats]
    ids: pa.Array
    lows: Indices
    highs: Indices
    firsts: Floats
    periods: Floats

    def __len__(self) -> int:
        return len(self.firsts)

    @classmethod
    def from_spans(
        cls, sensors: list[Timeline], ids: pa.Array, cuts: Sequence[tuple[Indices, WindowSpans]]
    ) -> Self:
        """`cuts` has, for each id, its first row in each sensor and its spans."""
        axes = [np.zeros(len(rows)) for rows in sensors]
        for starts, spans in cuts:
            for axis, start, values in zip(axes, starts, spans.axes, strict=True):
                axis[start : start + len(values)] = values
        empty = np.empty((len(sensors), 0), np.int64)
        counts = np.array([len(spans.firsts) for _, spans in cuts], np.int64)
        return cls(
            sensors,
            axes,
            ids.take(np.arange(len(cuts)).repeat(counts)),
            np.concatenate([empty, *(spans.lows + at[:, None] for at, spans in cuts)], axis=1),
            np.concatenate([empty, *(spans.highs + at[:, None] for at, spans in cuts)], axis=1),
            np.concatenate([[], *(spans.firsts for _, spans in cuts)]),
            np.array([spans.period for _, spans in cuts], float).repeat(counts),
        )

    def take(self, selection: slice) -> Self:
        """Return some windows, with only the rows that they need."""
        lows, highs = self.lows[:, selection], self.highs[:, selection]
        needed = list(map(slice, lows[:, 0], highs[:, -1], strict=True))
        return type(self)(
            [sensor[rows] for sensor, rows in zip(self.sensors, needed, strict=True)],
            [axis[rows] for axis, rows in zip(self.axes, needed, strict=True)],
            self.ids[selection],
            lows - lows[:, :1],
            highs - lows[:, :1],
            self.firsts[selection],
            self.periods[selection],
        )

    def to_signals(self, assembler: Assembler) -> Signals:
        """Each window takes its label, group and side columns from its last row."""
        plan, notes, rows = assembler.plan, Counter[str](), self.sensors[0]
        size, tolerance = plan.schema.windowing.size or 1, plan.schema.sampling.jitter_tolerance
        is_off = np.array([self._is_off_grid(n, size, tolerance) for n in range(len(self.axes))])
        margins = np.where(is_off[0], MARGIN, max(tolerance, MARGIN)) * self.periods
        ends, lasts = self.firsts + (size - 1) * self.periods, self.highs[0] - 1
        lasts -= (self.axes[0][lasts] > ends + margins) & (lasts > self.lows[0])
        if rows.metadata is None:
            metadata = pa.Table.from_arrays([self.ids], ["id"])
        else:
            metadata = rows.metadata.take(lasts).append_column("id", self.ids)
        times = metadata["local"].to_numpy() if "local" in plan.fields else rows.times[lasts]
        metadata = assembler.join_labels(assembler.mask_missing_labels(metadata), times)
        kept: Any = slice(None)
        if "label" in metadata.column_names and metadata["label"].null_count:
            notes["windows left out for want of a label"] = metadata["label"].null_count
            kept = metadata["label"].is_valid().to_numpy()
            metadata = metadata.filter(kept)
        channels = self._build_channels(kept, is_off[:, kept], metadata["id"], assembler)
        notes["windows resampled to the model's rate"] = int(is_off[:, kept].any(axis=0).sum())
        nearest = np.array([self.lows[0], lasts])
        shifts = np.array([self.firsts, ends]) - self.axes[0][nearest]
        shifts[np.abs(shifts) <= margins] = 0
        times = _shift_times(rows.times[nearest], shifts, assembler.statistics.has_integer_times)
        keys = pd.DataFrame(times.T[kept], columns=_KEYS, copy=False)
        if plan.zone:
            for name in _KEYS:
                keys[name] = keys[name].dt.tz_localize("UTC").dt.tz_convert(plan.zone)
        signals = assembler.build_signals(metadata, channels, keys)
        notes += signals.notes
        if not (sizes := signals.sizes).all():
            notes["windows left out because all samples are missing"] = int((sizes == 0).sum())
            signals = signals[sizes > 0]
        return replace(signals, notes=notes) if notes else signals

    def _build_channels(
        self, kept: Any, is_off: NDArray[np.bool_], ids: pa.ChunkedArray, assembler: Assembler
    ) -> dict[str, Channel]:
        schema, channels = assembler.plan.schema, {}
        size = schema.windowing.size or 1
        for index, names in enumerate(assembler.plan.sensors.values()):
            lows, highs, off = self.lows[index, kept], self.highs[index, kept], is_off[index]
            for name, samples in zip(names, self.sensors[index].samples, strict=True):
                channels[name] = Channel(samples, lows, highs)
                if off.any():
                    from tsclf.io.resampling import resample_on_grid

                    filled = assembler.interpolate_gaps(channels[name], name, ids)
                    grid = self.firsts[kept], self.periods[kept], np.full(len(lows), size)
                    channels[name] = resample_on_grid(filled, self.axes[index], lows, *grid)
                    matrix = channels[name].values.reshape(-1, size)
                    matrix[~off] = samples[lows[~off, None] + np.arange(size)]
        return {name: channels[name] for name in schema.channels}

    def _is_off_grid(self, sensor: int, size: int, tolerance: float) -> NDArray[np.bool_]:
        """Return whether each window's rows differ from the samples that it needs."""
        axis, lows, highs = self.axes[sensor], self.lows[sensor], self.highs[sensor]
        margins = max(tolerance, MARGIN) * self.periods
        is_off = (highs - lows != size) | (np.abs(axis[lows] - self.firsts) > margins)
        is_off |= np.abs(axis[highs - 1] - self.firsts - (size - 1) * self.periods) > margins
        if len(lows) and size > 2:
            limit = max(4 * tolerance, MARGIN) * self.periods.min()
            bends = np.flatnonzero(np.abs(np.diff(axis, 2)) > limit)
            is_off |= bends.searchsorted(lows + size - 2) > bends.searchsorted(lows)
        return is_off


def _shift_times(times: NDArray[Any], shifts: Floats, are_integral: bool) -> NDArray[Any]:
    """Add `shifts`, in the type that the input uses for its times."""
    if times.dtype.kind == "M":
        return times + shifts.round().astype("m8[ns]")
    if times.dtype.kind == "f" and not are_integral:
        return times + shifts
    return times.astype(np.int64) + shifts.round().astype(np.int64)
