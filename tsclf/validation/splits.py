"""The training rows and test rows of each fold."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.sizes import get_fold_count
from tsclf.core.errors import InputError, format_option, warn
from tsclf.core.signals import Floats, Indices, SeriesMetadata
from tsclf.validation.assignment import assign_folds
from tsclf.validation.duplicates import find_duplicate_clusters
from tsclf.validation.timeline import WindowTimeline
from tsclf.validation.units import (
    encode_groups,
    has_several_recordings,
    merge_duplicate_units,
    split_into_blocks,
)

Method = Literal["auto", "holdout", "kfold", "group", "time"]
Pair = tuple[Indices, Indices]

DEFAULT_FOLD_COUNT = 5
_ALWAYS_TRAIN = -1

_ONE_RECORDING = (
    "There are too few recordings to hold one out. The scores come from later windows of the same "
    "recording, so a new recording may score lower."
)
_ONE_RECORDING_PER_CLASS = (
    "There are too few recordings of each class to hold one out. The scores come from later "
    "windows of the same recordings, so they say nothing about new recordings. Give two or more "
    "recordings of each class."
)
_FEW_ORIGINALS = (
    "Nearly all series are copies of a few, too few to hold any out. The scores come from copies "
    "of training series, so they say nothing about new ones. Give more series that differ."
)


@dataclass(frozen=True, eq=False)
class Splits:
    pairs: list[Pair]
    """Training rows and test rows, both ascending. No row is tested twice."""
    description: str
    units: Indices | None
    """Each series' independent unit, or None if every series is one."""
    is_holdout: bool
    """Whether one fixed part was set aside, as opposed to cross-validation."""
    is_forward: bool = False
    """Whether each fold tests on rows that are later than its training rows."""
    notes: tuple[str, ...] = ()

    @property
    def is_partition(self) -> bool:
        """Whether each fold trains on all other rows, so that leave-one-unit-out is as safe."""
        sizes = {len(train) + len(test) for train, test in self.pairs}
        row_count = len(np.unique(np.concatenate([rows for pair in self.pairs for rows in pair])))
        return not (self.is_holdout or self.is_forward) and sizes == {row_count}


def make_splits(
    series: SeriesMetadata,
    strata: Indices,
    *,
    method: Method = "auto",
    folds: int | None = None,
    holdout: float = 0.2,
    seed: int | None = 0,
    are_classes: bool = True,
    indicators: NDArray[np.bool_] | None = None,
) -> Splits:
    """Split `series` so that no independent unit is on both sides of a fold.

    `strata` are the classes, or quantile bands of a numeric target. Windows are split forward in
    time only if `method` is "time" or there are too few recordings. "holdout" and `folds=1` set
    one part aside, which is also the default for large data. If a series can have several labels,
    the folds balance each column of `indicators`.
    """
    if folds is None:
        folds = DEFAULT_FOLD_COUNT if method == "kfold" else get_fold_count(len(strata))
    is_holdout = method == "holdout" or folds == 1
    fractions = np.array([holdout, 1 - holdout]) if is_holdout else np.full(folds, 1 / folds)
    groups, timeline = _validate_groups(series, method), WindowTimeline.from_series(series)
    duplicates = find_duplicate_clusters(series)
    rng, rows = np.random.default_rng(seed), np.arange(len(strata))

    def build_splits(pairs: list[Pair], manner: str, units: Indices | None) -> Splits | None:
        usable = _purge_pairs(pairs, strata if are_classes else rows, timeline, duplicates)
        if not usable:
            return None
        fraction = len(usable[0][1]) / len(rows)
        kind = f"{len(usable)}-fold cross-validation" if usable[1:] else f"{fraction:.0%} hold-out"
        return Splits(usable, f"{kind} {manner}", units, is_holdout)

    def split_units(units: Indices | None, manner: str) -> Splits | None:
        units = merge_duplicate_units(units, duplicates)
        fold = assign_folds(strata if indicators is None else indicators, units, fractions, rng)
        if are_classes:
            _pin_required_units(fold, strata, rows if units is None else units, is_holdout, groups)
        tested = range(1 if is_holdout else len(fractions))
        return build_splits([(rows[fold != k], rows[fold == k]) for k in tested], manner, units)

    def split_forward() -> Splits | None:
        # Each fold trains on at least half of the data.
        cuts = np.array([1 - holdout]) if is_holdout else np.linspace(0.5, 1, folds, endpoint=False)
        block = cuts.searchsorted(compute_progress(series), "right") - 1
        pairs = [(rows[block < k], rows[block == k]) for k in range(len(cuts))]
        manner = "forward in time" + (" by group" if groups is not None else "")
        manner += ", with a gap" if timeline else ""
        units = split_into_blocks(series, timeline) if timeline and groups is None else groups
        splits = build_splits(pairs, manner, merge_duplicate_units(units, duplicates))
        return splits and replace(splits, is_forward=True)

    def split_windows(timeline: WindowTimeline) -> Splits | None:
        is_read = WindowTimeline.has_window_keys(series)
        manner = "by recording" if is_read else "with overlapping series held out together"
        is_several = has_several_recordings(timeline)
        is_confounded = (
            are_classes and _find_unshared_rows(strata, timeline.recordings).mean() > 0.5
        )
        if (
            is_several
            and not is_confounded
            and (splits := split_units(timeline.recordings, manner))
        ):
            return splits
        if not (splits := split_forward()):  # the recordings are too short for a gap
            return split_units(timeline.recordings, manner)
        if not is_several:
            return replace(splits, notes=(_ONE_RECORDING,))
        warn(_ONE_RECORDING_PER_CLASS)
        description = f"{splits.description}, within the same recordings"
        notes = (_ONE_RECORDING_PER_CLASS,)
        return replace(splits, description=description, units=timeline.recordings, notes=notes)

    if method == "time":
        splits = split_forward()
    elif groups is not None:
        splits = split_units(groups, "by group")
    elif timeline is not None:
        splits = split_windows(timeline)
    else:
        stratum = "label" if indicators is not None else "class" if are_classes else "target"
        splits = split_units(None, f"stratified by {stratum}")
    if splits is None and duplicates is not None:
        distinct = SeriesMetadata(series.frame.assign(duplicate_cluster=rows))
        options: Any = {"method": method, "folds": folds, "holdout": holdout, "seed": seed}
        splits = make_splits(
            distinct, strata, are_classes=are_classes, indicators=indicators, **options
        )
        warn(_FEW_ORIGINALS)
        return replace(
            splits,
            description=f"{splits.description}, with copies on both sides",
            units=merge_duplicate_units(splits.units, duplicates),
            notes=(*splits.notes, _FEW_ORIGINALS),
        )
    if splits is None:
        minimum = "two classes" if are_classes else "two series"
        raise InputError(
            f"Cannot validate on {len(rows):,} series: no split leaves {minimum} to learn from and "
            "a series to score. Give more series, or more groups."
        )
    return splits


