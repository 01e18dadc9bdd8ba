"""Any scikit-learn estimator as a learner on the selected features."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from tsclf.core.signals import Floats
from tsclf.execution import Executor
from tsclf.learners.base import CrossFit, Learner, LoadContext, Predictor, cross_fit_independently
from tsclf.learners.folds import SELECTED, Folds
from tsclf.learners.objective import Objective
from tsclf.learners.scaler import Scaled
from tsclf.learners.sklearn_persistence import dump_estimator, load_estimator

_MAX_TRAINING_CELLS = 150_000_000
_OCCLUSION_CELLS = 4_000_000
_IMPORTANCE_ROWS = 30


def create_estimator_learner(estimator: Any) -> Learner:
    return EstimatorLearner(type(estimator).__name__, SELECTED, estimator=estimator)


def clone_with_seed(estimator: Any, seed: int) -> Any:
    """Return a copy in which each `random_state` that was None is `seed`."""
    copy = clone(estimator, safe=False)
    parameters = copy.get_params() if hasattr(copy, "get_params") else {}
    for name, value in parameters.items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            copy.set_params(**{name: seed})
    return copy


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """The estimator gets standardized, clipped features without NaN, and encoded targets."""

    estimator: Any = None

    def cross_fit(self, folds: Folds, executor: Executor, threads: int) -> CrossFit:
        return cross_fit_independently(partial(self._fit_fold, folds), folds, executor)

    def _fit_fold(self, folds: Folds, index: int) -> Predictor:
        data, seed = (
            folds.build_training_set(index, self.feature_set),
            folds.problem.config.random_state,
        )
        rng, estimator = np.random.default_rng(seed), clone_with_seed(self.estimator, seed)
        points, targets, weights = data.load(_MAX_TRAINING_CELLS // len(data.scaler.columns), rng)
        if has_fit_parameter(estimator, "sample_weight"):
            estimator.fit(points, targets, sample_weight=weights)
        else:  # Systematic resampling repeats each row in proportion to its weight.
            weights = np.diff(np.floor(np.append(0, weights.cumsum()) + 0.5))
            rows = np.arange(len(points)).repeat(weights.astype(np.int64))
            estimator.fit(points[rows], targets[rows])
        # The estimator has a loss of its own, so weights in `data.objective` do not apply.
        task = folds.problem.task
        return EstimatorPredictor(
            data.scaler, task.compute_priors(targets, weights), estimator, task
        )


@dataclass(frozen=True, eq=False)
class EstimatorPredictor(Predictor):
    estimator: Any
    objective: Objective

    kind = "scikit-learn"

    def predict_scaled(self, points: Scaled) -> Floats:
        return self.objective.predict_estimator_scores(self.estimator, points)

    def compute_contributions(self, block: Floats, direction: Floats) -> Floats:
        """Return what each score loses when one input is set to its training median."""
        points = self.scaler.transform(block, clip=True)
        scores, contributions = self.predict_scaled(points), np.empty(points.shape)
        columns = np.arange(points.shape[1])
        for batch in np.array_split(
            columns, min(1 + points.size * len(columns) // _OCCLUSION_CELLS, len(columns))
        ):
            occluded = np.where(batch[:, None, None] == columns, 0, points)
            changed = self.predict_scaled(occluded.reshape(-1, len(columns)))
            drops = scores - changed.reshape(len(batch), *scores.shape)
            contributions[:, batch] = np.einsum("fsc,sc->sf", drops, direction)
        return contributions

    def compute_importance(self, block: Floats, direction: Floats) -> Floats:
        step = -(-len(block) // _IMPORTANCE_ROWS)
        return super().compute_importance(block[::step], direction[::step])

    def to_state(self) -> dict[str, Any]:
        return {"estimator": np.frombuffer(dump_estimator(self.estimator), np.uint8)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], context: LoadContext) -> Self:
        estimator = load_estimator(state["estimator"].tobytes(), context.trusted_types)
        return cls(context.scaler, context.priors, estimator, context.objective)
