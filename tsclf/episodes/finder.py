"""Smooths window predictions into episodes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.durations import parse_duration_seconds
from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Floats, Indices, Schema
from tsclf.episodes.spans import EpisodeSpans
from tsclf.episodes.transitions import Transitions

UNUSABLE = -1
"""The code of a window that cannot be classified."""
_MIN_PROBABILITY = 1e-6


@dataclass(frozen=True, eq=False)
class Episodes:
    spans: EpisodeSpans
    codes: Indices
    """The class of each window."""
    is_too_short: NDArray[np.bool_]
    """For each window, whether its segment is shorter than `min_duration`."""

    def to_frame(self, labels: NDArray[Any], proba: Floats) -> pd.DataFrame:
        """Return one row per episode. The last of `labels` is the label of `UNUSABLE`, if any.

        `confidence` is the mean probability of the episode's class over its windows.
        """
        firsts, lasts = self.spans.find_runs(self.codes)
        class_proba = np.where(
            self.codes == UNUSABLE, np.nan, proba[np.arange(len(proba)), self.codes]
        )
        frame = self.spans.to_frame(firsts, lasts).assign(
            prediction=labels[self.codes[firsts]],
            confidence=np.add.reduceat(class_proba, firsts) / (lasts - firsts + 1),
        )
        return frame[~self.is_too_short[firsts]].reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class EpisodeFinder:
    """Finds episodes in the windows of `schema`. `min_duration` is in rows, or text such as 3s.

    `centred` is true for a model that was trained on labels of entire series, not of last rows.
    """

    transitions: Transitions
    schema: Schema
    centred: bool = False
    min_duration: int | str | None = None

    def __post_init__(self) -> None:
        if not self.schema.windowing.size:
            raise InputError(
                "Episodes are runs of windows, and this input is not cut into windows. Add "
                f"{format_option('window')}, or omit {format_option('episodes', True)}."
            )

    def find(self, windows: pd.DataFrame, proba: Floats, decided: Indices) -> Episodes:
        """`windows` has `id`, `start` and `end`, and holds complete recordings sorted by time."""
        from tsclf.episodes.viterbi import decode_viterbi

        spans = EpisodeSpans.from_windows(windows, self.schema, self.centred)
        is_usable = decided != UNUSABLE
        spans = replace(
            spans, is_segment_start=spans.is_segment_start | np.append(True, np.diff(is_usable))
        )
        stride = (self.schema.windowing.step or 1) / (self.schema.windowing.size or 1)
        log_priors, log_transitions = (
            np.log(self.transitions.priors),
            self.transitions.compute_log_probabilities(stride),
        )
        # Overlapping windows share samples, whose evidence must count only once.
        evidence = (_compute_log_proba(proba, decided) - log_priors) * min(stride, 1.0)

        codes, is_too_short = decided.copy(), np.zeros(len(decided), dtype=bool)
        for first, last in zip(*spans.find_runs(np.zeros_like(decided)), strict=True):
            segment = slice(first, last + 1)
            latest_starts = self._find_latest_starts(spans, segment)
            is_too_short[segment] = latest_starts[-1] < 0
            if is_usable[first]:
                latest_starts[-1] = max(latest_starts[-1], 0)
                codes[segment] = decode_viterbi(
                    evidence[segment], log_transitions, log_priors, latest_starts
                )
        return Episodes(spans, codes, is_too_short)

    def _find_latest_starts(self, spans: EpisodeSpans, segment: slice) -> Indices:
        """Return, for each window, the last window at which an episode ending there may start."""
        origin, period = spans.starts[segment.start], np.median(spans.periods[segment])
        starts, ends = spans.starts[segment] - origin, spans.ends[segment] - origin
        if not isinstance(self.min_duration, str):
            min_length = ((self.min_duration or 1) - 1) * float(period)
        elif spans.seconds_per_unit:
            min_length = parse_duration_seconds(self.min_duration) / spans.seconds_per_unit
        else:
            raise InputError(
                f"{format_option('min_duration', self.min_duration)} needs times in a known unit. "
                f"Give {format_option('rate')}, or give the duration as a count of rows."
            )
        latest_starts = np.searchsorted(starts, ends - min_length + 1e-6 * period, side="right") - 1
        return np.minimum(latest_starts, np.arange(len(latest_starts)))


def _compute_log_proba(proba: Floats, decided: Indices) -> Floats:
    """Return log probabilities. Where thresholds overrode the argmax, the two are swapped."""
    logs = np.log(np.maximum(proba, _MIN_PROBABILITY))
    rows, argmax = np.arange(len(logs)), logs.argmax(axis=1)
    logs[rows, decided], logs[rows, argmax] = logs[rows, argmax], logs[rows, decided]
    return logs
