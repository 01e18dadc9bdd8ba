"""The positions of the windows in one recording, from its times only and without look-ahead."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Floats, Indices, Schema
from tsclf.io.infer import sampling as rates
from tsclf.io.time_axis import MIN_STEP_COUNT, find_pauses, fit_clock

MARGIN = 1e-3
"""Times that differ by less than this many periods are equal."""

_MAX_MEASURED_STEPS = 1000
_RATE_CHECK_STEPS = 16
_MAX_UPSAMPLING, _MIN_CHECKED_GRID = 100, 100_000


class WindowSpans(NamedTuple):
    """Each window has samples `period` apart, from its value in `firsts` on the sensors' `axes`.

    It uses the rows from `lows` up to `highs`, which have the shape (sensor, window).
    """

    axes: list[Floats]
    lows: Indices
    highs: Indices
    firsts: Floats
    period: float


@dataclass
class Cutter:
    """Call `cut` with the rows so far, and again with those from `keep` on and the next ones.

    The axis counts rows, or the time since `origin` if the recording is resampled. Attributes are
    rebound and never mutated, so a shallow copy is a snapshot.
    """

    schema: Schema
    kinds: list[str | None]
    name: str
    has_times: bool
    has_last_window: bool
    is_live: bool = False
    periods: tuple[float, ...] = ()
    """Each sensor's sampling period."""
    has_steady_rate: bool = False
    is_resampled: bool = False
    margin: float = MARGIN
    origin: Any = None
    keep: tuple[int, ...] = ()
    dropped: Any = 0
    """Each sensor's count of rows before those of this call."""
    anchor: float | None = None
    """The start of the segment without an outage that the first rows of this call belong to."""
    latest_end: float = -np.inf

    def cut(self, times: list[NDArray[Any]], is_last: bool) -> WindowSpans | None:
        """Return the windows that these rows complete, or None if there are none."""
        self.keep = (0,) * len(times)
        if not all(map(len, times)) or not (self.periods or self._measure_periods(times, is_last)):
            return None
        if self.is_resampled:
            axes = [(each - self.origin).astype(float) for each in times]
            period = self.schema.sampling.period or 1.0
        else:
            if len(times) > 1:
                self._validate_aligned(times, is_last)
            axes = [np.arange(0.0, len(t)) + n for t, n in zip(times, self.dropped, strict=True)]
            period = 1.0
        span = ((self.schema.windowing.size or 1) - 1) * period
        stride, margin = (self.schema.windowing.step or 1) * period, self.margin * period
        is_uniform = len(times) == 1 and self._is_uniform(times[0])
        begins, ends = axes[0][:1], axes[0][-1:]
        if not is_uniform:
            begins, ends = self._find_segments(times, axes, is_last)
        if not len(begins):
            return None
        if self.is_resampled:
            self._validate_grid_size((ends - begins).sum() / period, max(map(len, times)))
        anchors = begins.copy()
        anchors[0] = begins[0] if self.anchor is None else self.anchor
        # For each segment, the count of windows that end by a given time.
        done, total = (
            np.maximum((end - span - anchors + margin) / stride + 1, 0).astype(np.int64)
            for end in (self.latest_end, ends)
        )
        counts = np.maximum(total - done, 0)
        indices = np.arange(counts.sum()) + (done - (counts.cumsum() - counts)).repeat(counts)
        firsts = anchors.repeat(counts) + stride * indices
        self.latest_end = firsts[-1] + span if len(firsts) else self.latest_end
        newest = ends[-1] - span
        has_new_rows = ends[-1] > self.latest_end + period - margin
        if is_last and self.has_last_window and has_new_rows and newest + margin >= anchors[-1]:
            firsts = np.append(firsts, newest)

        lows = np.array([axis.searchsorted(firsts + margin, "right") - 1 for axis in axes])
        stops = firsts + span - margin
        highs = np.array([np.minimum(axis.searchsorted(stops) + 1, len(axis)) for axis in axes])
        lows = np.minimum(lows, highs - 1)
        if self.has_steady_rate and len(firsts) and not is_uniform:
            for sensor, sensor_times in enumerate(times):
                self._validate_window_rates(sensor, sensor_times, lows[sensor], highs[sensor])
        needed = max(newest - margin, begins[-1])
        self.keep = tuple(max(int(axis.searchsorted(needed, "right")) - 1, 0) for axis in axes)
        self.anchor, self.dropped = anchors[-1], self.dropped + np.array(self.keep)
        return WindowSpans(axes, lows, highs, firsts, period) if len(firsts) else None

    def _is_uniform(self, times: NDArray[Any]) -> bool:
        """Return whether every step is one period, which rules out outages and rate changes."""
        steps = (times[1:] - times[:-1]).astype(float)
        return bool(np.abs(steps - self.periods[0]).max(initial=0) <= MARGIN * self.periods[0])

    def _measure_periods(self, times: list[NDArray[Any]], is_last: bool) -> bool:
        """Measure each sensor's period from rows that precede the end of its first window."""
        sampling, window = self.schema.sampling, self.schema.windowing.size or 1
        periods, is_steady = [], self.has_times
        for kind, sensor_times in zip(self.kinds, times, strict=True):
            ratio = sampling.period_ratios.get(kind or "", 1)
            expected = sampling.period and sampling.period * ratio
            count = int(window / 2 / ratio)
            if not expected:  # there is no fallback, so use as many rows as possible
                count = window - 1 if self.is_live else _MAX_MEASURED_STEPS
            count = min(count, _MAX_MEASURED_STEPS)
            if self.has_times and len(sensor_times) <= count and not is_last:
                return False
            period, is_measured = 1.0, True
            if self.has_times:
                fit = rates.measure_period(sensor_times[: count + 1], expected, sampling)
                is_measurable = fit.is_even and sampling.packet_size == 1
                count = min(count, len(sensor_times) - 1) if is_measurable else 0
                period, is_measured = fit.period, count >= MIN_STEP_COUNT
            periods.append(period if is_measured or not expected else expected)
            is_steady = is_steady and (sampling.is_regular or count >= _RATE_CHECK_STEPS)
            rates.validate_min_rate(sampling, periods[-1], kind, self.name)
        self.periods, self.origin, self.has_steady_rate = tuple(periods), times[0][0], is_steady
        self.dropped = np.zeros(len(times), np.int64)
        has_clock = self.has_times and bool(sampling.period_unit or periods[0] != 1)
        if any(rates.is_other_rate(sampling, period) for period in periods):
            self.is_resampled = True
        elif sampling.is_timed and has_clock and sampling.packet_size == 1:
            self.is_resampled, self.margin = True, max(sampling.jitter_tolerance, MARGIN)
        return True

    def _find_segments(
        self, times: list[NDArray[Any]], axes: list[Floats], is_last: bool
    ) -> tuple[Floats, Floats]:
        """Return the start and end of each range of the axis in which no sensor has an outage."""
        if not self.has_times:
            return np.array([max(a[0] for a in axes)]), np.array([min(a[-1] for a in axes)])
        sampling, outage, begins, ends = self.schema.sampling, self.schema.windowing.outage, [], []
        for sensor_times, axis, period in zip(times, axes, self.periods, strict=True):
            pauses = find_pauses(sensor_times, period, outage, sampling.packet_size)
            begins.append(axis[np.append(0, pauses + 1)])
            ends.append(axis[np.append(pauses, len(axis) - 1)])
            if is_last and self.is_resampled and len(axes) > 1:
                # The last sample of a slow sensor is valid for one of its periods.
                ends[-1][-1] += max(period - (sampling.period or period), 0)
        if len(axes) == 1:
            return begins[0], ends[0]
        starts = np.unique(np.concatenate(begins))
        segments = [each.searchsorted(starts, "right") - 1 for each in begins]
        stops: Any = np.min(
            [np.where(i < 0, -np.inf, e[i]) for e, i in zip(ends, segments, strict=True)], 0
        )
        return starts[stops >= starts], stops[stops >= starts]

    def _validate_grid_size(self, sample_count: float, row_count: int) -> None:
        if sample_count > max(_MAX_UPSAMPLING * row_count, _MIN_CHECKED_GRID):
            raise InputError(
                f"Resampling {self.name} would make {sample_count:,.0f} samples from {row_count:,} "
                f"rows. Set {format_option('time_unit')} if its times have another unit, or lower "
                f"{format_option('rate')} or {format_option('outage')}."
            )

    def _validate_window_rates(
        self, sensor: int, times: NDArray[Any], lows: Indices, highs: Indices
    ) -> None:
        """Reject a window in which the rate has changed, unless resampling compensates for it."""
        sampling, kind, period = self.schema.sampling, self.kinds[sensor], self.periods[sensor]
        size = sampling.packet_size
        min_count = _RATE_CHECK_STEPS * size
        # Each window is checked, and with a wider tolerance each short range within the windows.
        ranges = np.append(np.arange(lows[0] + min_count, highs[-1], min_count // 2), highs - 1)
        lasts = np.append(highs - 1, ranges)
        factors = np.repeat([1.1, rates.MAX_SLOWDOWN], [len(lows), len(ranges)])
        lows = np.minimum(np.append(lows, ranges), lasts - min_count).clip(0)
        low, high = period / factors, period * factors
        if self.is_resampled:
            expected = sampling.period_ratios.get(kind or "", 1) * (sampling.period or 1)
            low, high = 0 * factors, np.full(len(factors), rates.MAX_SLOWDOWN * expected)
        counts = lasts - lows
        means = (times[lasts] - times[lows]).astype(float) / counts.clip(1)
        for index in np.flatnonzero(((means < low) | (means > high)) & (2 * counts >= min_count)):
            selected = times[lows[index] : lasts[index] + 1]
            steps = (selected[size:] - selected[:-size]).astype(float) / size
            # Lost rows lengthen a few steps. A changed rate shifts significantly more than half.
            shifted = max((steps < low[index]).sum(), (steps > high[index]).sum())
            is_changed = shifted >= min(len(steps) / 2 + 2 * len(steps) ** 0.5, len(steps))
            if is_changed and (size > 1 or fit_clock(selected).is_even):
                raise self._make_rate_error(period, steps, selected[0])

    def _make_rate_error(self, period: float, steps: Floats, time: Any) -> InputError:
        unit, changed = self.schema.sampling.period_unit, float(np.median(steps))
        rate = float(f"{1 / (max(period, changed) * unit):.3g}") if unit else None
        return InputError(
            f"The sampling rate changes within {self.name}: it is sampled "
            f"{rates.format_rate(period, unit)} at first, and {rates.format_rate(changed, unit)} "
            f"near time {time}. Split the recording there, or train with "
            f"{format_option('rate', rate)}, which resamples all of it."
        )

    def _validate_aligned(self, times: list[NDArray[Any]], is_last: bool) -> None:
        """Windows that count rows need equal times in all sensors. One may end slightly early."""
        totals = self.dropped + np.array(list(map(len, times)))
        count = min(map(len, times))
        is_uneven = is_last and not self.is_live and np.ptp(totals) > 0.02 * totals.max() + 1
        if is_uneven or any(not np.array_equal(t[:count], times[0][:count]) for t in times[1:]):
            raise InputError(
                f"The channels of {self.name} were not sampled at the same times, so no window of "
                f"rows fits them all. Give their times, and a duration such as "
                f"{format_option('window', '2s')}."
            )
