"""The LightGBM learner, trained locally or on a cluster."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from tsclf.core.signals import Floats
from tsclf.execution import Executor
from tsclf.learners.base import CrossFit, Learner, LearnerContext
from tsclf.learners.folds import SELECTED, Folds, TrainingSet
from tsclf.learners.lightgbm.boosting import (
    BoostingRun,
    EvaluationSet,
    find_best_rounds,
    split_rounds,
)
from tsclf.learners.lightgbm.defaults import get_default_parameters, get_max_rows
from tsclf.learners.lightgbm.internals import serialize_trees
from tsclf.learners.lightgbm.parameters import merge_parameters
from tsclf.learners.lightgbm.predictor import TreePredictor, convert_raw_scores

_MAX_PILOT_ROWS = 100_000
"""The rows on which the round count for a cluster is chosen locally."""
_MAX_VALIDATION_ROWS = 20_000


def create_learners(context: LearnerContext) -> list[Learner]:
    config, members = context.problem.config, context.members
    learner = LightGBMLearner(
        "lightgbm",
        SELECTED,
        user_parameters=config.lightgbm,
        cluster=context.executor if config.distributed else None,
        use_fewer_rounds="linear" in members or "convolution_network" in members,
    )
    return [learner]


@dataclass(frozen=True)
class LightGBMLearner(Learner):
    user_parameters: dict[str, Any] | None = None
    cluster: Executor | None = None
    use_fewer_rounds: bool = True
    """Whether stronger learners are in the ensemble, so that more rounds would add little."""

    uses_threads = True

    def get_defaults(self, folds: Folds) -> dict[str, Any]:
        column_count = len(folds.folds[0].columns[self.feature_set])
        return get_default_parameters(
            folds.problem, column_count, self.feature_set, self.use_fewer_rounds
        )

    def cross_fit(self, folds: Folds, executor: Executor, threads: int) -> CrossFit:
        problem, task = folds.problem, folds.problem.task
        parameters = self._build_parameters(folds, threads)
        max_rounds = parameters.pop("num_iterations")
        stopping_rounds = parameters.pop("early_stopping_round")
        validation_indices = [
            np.flatnonzero(problem.test_folds == index)[:: -(-len(test) // _MAX_VALIDATION_ROWS)]
            for index, (_, test) in enumerate(problem.splits.pairs)
        ]
        max_rows = get_max_rows(problem, self.feature_set, self.use_fewer_rounds)
        # Lockstep is needed for early stopping, and for the progress bar of a single fold.
        is_lockstep = stopping_rounds > 0 or len(folds.folds) == 1

        def start_run(index: int) -> BoostingRun:
            data = folds.build_training_set(index, self.feature_set)
            run = BoostingRun(data, _MAX_PILOT_ROWS if self.cluster else max_rows, parameters)
            if index < len(validation_indices):
                rows = problem.test_rows[validation_indices[index]]
                points = data.inputs.read_scaled(data.scaler, rows)
                targets, weights = problem.targets[rows], problem.weights[rows]
                run.validation = EvaluationSet(data.objective, points, targets, weights)
            for count in () if is_lockstep else split_rounds(max_rounds):
                run.add_rounds(count)
            return run

        stage = "" if is_lockstep else "Boosting"
        runs = list(executor.map(start_run, range(len(folds.folds)), stage=stage))
        masks = problem.tuning_masks[:, np.concatenate(validation_indices)]

        def add_rounds(count: int) -> Floats:
            list(executor.map(lambda run: run.add_rounds(count), runs))
            errors = [run.validation.compute_errors() for run in runs if run.validation]
            return masks @ np.concatenate(errors)

        rounds, *part_rounds = (
            find_best_rounds(add_rounds, max_rounds, stopping_rounds, executor.progress).tolist()
            if is_lockstep
            else [max_rounds] * len(masks)
        )
        boosters = [run.booster for run in runs]
        if self.cluster:
            count = max(rounds, *part_rounds)
            boosters = [_train_remotely(run.data, parameters, count, self.cluster) for run in runs]

        evidence, loss = (
            np.empty((len(problem.test_rows), task.output_count)),
            parameters["objective"],
        )
        for part, count in enumerate(part_rounds):
            in_part = problem.test_parts == part
            index = int(problem.test_folds[in_part.argmax()])
            data = runs[index].data
            predict = partial(boosters[index].predict, raw_score=True, num_threads=threads)
            batches = data.inputs.iter_scaled(data.scaler, problem.test_rows[in_part])
            raw = np.concatenate([predict(batch, num_iteration=count) for batch in batches])
            evidence[in_part] = task.compute_evidence(convert_raw_scores(raw, loss), data.priors)
        predictors = []
        for booster, run in list(zip(boosters, runs, strict=True))[folds.final_folds]:
            features = np.flatnonzero(booster.feature_importance("split", rounds))
            scaler, text = run.data.scaler.take(features), serialize_trees(booster, rounds)
            predictors.append(TreePredictor(scaler, run.data.priors, text, features, loss))
        priors = [run.data.priors for run in runs]
        return CrossFit(predictors, evidence, priors, _build_learning_curves(runs, max_rounds))

    def _build_parameters(self, folds: Folds, threads: int) -> dict[str, Any]:
        fixed = {
            "metric": "None",
            "feature_pre_filter": False,
            "enable_bundle": False,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": threads,
            "seed": folds.problem.config.random_state,
            "verbosity": -1,
        }
        defaults = self.get_defaults(folds) | folds.problem.task.lightgbm_parameters | fixed
        return merge_parameters(defaults, self.user_parameters or {})


def _build_learning_curves(runs: list[BoostingRun], max_rounds: int) -> pd.DataFrame:
    training = np.mean([run.training.losses for run in runs if run.validation], axis=0)
    validation = np.mean([run.validation.losses for run in runs if run.validation], axis=0)
    return pd.DataFrame(
        {
            "round": np.tile(np.cumsum(split_rounds(max_rounds))[: len(training)], 2),
            "part": np.repeat(["training", "validation"], len(training)),
            "loss": np.append(training, validation),
        }
    )


def _train_remotely(
    data: TrainingSet, parameters: dict[str, Any], rounds: int, executor: Executor
) -> lightgbm.Booster:
    from tsclf.learners.lightgbm.cluster import train_on_cluster

    assert executor.client is not None
    load = partial(data.inputs.read_scaled, data.scaler)
    rows, targets, weights = data.rows, data.targets, data.weights
    return train_on_cluster(executor.client, parameters, rounds, load, rows, targets, weights)
