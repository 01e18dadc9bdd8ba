"""Clusters of series that are copies of each other, exactly or up to rounding, jitter or scale."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.validation.overlaps import find_first_occurrences, label_components

MAX_DISTANCE = 0.01
"""Between near-duplicates, as a fraction of the series' standard deviation."""
_MIN_GAP_RATIO = 5
"""Every other series is this many times further away, or the series are merely similar."""
_MAX_CLUSTER_SIZE = 64
_QUERY_ROWS = 20_000


def find_duplicate_clusters(series: SeriesMetadata) -> Indices | None:
    """Return a cluster id for each series, or None if no series has a duplicate.

    Constant series are not duplicates, because idle sensors produce them in new data too.
    """
    frame = series.frame
    if "duplicate_cluster" not in frame and "digest" not in frame:
        return None
    clusters = frame["duplicate_cluster"] if "duplicate_cluster" in frame else _cluster(series)
    codes, distinct = pd.factorize(clusters)
    return codes if len(distinct) < len(series) else None


def find_constant_series(series: SeriesMetadata) -> NDArray[np.bool_]:
    if not len((lows := series.lows).columns):
        return np.zeros(len(series), dtype=bool)
    return ~(lows.to_numpy() < series.highs.to_numpy()).any(axis=1)


def _cluster(series: SeriesMetadata) -> Indices:
    sketches, rows = series.sketches, np.flatnonzero(~find_constant_series(series))
    sources, targets = [rows], [rows[find_first_occurrences(series.digests[rows])]]
    if sketches is not None:
        rows = rows[(sources[0] == targets[0]) & np.isfinite(sketches[rows]).all(axis=1)]
        # A k-d tree cannot split equal points, and would compare all their pairs.
        firsts = rows[find_first_occurrences(hash_rows(sketches[rows]))]
        distinct = rows[rows == firsts]
        sources += [rows, distinct]
        targets += [firsts, distinct[_find_representatives(sketches[distinct])]]
    return label_components(np.concatenate(sources), np.concatenate(targets), len(series))


def hash_rows(matrix: NDArray[np.generic]) -> Indices:
    return pd.util.hash_pandas_object(pd.DataFrame(matrix), index=False).to_numpy().view(np.int64)


def _find_representatives(sketches: NDArray[np.float32]) -> Indices:
    """Return for each sketch the lowest index in the isolated cluster around it."""
    from scipy.spatial import KDTree

    representatives = np.arange(len(sketches))
    tree = KDTree(sketches, balanced_tree=False, compact_nodes=False)
    # In the tree's own order, successive queries visit the same nodes.
    for rows in np.array_split(tree.indices, 1 + len(sketches) // _QUERY_ROWS):
        nearest, _ = tree.query(sketches[rows], [2], distance_upper_bound=MAX_DISTANCE)
        rows = rows[np.isfinite(nearest[:, 0])]
        distances, neighbors = tree.query(
            sketches[rows],
            _MAX_CLUSTER_SIZE + 1,
            distance_upper_bound=_MIN_GAP_RATIO * MAX_DISTANCE,
        )
        inner, outer = distances[:, :-1], distances[:, 1:]
        is_before_gap = (inner <= MAX_DISTANCE) & (outer >= _MIN_GAP_RATIO * inner)
        is_member = np.logical_or.accumulate(is_before_gap[:, ::-1], axis=1)[:, ::-1]
        representatives[rows] = np.where(is_member, neighbors[:, :-1], rows[:, None]).min(axis=1)
    return representatives
