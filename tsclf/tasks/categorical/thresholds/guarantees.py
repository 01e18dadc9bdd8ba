"""Thresholds under which targets hold on new data, found by fixed-sequence testing.

The thresholds are tested in an order that is set before the labels are read, and testing stops at
the first that fails. An invalid threshold then passes only if the first invalid one does, which has
probability 1 - confidence at most. Therefore any threshold that passed may be chosen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from tsclf.core.signals import Floats, Indices
from tsclf.metrics.bounds import Mask, Tally
from tsclf.tasks.categorical.curves import THRESHOLD_GRID, find_grid_indices
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import DecisionRule, Target
from tsclf.tasks.categorical.scores import divide_or_zero
from tsclf.tasks.categorical.thresholds.goals import Goal
from tsclf.tasks.categorical.thresholds.weights import SmoothedObjective

_NEUTRAL_THRESHOLD = 0.5
"""Ties between thresholds are broken by the distance to this value."""


@dataclass(frozen=True, eq=False)
class ThresholdSweep:
    """The series in the order in which a moving threshold selects them."""

    rows: Indices
    thresholds: Floats
    stops: Indices
    """For each threshold, the length of the selected prefix of `rows`."""

    @classmethod
    def from_scores(cls, scores: Floats, rows: Indices) -> ThresholdSweep:
        grid_indices = find_grid_indices(scores[rows])
        counts = np.bincount(grid_indices, minlength=len(THRESHOLD_GRID))
        steps = np.flatnonzero((counts > 0) | np.isin(THRESHOLD_GRID, [0, _NEUTRAL_THRESHOLD]))[
            ::-1
        ]
        order = np.argsort(-grid_indices.astype(np.int16), kind="stable")
        return cls(rows[order], THRESHOLD_GRID[steps], counts[steps].cumsum())

    def invert(self) -> ThresholdSweep:
        """Return the sweep of the unselected series, for an ascending threshold."""
        return ThresholdSweep(
            self.rows[::-1], self.thresholds[::-1], len(self.rows) - self.stops[::-1]
        )


def fit_thresholds(
    outcomes: ClassificationOutcomes, goal: Goal, rule: DecisionRule
) -> tuple[DecisionRule, bool]:
    """Return `rule` with the best thresholds for the targets, and whether all hold."""
    is_met = True
    order = _sort_classes_by_priority(outcomes, goal.targets)
    # If every class has a target, the last gets the remainder and shares the previous threshold.
    last = order.pop() if len(order) == len(outcomes.classes) else None
    objective = (
        SmoothedObjective(outcomes, goal) if order and (goal.maximize or rule.costs) else None
    )
    remaining_rows = np.arange(len(outcomes.truth))
    for class_index in order:
        sweep = ThresholdSweep.from_scores(outcomes.proba[:, class_index], remaining_rows)
        served_classes = [class_index, last] if class_index == order[-1] else [class_index]
        targets = [target for target in goal.targets if target.position in served_classes]
        is_valid, passed = _find_valid_steps(outcomes, goal, targets, class_index, sweep)
        if objective:
            scores = _score_objective(outcomes, objective, rule, class_index, sweep)
        else:
            scores = _score_complementary_rate(
                outcomes.truth == class_index, targets, class_index, sweep
            )
        step = np.lexsort((abs(sweep.thresholds - _NEUTRAL_THRESHOLD), -scores, ~is_valid))[0]
        threshold = float(sweep.thresholds[step])
        rule = replace(rule, thresholds=(*rule.thresholds, (class_index, threshold)))
        remaining_rows, is_met = sweep.rows[sweep.stops[step] :], is_met and passed

    for target in goal.targets:
        if target.measure == "accuracy":
            confidences = rule.compute_confidence(outcomes.proba)
            is_correct = rule.predict_classes(outcomes.proba) == outcomes.truth
            sweep = ThresholdSweep.from_scores(confidences, np.arange(len(is_correct)))
            is_valid, passed = _combine_tests(
                [_test_target(outcomes, goal, target, sweep, is_correct, confidences)]
            )
            rule = replace(rule, review_below=float(sweep.thresholds[is_valid][-1]))
            is_met = is_met and passed
    return rule, is_met


def _sort_classes_by_priority(
    outcomes: ClassificationOutcomes, targets: Sequence[Target]
) -> list[int]:
    """Put classes with a recall target first, and then sort by ascending support."""
    support = outcomes.confusion.sum(axis=1)
    recall_classes = {target.position for target in targets if target.measure == "recall"}
    class_indices = sorted({target.position for target in targets if target.measure != "accuracy"})
    if len(class_indices) == len(support):
        recall_classes.discard(support.argmax())
    return sorted(
        class_indices,
        key=lambda class_index: (class_index not in recall_classes, support[class_index]),
    )


def _find_valid_steps(
    outcomes: ClassificationOutcomes,
    goal: Goal,
    targets: Sequence[Target],
    class_index: int,
    sweep: ThresholdSweep,
) -> tuple[Mask, bool]:
    tests = []
    for target in targets:
        is_positive, probabilities = (
            outcomes.truth == target.position,
            outcomes.proba[:, target.position],
        )
        if target.position == class_index:
            tests.append(_test_target(outcomes, goal, target, sweep, is_positive, probabilities))
        else:
            passed, margins = _test_target(
                outcomes, goal, target, sweep.invert(), is_positive, probabilities
            )
            tests.append((passed[::-1], margins[::-1]))
    return _combine_tests(tests)


def _combine_tests(tests: Sequence[tuple[Mask, Floats]]) -> tuple[Mask, bool]:
    """Mark the steps that passed every test, or else those with the largest margin."""
    passed = np.all([passed for passed, _ in tests], axis=0)
    margins = np.min([margins for _, margins in tests], axis=0)
    return (passed, True) if passed.any() else (margins == margins.max(), False)


def _test_target(
    outcomes: ClassificationOutcomes,
    goal: Goal,
    target: Target,
    sweep: ThresholdSweep,
    is_correct: Mask,
    probabilities: Floats,
) -> tuple[Mask, Floats]:
    """Mark the steps at which `target` holds, and return the margin of each lower bound."""
    if target.measure == "recall":
        # Every positive is a trial from the start, and succeeds once it is selected.
        positives = np.flatnonzero(is_correct)
        rows = np.append(positives, sweep.rows[is_correct[sweep.rows]])
        is_trial = np.arange(len(rows)) < len(positives)
        stops = len(positives) + np.append(0, is_correct[sweep.rows].cumsum())[sweep.stops]
        is_success = ~is_trial
    else:
        rows, stops = sweep.rows, sweep.stops
        is_success, is_trial = is_correct[rows], np.ones(len(rows), dtype=bool)
    clusters = None if outcomes.clusters is None else outcomes.clusters[rows]
    tally = Tally.accumulate(is_success, is_trial, clusters, stops)
    margins = tally.compute_lower_bound(goal.confidence_per_target) - target.value
    if target.measure == "recall":
        return np.logical_and.accumulate(margins[::-1] >= 0)[::-1], margins
    expected = np.append(0, (1 - probabilities[rows]).cumsum())[stops]
    start = _find_first_test_step(tally, expected, target.value, goal.confidence_per_target)
    passed = np.zeros(len(stops), dtype=bool)
    passed[start:] = np.logical_and.accumulate(margins[start:] >= 0)
    return passed, margins


def _find_first_test_step(
    tally: Tally, expected_errors: Floats, value: float, confidence: float
) -> int:
    """Find the step at which a precision test has the most power, from probabilities alone.

    The highest thresholds select so few series that a single error would end the sequence.
    """
    effective_size = np.floor(tally.trials / tally.cluster_size)
    critical_errors = binom.ppf(1 - confidence, effective_size, 1 - value)
    # The square root stabilizes the variance of an error count.
    margins = np.sqrt(critical_errors) - np.sqrt(
        np.maximum(expected_errors, 0) / tally.cluster_size
    )
    return int(np.argmax(np.where(critical_errors > 0, margins, -np.inf)))


def _score_complementary_rate(
    is_positive: Mask, targets: Sequence[Target], class_index: int, sweep: ThresholdSweep
) -> Floats:
    """Score by recall for a precision target, by precision for a recall target, or else by F1."""
    true_positives = np.append(0, is_positive[sweep.rows].cumsum())[sweep.stops]
    constraints = [(target.measure, target.position) for target in targets]
    if constraints == [("precision", class_index)]:
        return true_positives
    if constraints == [("recall", class_index)]:
        return divide_or_zero(true_positives, sweep.stops)
    return divide_or_zero(2 * true_positives, sweep.stops + is_positive.sum())


def _score_objective(
    outcomes: ClassificationOutcomes,
    objective: SmoothedObjective,
    rule: DecisionRule,
    class_index: int,
    sweep: ThresholdSweep,
) -> Floats:
    rule_without_class = replace(rule, thresholds=(*rule.thresholds, (class_index, np.inf)))
    switch_steps = np.full(len(outcomes.truth), len(sweep.stops))
    switch_steps[sweep.rows] = sweep.stops.searchsorted(np.arange(len(sweep.rows)), "right")
    return objective.score_steps(
        class_index,
        rule_without_class.predict_classes(outcomes.proba),
        switch_steps,
        len(sweep.stops),
    )
