"""The fitted predictors with their stacking weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import Any, Self

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.learners.base import CrossFit, Predictor
from tsclf.learners.registry import dump_predictor, load_predictor
from tsclf.pipeline.stacking_weights import StackingWeights
from tsclf.tasks.base import Task

_MAX_EXPLAINED_CELLS = 8_000_000


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A `block` has one row per series and one column per model input."""

    task: Task
    predictors: list[list[Predictor]]
    """For each learner, its refitted predictor or that of each fold."""
    weights: StackingWeights

    @classmethod
    def from_fits(
        cls, task: Task, fits: Sequence[CrossFit], weights: StackingWeights
    ) -> tuple[Self, Indices]:
        """Return the ensemble of the learners with a nonzero weight, and the columns it reads."""
        indices = np.flatnonzero(weights.learner_weights)
        indices = indices if len(indices) else np.array([0])
        groups = [fits[index].predictors for index in indices.tolist()]
        columns = np.unique(np.concatenate([p.scaler.columns for group in groups for p in group]))
        predictors = [[p.remap_columns(columns) for p in group] for group in groups]
        return cls(task, predictors, weights.select_learners(indices)), columns

    def predict_estimates(self, block: Floats) -> Floats:
        if not len(block):
            return np.empty((0, self.task.output_count))
        evidence = [
            sum(self.task.compute_evidence(p.predict_scores(block), p.priors) for p in group)
            / len(group)
            for group in self.predictors
        ]
        return self.weights.combine_evidence(self.task, np.array(evidence))

    def compute_contributions(self, block: Floats, targets: Indices | None) -> Floats:
        """Return how far each input moved each prediction, along `Task.compute_direction`."""
        if not len(block):
            return block
        direction = self.task.compute_direction(self.predict_estimates(block), targets)
        step = max(1, _MAX_EXPLAINED_CELLS // max(2_000 * direction.shape[1], block.shape[1]))
        contributions = np.zeros(block.shape)
        for start in range(0, len(block), step):
            rows = slice(start, start + step)
            measure = methodcaller("compute_contributions", block[rows], direction[rows])
            self._accumulate(measure, contributions[rows])
        return contributions

    def compute_importance(self, block: Floats, estimates: Floats) -> Floats:
        """Return each input's fraction of the model's importance on the rows of `block`."""
        direction, total = self.task.compute_direction(estimates, None), np.zeros(block.shape[1])
        self._accumulate(lambda p: _normalize(p.compute_importance(block, direction)), total)
        return _normalize(total)

    def to_state(self) -> dict[str, Any]:
        learners = [[dump_predictor(p) for p in group] for group in self.predictors]
        return {"learners": learners, "blend": self.weights.to_state()}

    @classmethod
    def from_state(cls, task: Task, state: Mapping[str, Any], trusted_types: Sequence[str]) -> Self:
        predictors = [
            [load_predictor(p, task, trusted_types) for p in group] for group in state["learners"]
        ]
        return cls(task, predictors, StackingWeights.from_state(state["blend"]))

    def _accumulate(self, measure: Callable[[Predictor], Floats], total: Floats) -> None:
        for group, weight in zip(self.predictors, self.weights.learner_weights, strict=True):
            for predictor in group:
                total[..., predictor.scaler.columns] += weight / len(group) * measure(predictor)


def _normalize(values: Floats) -> Floats:
    return values / (values.sum() or 1.0)
