"""Independent units: sets of series that are held out together and count as one observation.

Groups, recordings, duplicates and overlapping windows all end up as the same unit ids.
"""

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.validation.duplicates import find_duplicate_clusters
from tsclf.validation.overlaps import (
    BatchMapper,
    find_first_occurrences,
    label_components,
    locate_overlapping_series,
)
from tsclf.validation.timeline import WindowTimeline

_MAX_RECORDING_FRACTION = 0.8
_MAX_LABEL_BANDS = 8


def annotate_dependence(series: SeriesMetadata, map_batches: BatchMapper) -> SeriesMetadata:
    """Return `series` with their duplicate clusters and overlaps, which takes a pass over them."""
    clusters = find_duplicate_clusters(series)
    columns = {"duplicate_cluster": np.arange(len(series)) if clusters is None else clusters}
    if not WindowTimeline.has_window_keys(series):
        spans = locate_overlapping_series(series, map_batches)
        columns |= {f"overlap:{name}": values for name, values in spans.items()}
    return SeriesMetadata(series.frame.assign(**columns))


def find_independent_units(series: SeriesMetadata) -> Indices | None:
    """Return a unit id for each series, or None if every series is independent.

    The units are the groups, or else the recordings, or else blocks of the one recording.
    """
    units, timeline = encode_groups(series), WindowTimeline.from_series(series)
    if units is None and timeline is not None:
        is_by_recording = has_several_recordings(timeline)
        units = timeline.recordings if is_by_recording else split_into_blocks(series, timeline)
    return merge_duplicate_units(units, find_duplicate_clusters(series))


def encode_groups(series: SeriesMetadata) -> Indices | None:
    """Return the groups numbered by first appearance, or None if there are fewer than two."""
    if series.groups is None:
        return None
    groups, names = pd.factorize(series.groups, use_na_sentinel=False)
    return groups if len(names) > 1 else None


def has_several_recordings(timeline: WindowTimeline) -> bool:
    """Return whether enough windows remain to train on when any one recording is held out."""
    sizes = np.bincount(timeline.recordings)
    return bool(sizes.max() <= _MAX_RECORDING_FRACTION * sizes.sum())


def split_into_blocks(series: SeriesMetadata, timeline: WindowTimeline) -> Indices:
    """Return block ids for the method of batch means.

    A block grows with the data, and spans two disjoint windows and the labels' correlation time.
    """
    length = max(2 * timeline.count_overlapping_windows(), round(len(series) ** (1 / 3)))
    if series.labels is not None:
        length = max(length, _estimate_correlation_time(series.labels[timeline.starts.argsort()]))
    blocks = timeline.recordings * len(series) + timeline.rank_windows() // length
    return pd.factorize(blocks)[0]


def merge_duplicate_units(units: Indices | None, duplicates: Indices | None) -> Indices | None:
    """Merge each unit that mostly duplicates an earlier unit into that one.

    A few shared series merge nothing, because they could chain all the groups into one.
    """
    if units is None or duplicates is None:
        return duplicates if units is None else units
    origins = units[find_first_occurrences(duplicates)]
    sizes = np.bincount(units)
    pairs, counts = np.unique(units * len(sizes) + origins, return_counts=True)
    sources, targets = np.divmod(pairs, len(sizes))
    is_majority = 2 * counts > sizes[sources]
    components = label_components(sources[is_majority], targets[is_majority], len(sizes))
    return pd.factorize(components[units])[0]


def _estimate_correlation_time(labels: np.ndarray) -> int:
    """Return the integrated autocorrelation time of `labels`, in windows."""
    is_numeric = labels.dtype.kind in "iuf"
    codes, distinct = pd.factorize(labels, sort=is_numeric, use_na_sentinel=False)
    bands = codes * min(_MAX_LABEL_BANDS, len(distinct)) // len(distinct)
    power = np.zeros(len(labels) + 1)
    for band in range(bands.max()):
        indicator = bands > band
        power += np.abs(np.fft.rfft(indicator - indicator.mean(), 2 * len(labels))) ** 2
    if not power.any():
        return 1
    autocovariance = np.fft.irfft(power)[: len(labels)]
    positive_lags = autocovariance[: np.argmax(autocovariance <= 0)]
    return round(2 * positive_lags.sum() / autocovariance[0] - 1)
