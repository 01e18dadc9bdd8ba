"""Step 3: each fold selects its features on a sample of its training rows.

On large data the candidates are computed for that sample only, and the selected ones for the rest.
"""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsclf.core.config.sizes import get_threads_per_fold
from tsclf.core.errors import InputError
from tsclf.core.signals import Floats, Indices
from tsclf.execution import Executor, compute_features
from tsclf.features.defaults import CONVOLUTIONS
from tsclf.learners.base import Learner
from tsclf.learners.folds import SELECTED, Fold, Folds
from tsclf.learners.inputs import InputMatrix
from tsclf.learners.objective import Targets
from tsclf.learners.scaler import Scaler
from tsclf.pipeline import pruning
from tsclf.pipeline.candidates import Candidates
from tsclf.pipeline.problem import Problem, sample_training_rows
from tsclf.selection import select_min_features
from tsclf.store import Dataset, MemoryTable

log = logging.getLogger(__name__)

_MIN_FEATURE_COUNT = 100
_DEFAULT_BUDGET, _SMALL_DATA_BUDGET = 600, 300
_MAX_PINNED_INDICATORS = 300
_MAX_FLOAT32_OFFSET = 1e4  # in scales, within which float32 resolves a thousandth of one


class FoldSelection(NamedTuple):
    columns: Indices
    relevance: pd.DataFrame
    has_irrelevant: bool
    """Whether features that failed the relevance tests had to be kept."""

    @property
    def notes(self) -> tuple[str, ...]:
        note = (
            f"Only {self.relevance['relevant'].sum():,} of {len(self.relevance):,} features passed "
            "the relevance tests, so the best ranked of the others were kept too."
        )
        return (note,) * self.has_irrelevant


def select_features(
    data: Dataset,
    problem: Problem,
    candidates: Candidates,
    learners: Sequence[Learner],
    executor: Executor,
) -> tuple[Folds, FoldSelection]:
    """Return the folds with the feature sets of `learners`, and the last fold's selection."""
    plan, side, config = candidates.plan, candidates.side, problem.config
    # A linear model on each family makes the ranking by gain unnecessary. On small data the trees
    # then add the most if they skip the convolutions.
    has_family_models = any(each.is_linear and each.feature_set != SELECTED for each in learners)
    skips_convolutions = has_family_models and problem.profile.is_small
    budget = _SMALL_DATA_BUDGET if skips_convolutions else _DEFAULT_BUDGET
    budget = budget if config.max_features is None else config.max_features
    is_two_pass = problem.profile.extracts_in_two_passes and 0 < budget < len(plan.features)

    sample_rows = sample_training_rows(problem, len(plan.features) + len(side.inputs))
    if is_two_pass:
        signals = data.read_signals(sample_rows)
        values = compute_features(plan, signals, executor, stage="Trying features")
        del signals
        table = MemoryTable(plan, values, problem.series.take(sample_rows))
        inputs, input_rows = InputMatrix(table, side).with_cache(), np.arange(len(sample_rows))
    else:
        inputs, input_rows = InputMatrix(data.extract_table(plan), side).with_cache(), sample_rows
    masks = [np.isin(sample_rows, rows) for rows in problem.training_sets]
    samples = [(input_rows[mask], problem.targets[sample_rows[mask]]) for mask in masks]
    side_columns = np.arange(inputs.feature_count, inputs.width)
    threads = get_threads_per_fold(problem.size, len(samples), executor.local_jobs)

    def select_for_fold(index: int) -> FoldSelection:
        families = candidates.families[index]
        offered = [
            c for name, c in families.items() if not (skips_convolutions and CONVOLUTIONS in name)
        ]
        columns = np.sort(np.concatenate([*(offered or families.values()), side_columns]))
        rank_by_gain = not has_family_models
        return _select_columns(
            inputs, columns, *samples[index], problem, budget, rank_by_gain, threads
        )

    log.info("Selecting from %s features", f"{inputs.width:,}")
    local_executor = Executor(executor.local_jobs, progress=executor.progress)
    selections = list(
        local_executor.map(select_for_fold, range(len(samples)), stage="Selecting features")
    )
    fold_columns = [
        {
            name: selection.columns
            if name == SELECTED
            else np.append(candidates.get_family_columns(index, name), side_columns)
            for name in dict.fromkeys(learner.feature_set for learner in learners)
        }
        for index, selection in enumerate(selections)
    ]
    sample_inputs = inputs
    if is_two_pass:
        used = np.unique(np.concatenate([c for sets in fold_columns for c in sets.values()]))
        fold_columns = [{k: used.searchsorted(c) for k, c in sets.items()} for sets in fold_columns]
        features, side = inputs.split_columns(used)
        plan, values = plan.select_columns(features), values[:, features]
        table = MemoryTable(plan, values, table.series)
        sample_inputs = InputMatrix(table, side).with_cache()
        inputs = InputMatrix(data.extract_table(plan, _select_dtype(values)), side).with_cache()
    folds = [
        Fold(rows, *sample, sets)
        for rows, sample, sets in zip(problem.training_sets, samples, fold_columns, strict=True)
    ]
    rebalance = partial(problem.task.rebalance, config=config)
    return Folds(problem, inputs, sample_inputs, folds, rebalance), selections[-1]


