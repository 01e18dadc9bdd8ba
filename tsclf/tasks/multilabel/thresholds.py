"""Tunes a threshold for each label, as a binary classification that shares the confidence."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError
from tsclf.report.assessment import Assessment
from tsclf.report.build import Report
from tsclf.report.inputs import ReportInputs
from tsclf.tasks.categorical.curves import THRESHOLD_GRID, find_grid_indices
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.categorical.scores import compute_decision_scores, compute_macro_f
from tsclf.tasks.categorical.thresholds.goals import Goal
from tsclf.tasks.categorical.thresholds.search import TuningResult, collect_notes, tune_rule
from tsclf.tasks.categorical.tuning_report import build_tuning_report
from tsclf.tasks.multilabel import scores
from tsclf.tasks.multilabel.outcomes import PRESENT, MultilabelOutcomes
from tsclf.tasks.multilabel.results import build_rule_results
from tsclf.tasks.multilabel.rule import LabelRule


def tune_with_report(inputs: ReportInputs, goal: Goal) -> tuple[LabelRule, Report]:
    tuning = tune_label_rule(MultilabelOutcomes.from_predictions(inputs.predictions), goal)
    # The series that tuned the rule cannot verify its targets.
    results, after = build_rule_results(inputs, replace(tuning.rule, targets=()), Assessment())
    per_label = scores.compute_label_scores(tuning.before), after
    return tuning.rule, build_tuning_report(inputs, results, tuning, per_label, figures=[])


def split_goal(goal: Goal, label_count: int) -> dict[int, Goal]:
    """Return the binary goal of each label that `goal` concerns."""
    goals, manual_thresholds = {}, dict(goal.base_rule.thresholds)
    for index in range(label_count):
        targets = [replace(t, position=PRESENT) for t in goal.targets if t.position == index]
        manual = ((PRESENT, manual_thresholds[index]),) if index in manual_thresholds else ()
        if targets or manual or goal.maximize:
            goals[index] = replace(
                goal,
                targets=tuple(targets),
                base_rule=DecisionRule(manual),
                other_target_count=len(goal.targets) - len(targets),
                scored_class=PRESENT,
            )
    return goals


def tune_label_rule(
    outcomes: MultilabelOutcomes, goal: Goal
) -> TuningResult[LabelRule, MultilabelOutcomes]:
    """`outcomes` are held-out predictions under the default rule, with no unseen labels."""
    thresholds, tables, errors = [], [], []
    cross_validated = replace(outcomes, predicted=outcomes.predicted.copy())
    for index, label_goal in split_goal(goal, len(outcomes.labels)).items():
        try:
            tuning = tune_rule(outcomes.select_label(index), label_goal)
        except InputError as error:
            errors.append(str(error))
            continue
        thresholds.append((index, _get_threshold(tuning.rule)))
        tables.append(tuning.targets)
        cross_validated.predicted[:, index] = tuning.after.predicted == PRESENT
    if errors:
        raise InputError(" ".join(dict.fromkeys(errors)))
    rule = LabelRule(tuple(thresholds), goal.targets)
    tuned = replace(outcomes, predicted=rule.predict_indicators(outcomes.proba))
    stages = {"before": outcomes, "after": cross_validated, "tuned": tuned}
    stage_scores = {stage: _compute_scores(each, goal) for stage, each in stages.items()}
    targets = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
    return TuningResult(
        rule=rule,
        goal=goal.describe(outcomes.labels),
        confidence=goal.confidence,
        before=outcomes,
        after=cross_validated,
        targets=targets,
        scores=pd.DataFrame(stage_scores).reset_index(names="score"),
        notes=tuple(collect_notes(goal, targets, stage_scores["before"], stage_scores["after"])),
    )


def _get_threshold(rule: DecisionRule) -> float:
    """Return the threshold of a binary `rule`, or the one that its two weights imply."""
    if rule.thresholds:
        return dict(rule.thresholds)[PRESENT]
    threshold = np.array(1 - rule.weights[PRESENT] / sum(rule.weights))
    return float(THRESHOLD_GRID[find_grid_indices(threshold)])


def _compute_scores(outcomes: MultilabelOutcomes, goal: Goal) -> dict[str, float]:
    result = scores.compute_decision_scores(outcomes)
    if goal.maximize == "f_beta":
        terms = outcomes.truth & outcomes.predicted, outcomes.truth, outcomes.predicted
        true_positives, support, predicted = (each.sum(axis=0) for each in terms)
        result["f_beta"] = float(compute_macro_f(true_positives, support, predicted, goal.beta))
    elif goal.maximize == "balanced_accuracy":
        binary = map(outcomes.select_label, range(len(outcomes.labels)))
        values = [compute_decision_scores(each.confusion)[goal.maximize] for each in binary]
        result[goal.maximize] = float(np.mean(values))
    return result
