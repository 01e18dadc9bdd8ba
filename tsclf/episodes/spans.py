"""The interval of its recording to which the prediction of each window applies."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices, Schema


@dataclass(frozen=True, eq=False)
class EpisodeSpans:
    """Non-overlapping intervals, one per window, that cover each sample of a segment once.

    A segment is a run of windows of one recording without an outage. `starts` and `ends` are the
    times of the first and last sample of a span: numbers, or nanoseconds for datetimes.
    """

    ids: NDArray[Any]
    starts: NDArray[Any]
    ends: NDArray[Any]
    periods: Floats
    """The sampling period of each window."""
    is_segment_start: NDArray[np.bool_]
    """Whether a window is the first of its segment."""
    seconds_per_unit: float | None
    """The seconds per time unit, if known."""
    _dtype: Any

    @classmethod
    def from_windows(cls, windows: pd.DataFrame, schema: Schema, centred: bool = False) -> Self:
        """`windows` has `id`, `start` and `end`, sorted by time within each id.

        A window is labeled by its last row, so its span is the rows that it adds to the previous
        window. A `centred` window has one label for all its rows, and its span is its center.
        """
        ids, windowing = windows["id"].to_numpy(), schema.windowing
        size, step = windowing.size or 1, windowing.step or 1
        firsts, lasts = _convert_to_numbers(windows["start"]), _convert_to_numbers(windows["end"])
        is_new = np.append(True, ids[1:] != ids[:-1])
        gaps = np.append(0, firsts[1:] - lasts[:-1])
        if size > 1:
            periods = (lasts - firsts) / (size - 1)
        else:
            periods = np.full(len(ids), np.median(gaps[~is_new]) / step if any(~is_new) else 1)
        skipped = max(step - size, 0)
        opens = is_new | (gaps > (skipped + windowing.outage + 1e-6) * periods)

        overlap = np.where(opens, 0, np.maximum(np.rint(1 - gaps / periods), 0))
        half_overlap = overlap // 2 if centred else np.zeros(len(ids))
        ends = lasts - _cast_durations(np.append(half_overlap[1:], 0) * periods, lasts)
        next_starts = np.append(ends[:1], ends[:-1]) + _cast_durations(periods, lasts)
        starts = np.where(overlap > 0, np.minimum(next_starts, ends), firsts)
        dtype = windows["end"].dtype
        seconds = 1e-9 if dtype.kind in "mM" else schema.sampling.time_unit
        return cls(ids, starts, ends, periods, opens, seconds, dtype)

    def find_runs(self, codes: Indices) -> tuple[Indices, Indices]:
        """Return the first and last window index of each run of one code within a segment."""
        firsts = np.flatnonzero(self.is_segment_start | np.append(True, np.diff(codes) != 0))
        return firsts, np.append(firsts[1:], len(codes)) - 1

    def to_frame(self, firsts: Indices, lasts: Indices) -> pd.DataFrame:
        """Return `id`, `start` and `end` of the runs, in the time type of the windows."""
        times = {
            "start": self._convert_to_times(self.starts[firsts]),
            "end": self._convert_to_times(self.ends[lasts]),
        }
        return pd.DataFrame({"id": self.ids[firsts]} | times)

    @property
    def durations(self) -> Floats:
        """In seconds if the time unit is known, and otherwise in rows."""
        lengths = self.ends - self.starts + self.periods
        return lengths * self.seconds_per_unit if self.seconds_per_unit else lengths / self.periods

    def _convert_to_times(self, numbers: NDArray[Any]) -> Any:
        if self._dtype.kind in "mM":
            if zone := getattr(self._dtype, "tz", None):
                return pd.to_datetime(numbers, utc=True).tz_convert(zone).astype(self._dtype)
            return numbers.astype(f"{self._dtype.kind}8[ns]").astype(self._dtype)
        # Remove the floating-point error from adding a period to a time.
        return (
            np.array([float(f"{n:.15g}") for n in numbers]) if self._dtype.kind == "f" else numbers
        )


def _convert_to_numbers(times: pd.Series) -> NDArray[Any]:
    return times.dt.as_unit("ns").array.asi8 if times.dtype.kind in "mM" else times.to_numpy()


def _cast_durations(lengths: Floats, template: NDArray[Any]) -> NDArray[Any]:
    """Cast to the type of `template`, because float64 cannot hold epoch nanoseconds exactly."""
    return lengths if template.dtype.kind == "f" else np.rint(lengths).astype(template.dtype)
