"""Finds the class weights that maximize a score."""

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.metrics.rates import divide_or_zero
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.scores import compute_balanced_accuracy, compute_macro_f
from tsclf.tasks.categorical.thresholds.goals import Goal

_LOG_WEIGHTS = np.linspace(-12, 12, 241)
_MAX_PASSES = 6
_PRIOR_SERIES_COUNT = 20
"""The weight of a class's probabilities against its labels, as a number of series."""


class SmoothedObjective:
    """A goal's objective, as more and more series switch to one class."""

    def __init__(self, outcomes: ClassificationOutcomes, goal: Goal) -> None:
        self.goal = goal
        self.support = outcomes.confusion.sum(axis=1)
        # Shrink labels toward probabilities, so that one series of a rare class causes no peak.
        shrinkage = _PRIOR_SERIES_COUNT / (_PRIOR_SERIES_COUNT + self.support)
        self.membership = outcomes.proba * divide_or_zero(
            shrinkage * self.support, outcomes.proba.sum(axis=0)
        )
        self.membership[np.arange(len(outcomes.truth)), outcomes.truth] += (
            1 - shrinkage[outcomes.truth]
        )

    def score_steps(
        self, class_index: int, alternatives: Indices, switch_steps: Indices, step_count: int
    ) -> Floats:
        """Score each step. A series leaves its class in `alternatives` at its `switch_steps`."""
        rows, class_count = np.arange(len(alternatives)), len(self.support)

        def sum_by_step(before: Floats, after: Floats) -> Floats:
            """Sum a per-series value by step and predicted class."""
            moved = np.bincount(
                switch_steps * class_count + alternatives, before, (step_count + 1) * class_count
            )
            sums = np.bincount(alternatives, before, class_count) - moved.reshape(
                -1, class_count
            ).cumsum(axis=0)
            sums[:, class_index] += np.bincount(switch_steps, after, step_count + 1).cumsum()
            return sums[:step_count]

        if self.goal.base_rule.costs:
            costs = self.membership @ np.array(self.goal.base_rule.costs)
            return -sum_by_step(costs[rows, alternatives], costs[:, class_index]).sum(axis=1)
        true_positives = sum_by_step(
            self.membership[rows, alternatives], self.membership[:, class_index]
        )
        if self.goal.maximize == "balanced_accuracy":
            return compute_balanced_accuracy(true_positives, self.support)
        predicted = sum_by_step(*np.ones((2, len(rows))))
        scored = slice(None) if self.goal.scored_class is None else [self.goal.scored_class]
        counts = true_positives[:, scored], self.support[scored], predicted[:, scored]
        return compute_macro_f(*counts, self.goal.beta)


def optimize_class_weights(outcomes: ClassificationOutcomes, goal: Goal) -> tuple[float, ...]:
    """Coordinate ascent: optimize the weight of each class in turn, with the others fixed."""
    objective = SmoothedObjective(outcomes, goal)
    logs = np.log(np.maximum(outcomes.proba, np.finfo(np.float64).tiny))
    offsets = np.zeros(len(outcomes.classes))
    predicted, rows = logs.argmax(axis=1), np.arange(len(logs))
    for _ in range(_MAX_PASSES):
        before = offsets.copy()
        for class_index in np.flatnonzero(objective.support):
            offsets[class_index] = -np.inf
            is_predicted = predicted == class_index
            predicted[is_predicted] = (logs[is_predicted] + offsets).argmax(axis=1)
            switch_offsets = logs[rows, predicted] + offsets[predicted] - logs[:, class_index]
            switch_steps = _LOG_WEIGHTS.searchsorted(switch_offsets, "right")
            scores = objective.score_steps(
                int(class_index), predicted, switch_steps, len(_LOG_WEIGHTS)
            )
            step = np.lexsort((abs(_LOG_WEIGHTS - before[class_index]), -scores.round(12)))[0]
            offsets[class_index] = _LOG_WEIGHTS[step]
            predicted[switch_steps <= step] = class_index
        if np.array_equal(offsets, before):
            break
    return tuple(np.exp(offsets - offsets[objective.support.argmax()]).tolist())
