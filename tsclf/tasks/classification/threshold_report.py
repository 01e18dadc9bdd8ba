"""The report that `tune_thresholds` writes for a classifier."""

from dataclasses import replace

from tsclf.report.assessment import Assessment
from tsclf.report.build import Report
from tsclf.report.inputs import ReportInputs
from tsclf.tasks.categorical.confusion import plot_confusion_matrix
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.categorical.scores import compute_class_scores
from tsclf.tasks.categorical.thresholds.goals import Goal
from tsclf.tasks.categorical.thresholds.search import TuningResult, tune_rule
from tsclf.tasks.categorical.tuning_report import build_tuning_report
from tsclf.tasks.classification.results import build_rule_results


def tune_with_report(inputs: ReportInputs, goal: Goal) -> tuple[DecisionRule, Report]:
    tuning = tune_rule(ClassificationOutcomes.from_predictions(inputs.predictions), goal)
    return tuning.rule, build_threshold_report(inputs, tuning)


def build_threshold_report(inputs: ReportInputs, tuning: TuningResult) -> Report:
    # The series that tuned the rule cannot verify its targets.
    results, scores = build_rule_results(inputs, replace(tuning.rule, targets=()), Assessment())
    classes = scores.plotted_classes
    figures = [
        plot_confusion_matrix("confusion_before", "Before", tuning.before, classes),
        plot_confusion_matrix("confusion_after", "After", scores.outcomes, classes, is_linked=True),
    ]
    per_class = compute_class_scores(tuning.before), scores.per_class
    tiles = scores.build_review_tiles()
    return build_tuning_report(inputs, results, tuning, per_class, figures, tiles)
