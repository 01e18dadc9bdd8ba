"""The position of windows in their recordings: their order, and which of them share samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats, Indices, SeriesMetadata


@dataclass(frozen=True, eq=False)
class WindowTimeline:
    """Each window's start and end, as ranks on one axis that holds all recordings end to end."""

    recordings: Indices
    starts: Indices
    ends: Indices

    @staticmethod
    def has_window_keys(series: SeriesMetadata) -> bool:
        return "key:start" in series.frame and "key:end" in series.frame

    @classmethod
    def from_series(cls, series: SeriesMetadata) -> Self | None:
        """Return None unless the series were read as windows or were found to overlap."""
        if cls.has_window_keys(series):
            columns = ["id", "key:start", "key:end"]
        elif "overlap:recording" in series.frame:
            columns = ["overlap:recording", "overlap:start", "overlap:end"]
        else:
            return None
        recordings, _ = pd.factorize(series.frame[columns[0]])
        ranks, times = pd.factorize(pd.concat(series.frame[c] for c in columns[1:]), sort=True)
        starts, ends = ranks.reshape(2, -1) + recordings * len(times)
        return cls(recordings, starts, ends)

    def rank_windows(self) -> Indices:
        """Return the index of each window within its recording."""
        ranks = pd.Series(self.starts).groupby(self.recordings).rank(method="first")
        return ranks.to_numpy(dtype=np.int64) - 1

    def compute_progress(self) -> Floats:
        """Return each window's relative position in its recording, from 0 to 1."""
        return (self.rank_windows() + 0.5) / np.bincount(self.recordings)[self.recordings]

    def count_overlapping_windows(self) -> int:
        """Return the median number of windows that start within a window, including itself."""
        starts = np.sort(self.starts)
        counts = starts.searchsorted(self.ends, "right") - starts.searchsorted(self.starts)
        return int(np.median(counts))

    def exclude_overlaps(self, rows: Indices, test_rows: Indices) -> Indices:
        """Return the `rows` that overlap neither a test window nor the full window before one."""
        by_end = np.argsort(self.ends)
        previous = by_end[np.maximum(self.ends[by_end].searchsorted(self.starts[test_rows]) - 1, 0)]
        is_same_recording = self.recordings[previous] == self.recordings[test_rows]
        starts = self.starts[np.where(is_same_recording, previous, test_rows)]
        order = np.argsort(starts)
        max_ends = np.append(-1, np.maximum.accumulate(self.ends[test_rows][order]))
        is_clear = (
            max_ends[starts[order].searchsorted(self.ends[rows], "right")] < self.starts[rows]
        )
        return rows[is_clear]
