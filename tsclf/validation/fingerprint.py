"""Hashes by which a model recognizes its training series and groups, without storing them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.validation.duplicates import find_constant_series, find_duplicate_clusters, hash_rows

MAX_HASHES = 32_768
"""Of each kind in a model file. A larger training set is represented by its smallest hashes."""
_GRID_SPACING = 0.004
"""Sketches are quantized to this grid, so that a rounded copy has the same hash."""
_MAX_COLLISION_RATE = 0.01


@dataclass(frozen=True, eq=False)
class TrainingOverlap:
    """Which of the scored series a model has seen."""

    is_training_series: NDArray[np.bool_]
    is_training_group: NDArray[np.bool_]
    series_count: int
    """The number of training series among them. An estimate unless `is_exact`."""
    group_count: int
    is_exact: bool
    """False if the model holds only a sample of its hashes, so the masks miss some series."""


@dataclass(frozen=True, eq=False)
class TrainingFingerprint:
    """Each array holds the smallest hashes, which are a uniform sample of all."""

    digests: Indices
    sketch_hashes: Indices
    group_hashes: Indices
    is_exact: bool

    @classmethod
    def from_series(cls, series: SeriesMetadata, max_count: int = MAX_HASHES) -> Self:
        digests, sketch_hashes = _hash_series(series)
        is_varying = ~find_constant_series(series)
        digests, sketch_hashes = digests[is_varying], sketch_hashes[is_varying]
        # Where unrelated training series share grid cells, new series would share them too.
        clusters = find_duplicate_clusters(series)
        cluster_count = len(digests if clusters is None else pd.unique(clusters[is_varying]))
        if len(pd.unique(sketch_hashes)) < (1 - _MAX_COLLISION_RATE) * cluster_count:
            sketch_hashes = sketch_hashes[:0]
        digests, sketch_hashes, group_hashes = (
            np.sort(pd.unique(hashes))[:max_count].copy()
            for hashes in (digests, sketch_hashes, _hash_groups(series))
        )
        return cls(digests, sketch_hashes, group_hashes, len(series) <= max_count)

    def find_overlap(self, series: SeriesMetadata) -> TrainingOverlap:
        """Compare `series` with the training series and groups."""
        digests, sketch_hashes = _hash_series(series)
        is_identical = np.isin(digests, self.digests)
        is_near = np.isin(sketch_hashes, self.sketch_hashes) & ~find_constant_series(series)
        group_hashes = _hash_groups(series)
        is_known_group = np.zeros(len(series), dtype=bool)
        is_known_group[: len(group_hashes)] = np.isin(group_hashes, self.group_hashes)
        shared_groups = np.intersect1d(group_hashes, self.group_hashes)
        series_count = int((is_identical | is_near).sum())
        if not self.is_exact:
            series_count = max(
                _estimate_count(is_identical, digests, self.digests),
                _estimate_count(is_near, sketch_hashes, self.sketch_hashes),
            )
        return TrainingOverlap(
            is_identical | is_near,
            is_known_group,
            series_count,
            len(shared_groups),
            self.is_exact,
        )

    def to_state(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            state["digests"], state["sketch_hashes"], state["group_hashes"], state["is_exact"]
        )


def _hash_series(series: SeriesMetadata) -> tuple[Indices, Indices]:
    if (sketches := series.sketches) is None:  # features that an earlier release stored
        return series.digests, series.digests
    return series.digests, hash_rows(np.floor(sketches / _GRID_SPACING))


def _hash_groups(series: SeriesMetadata) -> Indices:
    """The group 7 has the same hash as 7.0 and "7"."""
    if series.groups is None:
        return np.empty(0, np.int64)
    codes, groups = pd.factorize(series.groups, use_na_sentinel=False)
    names = np.array([str(group).removesuffix(".0") for group in groups], dtype=object)
    return pd.util.hash_array(names).view(np.int64)[codes]


def _estimate_count(is_match: NDArray[np.bool_], hashes: Indices, sample: Indices) -> int:
    """Scale the matches up from the range of hashes that `sample` covers."""
    if not is_match.any():
        return 0
    return round(is_match.sum() / np.mean(hashes <= sample[-1]))
