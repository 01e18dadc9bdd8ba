"""The error message for infeasible targets, with the best feasible values."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tsclf.metrics.bounds import Tally
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import DecisionRule, Target
from tsclf.tasks.categorical.thresholds.goals import Goal
from tsclf.tasks.categorical.thresholds.guarantees import fit_thresholds

_RESOLUTION = 1000
"""The best feasible value is searched to three decimals."""


def explain_infeasibility(outcomes: ClassificationOutcomes, goal: Goal, rule: DecisionRule) -> str:
    """Describe a `goal` that `fit_thresholds` cannot meet, starting from `rule`."""

    def is_feasible_alone(target: Target) -> bool:
        single = replace(goal, targets=(target,), other_target_count=goal.target_count - 1)
        return fit_thresholds(outcomes, single, rule)[1]

    def is_feasible_jointly(target: Target) -> bool:
        key = target.measure, target.position
        targets = tuple(target if (t.measure, t.position) == key else t for t in goal.targets)
        return fit_thresholds(outcomes, replace(goal, targets=targets), rule)[1]

    confidence = f"{100 * goal.confidence:g}% confidence"
    if goal.target_count > 1:
        confidence += f" shared among {goal.target_count} targets"
    if failing := [target for target in goal.targets if not is_feasible_alone(target)]:
        is_feasible = is_feasible_jointly if len(failing) == 1 else is_feasible_alone
        return " ".join(
            f"Cannot guarantee {target.value:g} for the {target.describe(outcomes.classes)} at "
            f"{confidence}: {_describe_cause(outcomes, goal, target)}. "
            + _describe_best_value(
                _find_best_value(target, is_feasible) or _find_best_value(target, is_feasible_alone)
            )
            for target in failing
        )
    alternatives = [
        f"the {target.describe(outcomes.classes)} to {best:g}"
        for target in goal.targets
        if (best := _find_best_value(target, is_feasible_jointly))
    ]
    if not alternatives:
        alternatives = [f"the {target.describe(outcomes.classes)}" for target in goal.targets]
        advice = f"Lower two or more of: {', '.join(alternatives)}."
    else:
        advice = f"The best that can be guaranteed: lower {', or '.join(alternatives)}."
    return f"The targets conflict: each can be guaranteed, but not all at {confidence}. {advice}"


def _describe_best_value(best: float) -> str:
    return f"The best that can be guaranteed is {best:g}." if best else "Nothing can be guaranteed."


def _find_best_value(target: Target, is_feasible: Callable[[Target], bool]) -> float:
    """Bisect for a lower value that was tested and is feasible. Return 0 if there is none."""
    low, high = 0, math.ceil(target.value * _RESOLUTION)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (
            (middle, high)
            if is_feasible(replace(target, value=middle / _RESOLUTION))
            else (low, middle)
        )
    return low / _RESOLUTION


def _describe_cause(outcomes: ClassificationOutcomes, goal: Goal, target: Target) -> str:
    if target.value == 1:
        return "no number of examples can show that a rule makes no errors"
    if target.measure == "accuracy":
        is_example = np.ones(len(outcomes.truth), dtype=bool)
    else:
        is_example = outcomes.truth == target.position
    perfect_tally = Tally.from_masks(is_example, is_example, outcomes.clusters)
    if perfect_tally.compute_lower_bound(goal.confidence_per_target) >= target.value:
        return "the model does not reach it on the held-out series"
    needed = math.ceil(math.log(1 - goal.confidence_per_target) / math.log(target.value))
    count = f"{is_example.sum():,} held-out series"
    if outcomes.clusters is not None:
        effective_size = perfect_tally.trials / perfect_tally.cluster_size
        count += f", which count as {effective_size:.1f} since those of a group or recording are "
        count += "correlated"
    return f"too few examples ({count}; even a model without errors needs {needed:,})"
