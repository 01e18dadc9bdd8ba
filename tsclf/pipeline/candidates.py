"""Step 2: plan the candidate features, from training series only."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.execution import Executor, compute_features
from tsclf.features import Plan
from tsclf.features.defaults import (
    CHEAP_FAMILIES,
    SCREENING_SETTINGS,
    build_candidate_plan,
    get_family,
    is_automatic,
)
from tsclf.learners.side_columns import SideEncoder
from tsclf.pipeline.problem import Problem, sample_training_rows
from tsclf.store import Dataset

_MAX_PLANNING_ROWS = 1_000
_MAX_PLANNING_SAMPLES = 20_000_000
_MAX_UNSCREENED_CHANNELS = 32
_SCREENED_CHANNEL_COUNT = 8
"""The channels per fold that get the expensive families, if there are too many for all to."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The columns are the features of `plan`, followed by the side inputs."""

    plan: Plan
    side: SideEncoder
    families: list[dict[str, Indices]]
    """For each fold, the columns that it may use, by family. A space precedes a variant's name."""

    def get_family_columns(self, fold: int, family: str) -> Indices:
        """Return the columns of `family` and its variants."""
        items = self.families[fold].items()
        matches = [columns for name, columns in items if f"{name} ".startswith(f"{family} ")]
        return np.sort(np.concatenate([np.empty(0, np.int64), *matches]))

    @property
    def family_sizes(self) -> dict[str, int]:
        return {name: len(columns) for name, columns in self.families[-1].items()}


def plan_candidates(data: Dataset, problem: Problem, executor: Executor) -> Candidates:
    config = problem.config
    side = SideEncoder.fit(problem.series.take(problem.rows).side)
    # In forward validation, the fitted constants of a feature must not come from later rows.
    rows = problem.training_sets[0] if problem.splits.is_forward else problem.training_rows
    sample = data.read_signals(select_planning_rows(problem.series, rows))
    # Sort the channels, so that the column order of a file has no effect.
    sample = replace(sample, channels=dict(sorted(sample.channels.items())))
    is_screened = len(sample.channels) > _MAX_UNSCREENED_CHANNELS and is_automatic(config)
    fold_channels = _screen_channels(data, problem, executor) if is_screened else []
    full_channels = sorted(set().union(*fold_channels)) if is_screened else None
    plan = build_candidate_plan(config, sample, problem.size, full_channels)
    if not (plan.features or side.inputs):
        option = format_option("features", config.features)
        raise InputError(f"{option} gives no features, and there are no side columns.")
    family_names = pd.Series([get_family(feature) for feature in plan.features], dtype=object)
    families = family_names.groupby(family_names, sort=False).indices
    if not is_screened:
        return Candidates(plan, side, [families] * len(problem.training_sets))

    # A channel that only other folds selected was selected with this fold's test labels.
    channels = np.array([feature.channel for feature in plan.features])
    by_fold = [
        {
            name: c if name.startswith(CHEAP_FAMILIES) else c[is_allowed[c]]
            for name, c in families.items()
        }
        for is_allowed in (np.isin(channels, selected) for selected in fold_channels)
    ]
    common = [name for name in families if all(len(fold[name]) for fold in by_fold)]
    return Candidates(plan, side, [{name: fold[name] for name in common} for fold in by_fold])


def select_planning_rows(series: SeriesMetadata, rows: Indices) -> Indices:
    """Return a subset of `rows`, ordered by digest so that the input's order has no effect."""
    sample_count = series.lengths.to_numpy()[rows].sum(axis=1).mean()
    count = int(np.clip(_MAX_PLANNING_SAMPLES / max(sample_count, 1), 20, _MAX_PLANNING_ROWS))
    return rows[series.digests[rows].argsort(kind="stable")[:count]]


def _screen_channels(data: Dataset, problem: Problem, executor: Executor) -> list[list[str]]:
    """Return for each fold the channels whose screening features are the most relevant."""
    names = sorted(problem.series.lengths.columns)
    plan = Plan.build(dict.fromkeys(names, SCREENING_SETTINGS), steps=problem.config.preprocess)
    sample_rows = sample_training_rows(problem, len(plan.features))
    values = compute_features(
        plan, data.read_signals(sample_rows), executor, stage="Screening channels"
    )
    channels = [feature.channel for feature in plan.features]

    def select_channels(rows: Indices) -> list[str]:
        in_fold = np.isin(sample_rows, rows)
        block, targets = values[in_fold], problem.targets[sample_rows[in_fold]]
        table = problem.task.compute_relevance(lambda c: block[:, c], plan.names, targets)
        ranked = table.assign(channel=channels).sort_values(["p_value", "effect"], ascending=[1, 0])
        return ranked["channel"].unique()[:_SCREENED_CHANNEL_COUNT].tolist()

    return list(Executor(executor.local_jobs).map(select_channels, problem.training_sets))
