"""Step 1: validate the settings, encode the labels and split the series."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.config.model import ModelConfig
from tsclf.core.config.sizes import get_fold_count, get_holdout_fraction
from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Floats, Indices, SeriesMetadata
from tsclf.core.task_registry import DEFAULT_TASK, get_task_type
from tsclf.execution import Executor
from tsclf.learners.lightgbm.cluster import validate_cluster
from tsclf.learners.lightgbm.parameters import validate_parameters
from tsclf.learners.problem import TrainingProblem
from tsclf.learners.registry import validate_members
from tsclf.tasks.base import Task
from tsclf.validation.sampling import sample_balanced
from tsclf.validation.splits import make_splits
from tsclf.validation.timeline import WindowTimeline
from tsclf.validation.units import has_several_recordings

type Problem = TrainingProblem[Task]

_MAX_SAMPLE_CELLS = 24_000_000


def create_problem(
    series: SeriesMetadata,
    config: ModelConfig,
    executor: Executor,
    task_name: str = DEFAULT_TASK,
    *,
    is_explicit: bool = False,
    classes: Sequence[Any] = (),
    rows: Indices | None = None,
    sample_weight: Floats | None = None,
    sizing_rows: Indices | None = None,
) -> Problem:
    """Train on `rows`, by default all, with the defaults that `sizing_rows` would get.

    `sample_weight` is positive in `rows`. `is_explicit` and `classes` are for `Task.fit`.
    """
    _validate_config(config, executor)
    rows = np.arange(len(series)) if rows is None else np.sort(rows)
    subset = series.take(rows)
    task = get_task_type(task_name).fit(subset, config, is_explicit, classes)
    validate_members(config, task)
    targets = task.encode_labels(subset.frame["label"].to_numpy())
    strata = task.compute_strata(targets)
    if sample_weight is None or not np.ptp(sample_weight[rows]):
        weights = task.compute_default_weights(targets)
    else:
        weights = sample_weight[rows] / sample_weight[rows].mean()

    sizing_series = subset if sizing_rows is None else series.take(sizing_rows)
    size, fold_count = len(sizing_series), config.folds
    if fold_count is None and config.validation != "kfold":
        fold_count = 1 if config.holdout else get_fold_count(size, _count_units(sizing_series))
    splits = make_splits(
        subset,
        strata,
        method=config.validation,
        folds=fold_count,
        holdout=config.holdout or get_holdout_fraction(size),
        seed=config.random_state,
        are_classes=task.has_discrete_strata,
        indicators=task.get_label_indicators(targets),
    )

    def expand_to_all_rows(values: Any) -> Any:
        expanded = np.zeros((len(series), *values.shape[1:]), values.dtype)
        expanded[rows] = values
        return expanded

    pairs = [(rows[train], rows[test]) for train, test in splits.pairs]
    units = None if splits.units is None else expand_to_all_rows(splits.units)
    targets, strata, weights = map(expand_to_all_rows, (targets, strata, weights))
    splits = replace(splits, pairs=pairs, units=units)
    return TrainingProblem(config, task, series, rows, targets, strata, weights, splits, size)


def sample_training_rows(problem: Problem, column_count: int) -> Indices:
    """Return a balanced sample that is large enough for each fold to rank its columns."""
    rows, largest_set = problem.training_rows, max(map(len, problem.training_sets))
    max_cells = _MAX_SAMPLE_CELLS // (2 if len(problem.splits.pairs) > 1 else 1)
    size_per_fold = min(max(8_000, largest_set // 50), max(max_cells // column_count, 1_000))
    size = size_per_fold * len(rows) // largest_set
    rng = np.random.default_rng(problem.config.random_state)
    samples = [rows[sample_balanced(problem.strata[rows], size, rng)]]
    # With very unequal groups, a fold can hold a small fraction of the rows.
    for fold_rows in problem.training_sets:
        if 4 * len(fold_rows) < len(rows):
            samples.append(fold_rows[sample_balanced(problem.strata[fold_rows], size // 4, rng)])
    return np.unique(np.concatenate(samples))


def _validate_config(config: ModelConfig, executor: Executor) -> None:
    validate_parameters(config.lightgbm, config.loss)
    if not config.distributed:
        return
    option = format_option("distributed", True)
    if executor.client is None:
        raise InputError(f"{option} needs {format_option('scheduler')}.")
    if config.sampler not in ("none", "over", "under"):
        raise InputError(f"{option} does not support {format_option('sampler', config.sampler)}.")
    validate_cluster(executor.client)


def _count_units(series: SeriesMetadata) -> int | None:
    """Return the number of groups or recordings, if they are what is held out."""
    if series.groups is not None:
        return len(pd.unique(series.groups))
    timeline = WindowTimeline.from_series(series)
    if timeline is not None and has_several_recordings(timeline):
        return int(timeline.recordings.max()) + 1
    return None
