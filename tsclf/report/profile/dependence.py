"""Duplicates and overlapping windows, within and between the training and the test data."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.validation.overlaps import BatchMapper
from tsclf.validation.units import annotate_dependence, find_independent_units


class SplitDependence(NamedTuple):
    """The dependence among the series of one input."""

    duplicates: pd.DataFrame
    """Pairs each `row` with the first `original` row that it duplicates."""
    overlapping_count: int
    """The number of pre-cut windows that share samples with another."""
    unit_count: int
    """The number of independent units, as validation defines them."""


class Dependence(NamedTuple):
    training: SplitDependence
    test: SplitDependence | None
    leaked_duplicates: pd.DataFrame
    """Pairs each test `row` with the first `original` training row that it duplicates."""
    leaked_window_count: int
    """The number of other test series that were cut from a recording of the training data."""


def find_dependence(
    training: SeriesMetadata, test: SeriesMetadata | None, map_batches: BatchMapper
) -> Dependence:
    """`map_batches` covers the batches of `training`, followed by those of `test`."""
    combined = training if test is None else SeriesMetadata.concat([training, test])
    annotations = annotate_dependence(combined, map_batches).frame.drop(
        columns=list(combined.frame)
    )
    training_part, test_part = annotations[: len(training)], annotations[len(training) :]
    leaked = _match_rows(
        *(part["duplicate_cluster"].to_numpy() for part in (test_part, training_part))
    )
    leaked_window_count = 0
    if "overlap:recording" in annotations:
        is_leaked = test_part["overlap:recording"].isin(training_part["overlap:recording"])
        leaked_window_count = len(np.setdiff1d(np.flatnonzero(is_leaked), leaked["row"]))
    return Dependence(
        _describe_split(training, training_part),
        None if test is None else _describe_split(test, test_part),
        leaked,
        leaked_window_count,
    )


def _describe_split(series: SeriesMetadata, annotations: pd.DataFrame) -> SplitDependence:
    clusters = annotations["duplicate_cluster"].to_numpy()
    overlapping_count = 0
    if "overlap:recording" in annotations:
        by_recording = annotations.groupby("overlap:recording")["duplicate_cluster"]
        overlapping_count = int((by_recording.transform("nunique") > 1).sum())
    if not overlapping_count:
        annotations = annotations[["duplicate_cluster"]]
    units = find_independent_units(
        SeriesMetadata(series.frame.join(annotations.reset_index(drop=True)))
    )
    unit_count = len(series) if units is None else len(pd.unique(units))
    duplicates = _match_rows(clusters, clusters).query("row != original")
    return SplitDependence(duplicates, overlapping_count, unit_count)


def _match_rows(clusters: Indices, reference_clusters: Indices) -> pd.DataFrame:
    distinct, first_rows = np.unique(reference_clusters, return_index=True)
    matches = pd.Index(distinct).get_indexer(clusters)
    rows = np.flatnonzero(matches >= 0)
    return pd.DataFrame({"row": rows, "original": first_rows[matches[rows]]})
