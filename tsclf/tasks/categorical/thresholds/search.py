"""Finds the decision rule for a goal, and cross-validates the tuning."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError, format_option
from tsclf.metrics.bounds import Mask
from tsclf.metrics.rates import divide_or_zero
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.categorical.scores import (
    compute_decision_scores,
    compute_macro_f,
    count_target_trials,
)
from tsclf.tasks.categorical.thresholds.goals import Goal
from tsclf.tasks.categorical.thresholds.guarantees import fit_thresholds
from tsclf.tasks.categorical.thresholds.infeasible import explain_infeasibility
from tsclf.tasks.categorical.thresholds.weights import optimize_class_weights
from tsclf.validation.assignment import assign_folds
from tsclf.validation.splits import DEFAULT_FOLD_COUNT


@dataclass(frozen=True, eq=False)
class TuningResult[Rule = DecisionRule, Outcomes = ClassificationOutcomes]:
    rule: Rule
    goal: str
    confidence: float
    before: Outcomes
    after: Outcomes
    """Each series is decided by a rule that was tuned in the same way on the other folds."""
    targets: pd.DataFrame
    """One row per target: `class`, `measure`, `target`, `threshold`, `before` and `after`, and
    the rate (`tuned`) and the `lower_bound` of the rule itself."""
    scores: pd.DataFrame
    """Columns `score`, `before`, `after`, and `tuned` for the rule on the series that tuned it."""
    notes: tuple[str, ...]


def find_rule(outcomes: ClassificationOutcomes, goal: Goal) -> DecisionRule:
    """Return a rule that meets `goal`, or raise an `InputError` with the best feasible one."""
    initial_rule = _build_initial_rule(outcomes, goal)
    rule, is_met = fit_thresholds(outcomes, goal, initial_rule)
    if not is_met:
        raise InputError(explain_infeasibility(outcomes, goal, initial_rule))
    return replace(rule, targets=goal.targets)


def tune_rule(outcomes: ClassificationOutcomes, goal: Goal) -> TuningResult:
    """`outcomes` are held-out predictions under the default rule, with no unseen classes."""
    rule = find_rule(outcomes, goal)
    after, is_accepted = _cross_fit(outcomes, goal)
    before, cross_validated = (
        _compute_scores(outcomes, np.ones_like(is_accepted), goal),
        _compute_scores(after, is_accepted, goal),
    )
    tuned_outcomes = replace(outcomes, predicted=rule.predict_classes(outcomes.proba))
    tuned = _compute_scores(tuned_outcomes, ~rule.needs_review(outcomes.proba), goal)
    stages = {"before": before, "after": cross_validated, "tuned": tuned}
    scores = pd.DataFrame(stages).reset_index(names="score")
    targets = _build_target_table(outcomes, tuned_outcomes, after, is_accepted, goal, rule)
    notes = collect_notes(goal, targets, before, cross_validated)
    if rule.review_below == 0:
        notes.append("The target accuracy holds with no series marked for review.")
    return TuningResult(
        rule=rule,
        goal=goal.describe(outcomes.classes),
        confidence=goal.confidence,
        before=outcomes,
        after=after,
        targets=targets,
        scores=scores,
        notes=tuple(notes),
    )


def _build_initial_rule(outcomes: ClassificationOutcomes, goal: Goal) -> DecisionRule:
    return (
        replace(goal.base_rule, weights=optimize_class_weights(outcomes, goal))
        if goal.maximize
        else goal.base_rule
    )


def _cross_fit(outcomes: ClassificationOutcomes, goal: Goal) -> tuple[ClassificationOutcomes, Mask]:
    """Return out-of-fold decisions, and a mask of the series not marked for review."""
    sizes, rng = np.full(DEFAULT_FOLD_COUNT, 1 / DEFAULT_FOLD_COUNT), np.random.default_rng(0)
    fold = assign_folds(outcomes.truth, outcomes.clusters, sizes, rng)
    if (goal.targets or goal.maximize) and not fold.any():
        raise InputError(
            "The held-out series are of a single independent unit, so a rule cannot be tuned on "
            f"some and scored on others. Train with {format_option('validation', 'kfold')}, or on "
            "more data."
        )
    predicted, is_accepted = np.empty_like(outcomes.truth), np.empty(len(fold), dtype=bool)
    for k in np.unique(fold):
        training_part, held_out = outcomes.take(fold != k), fold == k
        # With a fifth fewer rows a target may be infeasible, and the closest rule is used.
        rule, _ = fit_thresholds(training_part, goal, _build_initial_rule(training_part, goal))
        predicted[held_out] = rule.predict_classes(outcomes.proba[held_out])
        is_accepted[held_out] = ~rule.needs_review(outcomes.proba[held_out])
    return replace(outcomes, predicted=predicted), is_accepted


def _compute_accepted_accuracy(outcomes: ClassificationOutcomes, is_accepted: Mask) -> float:
    return float(
        divide_or_zero((outcomes.truth == outcomes.predicted)[is_accepted].sum(), is_accepted.sum())
    )


def _compute_scores(
    outcomes: ClassificationOutcomes, is_accepted: Mask, goal: Goal
) -> dict[str, float]:
    confusion = outcomes.confusion
    scores = compute_decision_scores(confusion)
    if goal.maximize == "f_beta":
        margins = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        scores["f_beta"] = compute_macro_f(*margins, goal.beta)
    if goal.base_rule.costs:
        scores["mean_cost"] = (confusion * goal.base_rule.costs).sum() / confusion.sum()
    if any(target.measure == "accuracy" for target in goal.targets):
        scores |= {
            "coverage": is_accepted.mean(),
            "accuracy_kept": _compute_accepted_accuracy(outcomes, is_accepted),
        }
    return scores


def _build_target_table(
    before: ClassificationOutcomes,
    tuned_outcomes: ClassificationOutcomes,
    after: ClassificationOutcomes,
    is_accepted: Mask,
    goal: Goal,
    rule: DecisionRule,
) -> pd.DataFrame:
    rows = []
    for target in goal.targets:
        has_class = target.measure != "accuracy"
        tally = count_target_trials(tuned_outcomes, target, ~rule.needs_review(before.proba))
        rows.append(
            [
                before.classes[target.position] if has_class else "",
                target.measure,
                target.value,
                float(tally.compute_lower_bound(goal.confidence_per_target)),
                dict(rule.thresholds).get(target.position) if has_class else rule.review_below,
                float(count_target_trials(before, target, np.ones_like(is_accepted)).rate),
                float(tally.rate),
                float(count_target_trials(after, target, is_accepted).rate),
            ]
        )
    columns = ["class", "measure", "target", "lower_bound", "threshold", "before", "tuned", "after"]
    return pd.DataFrame(rows, columns=columns).astype({"threshold": float})


def collect_notes(
    goal: Goal, targets: pd.DataFrame, before: dict[str, float], after: dict[str, float]
) -> list[str]:
    notes = []
    if (targets["after"] < targets["target"]).any():
        notes.append(
            "A cross-validated score is below its target. Its rules had a fifth fewer series than "
            "the saved one, but the margin is small: check the model on new data."
        )
    class_targets = targets[targets["measure"] != "accuracy"]
    had_surplus = (class_targets["before"] > class_targets["after"]).any()
    has_objective = goal.maximize or goal.base_rule.costs
    if had_surplus and after["errors"] > before["errors"] and not has_objective:
        notes.append(
            "The default rule scored above a target, and the tuned rule trades that surplus for "
            "the other rate, with more errors in total. To treat it as a minimum, add "
            f"{format_option('maximize', 'macro_f1')}."
        )
    if goal.maximize and not goal.targets and after[goal.maximize] <= before[goal.maximize]:
        notes.append("The tuned rule does no better than the default rule in cross-validation.")
    return notes
