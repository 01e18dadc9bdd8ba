"""The result of one pass over the data: metadata for every series, and samples for a subset."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Channel, Indices, SeriesMetadata, Signals
from tsclf.metrics.labels import require_labels
from tsclf.report.profile.protocols import LabelProfiler

_MAX_UNLABELLED_SERIES = 400
_MAX_SERIES = 3_000
_MAX_TOTAL_SAMPLES = 2_000_000
_MAX_SAMPLES_PER_CHANNEL = 5_000
_MAX_SAMPLES_PER_SERIES = 40_000
_OUTLIER_FENCE = 3.0
"""The distance from the normal range that marks an outlier, in widths of that range."""


@dataclass(frozen=True, eq=False)
class DataSummary:
    """`sample` is stratified, and holds only the start of a very long series.

    It takes the series with the lowest digests, so it is independent of the batches and their
    order. Its strata are interleaved, so any prefix of it is stratified too.
    """

    series: SeriesMetadata
    sample: Signals
    sample_digests: Indices
    notes: Counter[str]
    profiler: LabelProfiler

    @classmethod
    def from_signals(cls, signals: Signals, profiler: LabelProfiler) -> Self:
        series = SeriesMetadata.from_signals(signals)
        length = min(_MAX_SAMPLES_PER_CHANNEL, _MAX_SAMPLES_PER_SERIES // len(signals.channels))
        cropped = {name: _crop(channel, length) for name, channel in signals.channels.items()}
        sample = _subsample(replace(signals, channels=cropped), series.digests, profiler)
        return cls(series, *sample, signals.notes, profiler)

    @classmethod
    def merge(cls, summaries: Iterable[DataSummary]) -> Self | None:
        """Return None if there are no series. The sample stays bounded during the iteration."""
        batches, notes = [], Counter[str]()
        merged: tuple[Signals, Indices] | None = None
        for summary in summaries:
            notes += summary.notes
            if len(summary.series):
                batches.append(summary.series)
                sample, digests = summary.sample, summary.sample_digests
                if merged:
                    sample = Signals.concat([merged[0], sample])
                    digests = np.append(merged[1], digests)
                merged = _subsample(sample, digests, summary.profiler)
        if merged is None:
            return None
        return cls(SeriesMetadata.concat(batches), *merged, notes, summary.profiler)

    @property
    def has_labels(self) -> bool:
        return self.series.labels is not None

    @property
    def labels(self) -> NDArray[Any]:
        return require_labels(self.series)

    @cached_property
    def classes(self) -> pd.Series:
        """The class name of each series."""
        return self.profiler.assign_classes(self.labels, self.labels)

    @cached_property
    def sample_classes(self) -> pd.Series:
        """The class name of each series of `sample`."""
        assert self.sample.labels is not None
        return self.profiler.assign_classes(self.sample.labels, self.labels)

    @cached_property
    def class_counts(self) -> pd.Series:
        """Empty if there are no labels."""
        if not self.has_labels:
            return pd.Series(dtype=np.int64)
        return self.profiler.count_classes(self.classes, self.labels)

    @cached_property
    def is_constant(self) -> pd.DataFrame:
        """Whether each series is constant or empty, with one column per channel."""
        return ~(self.series.highs > self.series.lows)

    @cached_property
    def outliers(self) -> pd.DataFrame:
        """`row`, `channel` and `value` of each series with a sample far out of the normal range."""
        frames = []
        all_lows, all_highs = self.series.lows, self.series.highs
        for channel in all_lows:
            lows, highs = all_lows[channel], all_highs[channel]
            lower = lows[np.isfinite(lows)].quantile(0.1, interpolation="higher")
            upper = highs[np.isfinite(highs)].quantile(0.9, interpolation="lower")
            values = lows.where(lower - lows > highs - upper, highs)
            excess = np.maximum(lower - lows, highs - upper)
            is_far = (upper > lower) & (excess > _OUTLIER_FENCE * (upper - lower))
            frame = pd.DataFrame({"channel": channel, "value": values, "excess": excess})
            frames.append(frame[np.isinf(values) | is_far])
        ranked = pd.concat(frames).sort_values("excess", ascending=False, kind="stable")
        return ranked.reset_index(names="row").drop_duplicates("row").drop(columns="excess")

    @property
    def missing_sample_count(self) -> int:
        return sum(count for note, count in self.notes.items() if note.startswith("missing sample"))


def _crop(channel: Channel, max_length: int) -> Channel:
    return replace(channel, stops=np.minimum(channel.stops, channel.starts + max_length))


def _subsample(
    signals: Signals, digests: Indices, profiler: LabelProfiler
) -> tuple[Signals, Indices]:
    _, rows = np.unique(digests, return_index=True)
    if signals.labels is None:
        strata, max_per_stratum = np.zeros(len(rows)), _MAX_UNLABELLED_SERIES
    else:
        strata, max_per_stratum = profiler.get_sampling_strata(signals.labels[rows])
    ranks = pd.Series(rows).groupby(strata, sort=False).cumcount().to_numpy()
    count = min((ranks < max_per_stratum).sum(), _MAX_SERIES)
    rows = rows[np.argsort(ranks, kind="stable")[:count]]
    rows = rows[signals.sizes[rows].cumsum() <= _MAX_TOTAL_SAMPLES]
    return signals[rows].pack(), digests[rows]
