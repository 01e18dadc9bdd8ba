"""From labelled series to a model, in the five steps that docs/models.md describes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Self

import numpy as np
import pandas as pd

from tsclf.core.blas import limit_blas_threads
from tsclf.core.config.model import ModelConfig
from tsclf.core.config.sizes import get_threads_per_fold
from tsclf.core.domain import get_domain
from tsclf.core.errors import warn
from tsclf.core.records import FitRecord
from tsclf.core.signals import Floats, Indices, Schema
from tsclf.core.signals.training_range import TrainingRange
from tsclf.execution import Executor
from tsclf.explain import ClassMedians
from tsclf.learners.base import CrossFit, Learner
from tsclf.learners.folds import Folds
from tsclf.learners.registry import create_learners
from tsclf.pipeline.candidates import plan_candidates
from tsclf.pipeline.ensemble import Ensemble
from tsclf.pipeline.feature_selection import FoldSelection, select_features
from tsclf.pipeline.model import Model
from tsclf.pipeline.problem import Problem, create_problem
from tsclf.pipeline.record import (
    build_held_out_predictions,
    count_leaked_duplicates,
    summarize_learners,
)
from tsclf.pipeline.stacking import fit_stack
from tsclf.store import Dataset
from tsclf.validation.fingerprint import TrainingFingerprint
from tsclf.validation.units import annotate_dependence

log = logging.getLogger(__name__)

_MAX_IMPORTANCE_ROWS, _MIN_IMPORTANCE_ROWS = 1_000, 50
_MAX_IMPORTANCE_CELLS = 1_000_000


def train_model(
    data: Dataset,
    schema: Schema,
    config: ModelConfig,
    executor: Executor,
    task_name: str,
    sample_weight: Floats | None = None,
) -> tuple[Model, FitRecord]:
    """Train on the series of `data` that have a positive weight, which were read with `schema`."""
    is_used = get_domain(schema).find_trainable_series(data.series)
    problem = create_problem(
        annotate_dependence(data.series, data.map_batches),
        config,
        executor,
        task_name,
        is_explicit=schema.task == task_name,
        classes=schema.indicators.columns,
        rows=np.flatnonzero(is_used if sample_weight is None else is_used & (sample_weight > 0)),
        sample_weight=sample_weight,
    )
    # After each call BLAS's threads spin for a while, on the cores that the next step needs.
    with limit_blas_threads():
        setup = TrainingSetup.prepare(data, problem, executor)
        members = dict.fromkeys(learner.name.partition(" ")[0] for learner in setup.learners)
        log.info("Training %s", ", ".join(members))
        fits = cross_fit_learners(setup.learners, setup.folds, executor)
        model, record = _build_model(setup, fits, replace(schema, task=task_name))
    return replace(model, class_medians=_compute_class_medians(model, data, problem.rows)), record


@dataclass(frozen=True, eq=False)
class TrainingSetup:
    """The result of steps 1 to 3."""

    problem: Problem
    learners: list[Learner]
    folds: Folds
    selection: FoldSelection

    @classmethod
    def prepare(cls, data: Dataset, problem: Problem, executor: Executor) -> Self:
        candidates = plan_candidates(data, problem, executor)
        side_input_count = len(candidates.side.inputs)
        learners = create_learners(problem, candidates.family_sizes, side_input_count, executor)
        return cls(
            problem, learners, *select_features(data, problem, candidates, learners, executor)
        )


def cross_fit_learners(
    learners: Sequence[Learner], folds: Folds, executor: Executor
) -> list[CrossFit]:
    """Step 4: fit each learner on each fold. Learners run in parallel, and so do their folds."""
    core_count, fold_count = executor.local_jobs, len(folds.folds)
    # On a single fold, each single-threaded learner takes one core from the others.
    reserved_cores = sum(not learner.uses_threads for learner in learners) * (fold_count == 1)
    threads = get_threads_per_fold(folds.problem.size, fold_count, core_count - reserved_cores)

    def fit_learner(learner: Learner) -> CrossFit:
        shows_progress = executor.progress and learner is learners[0]
        return learner.cross_fit(folds, Executor(core_count, progress=shows_progress), threads)

    # A single fold gives few, long jobs. One more thread keeps the last from leaving a core idle.
    job_count = core_count + (fold_count == 1 and core_count > 1)
    return list(Executor(job_count).map(fit_learner, learners))


def _build_model(
    setup: TrainingSetup, fits: Sequence[CrossFit], schema: Schema
) -> tuple[Model, FitRecord]:
    problem, task, inputs = setup.problem, setup.problem.task, setup.folds.inputs
    weights, test_estimates = fit_stack(problem, setup.learners, fits)
    ensemble, columns = Ensemble.from_fits(task, fits, weights)
    features, side_encoder = inputs.split_columns(columns)
    plan = inputs.table.plan.select_columns(features)

    rows, max_rows = problem.training_sets[-1], _MAX_IMPORTANCE_CELLS / max(len(columns), 1)
    rows = rows[
        :: -(-len(rows) // int(np.clip(max_rows, _MIN_IMPORTANCE_ROWS, _MAX_IMPORTANCE_ROWS)))
    ]
    block = inputs.read(columns, rows)
    estimates = ensemble.predict_estimates(block)

    series, held_out = (
        problem.series.take(problem.rows),
        build_held_out_predictions(problem, test_estimates),
    )
    training_range = TrainingRange.from_metadata(series, plan.steps)
    if not get_domain(schema).warns_of_drift:
        training_range = TrainingRange(training_range.bounds, False, False)
    test_score = task.score_estimates(test_estimates, problem.targets[problem.test_rows])
    model = Model(
        schema=schema,
        plan=plan,
        side_encoder=side_encoder,
        ensemble=ensemble,
        decision=task.fit_decision(held_out, series, schema),
        training_range=training_range,
        importance=ensemble.compute_importance(block, estimates),
        fingerprint=TrainingFingerprint.from_series(series),
        class_medians=None,
        held_out_summary={"series": len(test_estimates), task.score_name: test_score},
        versions={"tsclf": version("tsclf")},
    )

    targets = problem.targets[problem.rows]
    warnings = task.find_warnings(targets, problem.targets[problem.training_rows])
    for message in warnings:
        warn(message)
    curves = [fit.learning_curves for fit in fits if fit.learning_curves is not None]
    importance = pd.DataFrame({"feature": model.input_names, "importance": model.importance})
    record = FitRecord(
        split=problem.splits.description,
        series_count=len(targets),
        class_counts=np.array(task.count_targets(targets)),
        held_out_rows=np.sort(problem.test_rows),
        held_out=held_out,
        held_out_duplicates=count_leaked_duplicates(problem),
        training_score=task.score_estimates(estimates, problem.targets[rows]),
        curves=curves[0] if curves else pd.DataFrame({"round": [], "part": [], "loss": []}),
        importance=importance.sort_values(
            "importance", ascending=False, kind="stable", ignore_index=True
        ),
        relevance=setup.selection.relevance,
        notes=(*problem.splits.notes, *warnings, *setup.selection.notes),
        learners=summarize_learners(problem, setup.learners, fits, weights),
    )
    return model, record


def _compute_class_medians(model: Model, data: Dataset, rows: Indices) -> ClassMedians:
    series = data.series.take(rows)

    def load_inputs(indices: Indices) -> Floats:
        features = data.tables[-1].read(model.plan.names, rows[indices])
        return model.side_encoder.append_side_columns(features, series.take(indices).side)

    return ClassMedians.from_training_data(
        model, series, load_inputs, lambda i: data.read_signals(rows[i])
    )