def _select_columns(
    inputs: InputMatrix,
    columns: Indices,
    rows: Indices,
    targets: Targets,
    problem: Problem,
    budget: int,
    rank_by_gain: bool,
    threads: int,
) -> FoldSelection:
    """Test `columns` for relevance on `rows`, and prune them to `budget` unless that is 0."""
    config, task, names = problem.config, problem.task, inputs.names
    table = task.compute_relevance(
        lambda indices: inputs.read(columns[indices], rows),
        [names[column] for column in columns],
        targets,
        fdr_level=config.fdr_level,
        run=Executor(threads).map,
    )
    # Side columns are the user's choice, but thousands of indicators must compete like features.
    is_indicator = np.array([category is not None for _, category in inputs.side.inputs], bool)
    is_pinned = ~is_indicator | (is_indicator.sum() <= _MAX_PINNED_INDICATORS)
    is_pinned = np.append(np.zeros(inputs.feature_count, bool), is_pinned)[columns]
    is_kept, has_irrelevant = _filter_relevant(table, is_pinned, config.fdr_level)
    columns, is_pinned = columns[is_kept], is_pinned[is_kept]
    if budget:
        sample = inputs.read_scaled(inputs.fit_scaler(columns, rows), rows)
        sort_keys, is_eligible = [_rank_effects(table[is_kept])], ~is_pinned
        if len(columns) > budget and rank_by_gain:
            gains = pruning.compute_gains(sample, targets, task, threads, config.random_state)
            sort_keys.append(gains)
            if config.max_features is None and problem.profile.extracts_in_two_passes:
                is_feature = columns < inputs.feature_count
                features = [inputs.table.plan.features[c] for c in columns[is_feature]]
                is_eligible[is_feature] = pruning.select_cost_effective_features(
                    features, gains[is_feature]
                )
        ranking = np.lexsort(sort_keys)[::-1]
        kept = pruning.select_uncorrelated_columns(sample, ranking[is_eligible[ranking]], budget)
        columns = np.union1d(columns[kept], columns[is_pinned])
    return FoldSelection(columns, table, has_irrelevant)


def _rank_effects(table: pd.DataFrame) -> Floats:
    """Return each feature's best rank for any class, so that no class takes the whole budget."""
    effects = table.filter(regex="^effect_" if "n_significant" in table else "^effect$").to_numpy()
    return effects.argsort(axis=0, kind="stable").argsort(axis=0).max(axis=1) + effects.max(axis=1)


def _filter_relevant(table: pd.DataFrame, is_pinned: Any, fdr_level: float) -> tuple[Any, bool]:
    """Return the mask of kept columns, and whether it includes some that failed their tests.

    A pinned column is kept unless it is constant.
    """
    is_kept = (table["type"] != "constant").to_numpy(copy=True)
    if not is_kept.any():
        raise InputError(
            "Every feature is the same for all training series, so there is nothing to learn "
            "from. Check that the series differ, or choose other features."
        )
    if fdr_level == 1:
        return is_kept, False
    features = table[["type", "relevant", "effect"]].reset_index(drop=True)[~is_pinned]
    min_count = max(_MIN_FEATURE_COUNT, is_kept[~is_pinned].sum() // 4)
    is_kept[~is_pinned] = select_min_features(features, min_count)
    return is_kept, bool(is_kept[~is_pinned].sum() > features["relevant"].sum())


def _select_dtype(sample: Floats) -> type:
    """Return float32, unless some feature would lose its resolution or overflow."""
    scaler = Scaler.fit(sample, np.arange(sample.shape[1]))
    is_resolved = np.abs(scaler.centers) <= _MAX_FLOAT32_OFFSET * scaler.scales
    is_in_range = (scaler.scales > 1e-30) & (scaler.scales < 1e30)
    return np.float32 if (is_resolved & is_in_range).all() else np.float64
