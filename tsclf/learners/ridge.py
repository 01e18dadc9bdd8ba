"""Ridge regression, whose held-out scores for every penalty come from one eigendecomposition."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.execution import Executor
from tsclf.features.defaults import (
    CONVOLUTIONS,
    CORRELATIONS,
    FITTED_CONVOLUTIONS,
    SUMMARIES,
    is_automatic,
)
from tsclf.learners.base import CrossFit, Learner, LearnerContext
from tsclf.learners.dense import DensePredictor
from tsclf.learners.folds import SELECTED, Folds, TrainingSet
from tsclf.learners.problem import TrainingProblem
from tsclf.learners.scaler import Scaled

_PENALTIES = np.array([0.001, 0.01, 0.05, 0.2, 1, 10])  # per column
_DEFAULT_PENALTY_INDEX = 3
_MAX_CELLS = 40_000_000
_MIN_ROWS = 2_000
_MAX_GRAM_SIZE = 2_100  # The decomposition takes cubic time.
_PRIOR_STACKING_WEIGHTS = {
    CONVOLUTIONS: 2.0,
    f"{FITTED_CONVOLUTIONS} signal share": 2.0,
    "samples": 0.25,
    SUMMARIES: 0.25,
    CORRELATIONS: 0.25,
}


def create_learners(context: LearnerContext) -> list[Learner]:
    """Return one ridge model per feature family if affordable, else one on the selection."""
    problem = context.problem
    learners: list[Learner] = [
        RidgeLearner(f"linear ({family})", family, _PRIOR_STACKING_WEIGHTS.get(family, 1))
        for family, size in context.family_sizes.items()
        if min(problem.size, size) <= _MAX_GRAM_SIZE
    ]
    if not learners or problem.config.max_features or not problem.profile.refits:
        return [RidgeLearner("linear", SELECTED)]
    if not is_automatic(problem.config):
        # Within its family, tsfresh's few relevant features are outweighed by the irrelevant ones.
        learners.append(RidgeLearner("linear (selected)", SELECTED))
    return learners


class RidgeLearner(Learner):
    """Uses the closed form of leave-one-unit-out validation where that is as safe as the folds."""

    is_linear = True

    def cross_fit(self, folds: Folds, executor: Executor, threads: int) -> CrossFit:
        problem, last_fold = folds.problem, folds.folds[-1]
        rng, columns = (
            np.random.default_rng(problem.config.random_state),
            last_fold.columns[self.feature_set],
        )
        max_rows = max(_MAX_CELLS // len(columns), _MIN_ROWS)
        # Columns that were selected by their labels would bias the scores of those rows.
        has_fixed_columns = self.feature_set != SELECTED and all(
            np.array_equal(fold.columns[self.feature_set], columns) for fold in folds.folds
        )
        uses_all_rows = problem.config.sampler == "none" and len(last_fold.rows) <= max_rows
        if problem.refits and problem.splits.is_partition and has_fixed_columns and uses_all_rows:
            data = folds.build_training_set(-1, self.feature_set)
            path = _fit_path(data, max_rows, rng)
            units = data.rows if problem.splits.units is None else problem.splits.units[data.rows]
            scores = path.predict_left_out(units)[:, data.rows.searchsorted(problem.test_rows)]
            priors = [data.priors] * len(folds.folds)
            penalty, part_penalties = _select_penalties(scores, problem)
            predictors = _solve_path(data, path, [penalty]).predictors
        else:
            fits = []
            for index in range(len(folds.folds)):
                data = folds.build_training_set(index, self.feature_set)
                fits.append(
                    _solve_path(data, _fit_path(data, max_rows, rng), range(len(_PENALTIES)))
                )
            pairs = zip(fits, problem.splits.pairs, strict=False)
            scores = np.concatenate([fit.predict_scores(test) for fit, (_, test) in pairs], axis=1)
            priors = [fit.data.priors for fit in fits]
            penalty, part_penalties = _select_penalties(scores, problem)
            predictors = [fit.predictors[penalty] for fit in fits[folds.final_folds]]
        scores = scores[part_penalties[problem.test_parts], np.arange(len(problem.test_rows))]
        evidence = problem.task.compute_evidence(scores, np.array(priors)[problem.test_folds])
        return CrossFit(predictors, evidence, priors)


class RidgePath:
    """The weighted least-squares fits of `targets` for all penalties. It overwrites `points`."""

    def __init__(self, points: Scaled, targets: Floats, weights: Floats) -> None:
        self.targets, self.root_weights = targets, np.sqrt(weights)[:, None]
        self.intercept = self.root_weights / np.linalg.norm(self.root_weights)
        self.penalties = _PENALTIES * points.shape[1]
        fractions = weights / weights.sum()
        self.center, self.mean_target = fractions.astype(np.float32) @ points, fractions @ targets
        points -= self.center
        points *= self.root_weights.astype(np.float32)
        self.points = points
        if len(points) <= points.shape[1]:
            gram, intercept = (points @ points.T).astype(np.float64), self.intercept
            # Project out the rounding error along the intercept, which would be fitted twice.
            gram -= intercept @ (intercept.T @ gram)
            gram -= (gram @ intercept) @ intercept.T
            eigenvalues, self.basis = np.linalg.eigh(gram)
        else:
            eigenvalues, vectors = np.linalg.eigh((points.T @ points).astype(np.float64))
            is_nonzero = eigenvalues > 1e-7 * max(eigenvalues[-1], 1)
            eigenvalues = eigenvalues[is_nonzero]
            vectors = vectors[:, is_nonzero] / np.sqrt(eigenvalues)
            self.basis = (points @ vectors.astype(np.float32)).astype(np.float64)
        self.eigenvalues = np.maximum(eigenvalues, 0)
        self.centered = (targets - self.mean_target) * self.root_weights
        self.projected = self.basis.T @ self.centered

    def solve(self, penalty_index: int) -> tuple[Floats, Floats]:
        """Return the coefficients and the intercepts."""
        denominators = self.eigenvalues + self.penalties[penalty_index]
        dual = self.basis @ (self.projected / denominators[:, None])
        coefficients = (self.points.T @ dual.astype(np.float32)).astype(np.float64)
        return coefficients, self.mean_target - self.center @ coefficients

    def predict_left_out(self, units: Indices) -> Floats:
        """Return for each penalty each row's scores, from the fit without the rows of its unit."""
        shrinkage = self.eigenvalues / (self.eigenvalues + self.penalties[:, None])
        residuals = self.centered - self.basis @ (shrinkage[..., None] * self.projected)
        # The intercept is one more direction, which no penalty shrinks.
        basis = np.column_stack([self.basis, self.intercept])
        shrinkage = np.column_stack([shrinkage, np.ones(len(shrinkage))])
        is_single = np.bincount(units)[units] == 1
        residuals[:, is_single] /= (1 - shrinkage @ np.square(basis[is_single]).T)[..., None]
        for unit in np.unique(units[~is_single]):
            rows = np.flatnonzero(units == unit)
            residuals[:, rows] = _solve_deleted_residuals(
                basis[rows], shrinkage, residuals[:, rows]
            )
        return self.targets - residuals / self.root_weights