def _validate_groups(series: SeriesMetadata, method: Method) -> Indices | None:
    if (groups := encode_groups(series)) is not None:
        return groups
    if method == "group":
        raise InputError(
            f"{format_option('validation', 'group')} needs two groups or more. Name their column "
            f"with {format_option('group')}."
        )
    if series.groups is not None:
        warn("All series are of one group, so the scores say nothing about other groups.")
    return None


def _purge_pairs(
    pairs: list[Pair], strata: Indices, timeline: WindowTimeline | None, duplicates: Indices | None
) -> list[Pair]:
    """Drop training rows that repeat a test row, and then the pairs with fewer than two strata."""
    usable = []
    for train, test in pairs:
        if timeline:
            train = timeline.exclude_overlaps(train, test)
        if duplicates is not None:
            train = train[~np.isin(duplicates[train], duplicates[test])]
        if len(test) and len(np.unique(strata[train])) > 1:
            usable.append((train, test))
    return usable


def compute_progress(series: SeriesMetadata) -> Floats:
    """Return each series' relative time, from 0 to 1. Without windows it follows the row order."""
    if (groups := encode_groups(series)) is not None:
        return groups / groups.max()
    if timeline := WindowTimeline.from_series(series):
        return timeline.compute_progress()
    return (np.arange(len(series)) + 0.5) / len(series)


def _find_unshared_rows(classes: Indices, units: Indices) -> NDArray[np.bool_]:
    """Return the mask of the rows whose class occurs in only one unit."""
    grouped = pd.Series(units).groupby(classes)
    return (grouped.transform("min") == grouped.transform("max")).to_numpy()


def _pin_required_units(
    fold: Indices, classes: Indices, units: Indices, is_holdout: bool, groups: Indices | None
) -> None:
    """Keep in training each unit without which a class cannot be learned.

    Unless the model of a single hold-out is kept, the user's `groups` are tested regardless, and
    so are units that hold most of the rows.
    """
    is_required = np.isin(units, units[_find_unshared_rows(classes, units)])
    if groups is None and is_required.mean() <= 0.5:
        fold[is_required] = _ALWAYS_TRAIN
    if is_holdout:
        for code in np.setdiff1d(classes, classes[fold != 0]):
            is_required = units == units[np.argmax(classes == code)]
            if (fold[~is_required] == 0).any():
                fold[is_required] = _ALWAYS_TRAIN