def _solve_deleted_residuals(basis: Floats, shrinkage: Floats, residuals: Floats) -> Floats:
    """Solve (I - H) x = residuals, where H is these rows' block of each penalty's hat matrix."""
    deleted = np.empty_like(residuals)
    for index, (factors, right_side) in enumerate(zip(shrinkage, residuals, strict=True)):
        root = basis * np.sqrt(factors)
        if len(root) <= root.shape[1]:
            deleted[index] = np.linalg.solve(np.eye(len(root)) - root @ root.T, right_side)
        else:  # the Woodbury identity
            inner = np.eye(root.shape[1]) - root.T @ root
            deleted[index] = right_side + root @ np.linalg.solve(inner, root.T @ right_side)
    return deleted


class _FoldSolutions(NamedTuple):
    """One predictor per penalty. Unlike a `RidgePath`, it holds no training rows."""

    data: TrainingSet
    predictors: list[DensePredictor]

    def predict_scores(self, rows: Indices) -> Floats:
        batches = self.data.inputs.iter_scaled(self.data.scaler, rows, clip=True)
        scores = [[each.predict_scaled(batch) for each in self.predictors] for batch in batches]
        return np.concatenate(scores, axis=1)


def _fit_path(data: TrainingSet, max_rows: int, rng: np.random.Generator) -> RidgePath:
    points, targets, weights = data.load(max_rows, rng)
    return RidgePath(points, data.objective.compute_ideal_scores(targets), weights)


def _solve_path(data: TrainingSet, path: RidgePath, indices: Iterable[int]) -> _FoldSolutions:
    priors, solutions = data.priors, map(path.solve, indices)
    return _FoldSolutions(
        data, [DensePredictor(data.scaler, priors, [w], [b]) for w, b in solutions]
    )


def _select_penalties(scores: Floats, problem: TrainingProblem) -> tuple[int, Indices]:
    """Return the index of the penalty with the lowest error: overall, and for each test part."""
    targets = problem.task.compute_ideal_scores(problem.targets[problem.test_rows])
    errors = np.square(scores - targets).sum(axis=2) * problem.weights[problem.test_rows]
    masks = problem.tuning_masks
    best = np.where(masks.any(axis=1), (masks @ errors.T).argmin(axis=1), _DEFAULT_PENALTY_INDEX)
    return int(best[0]), best[1:]
