"""The content of a multilabel model's report."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsclf.core.domain import get_domain
from tsclf.metrics.rates import CONFIDENCE_LEVEL
from tsclf.report.assessment import Assessment
from tsclf.report.blocks import Section, SectionItem
from tsclf.report.inputs import ReportInputs
from tsclf.report.results import TaskResults
from tsclf.report.scores import build_group_section, build_score_table
from tsclf.report.text import format_count
from tsclf.report.training import build_training_section
from tsclf.tasks.categorical import targets
from tsclf.tasks.categorical.curve_sections import build_threshold_section, plot_calibration
from tsclf.tasks.categorical.curves import compute_calibration_curve, compute_threshold_curve
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.categorical.score_sections import (
    SCORE_FORMATS,
    build_class_table,
    build_score_tiles,
    format_class_lines,
    select_plotted_classes,
)
from tsclf.tasks.multilabel import scores
from tsclf.tasks.multilabel.figures import MAX_PANELS, plot_label_confusions, plot_label_pairs
from tsclf.tasks.multilabel.findings import TRAINING_SCORE, collect_findings
from tsclf.tasks.multilabel.mistakes import build_mistake_gallery
from tsclf.tasks.multilabel.outcomes import PRESENT, MultilabelOutcomes
from tsclf.tasks.multilabel.rule import LabelRule

_TILE_TITLES = {
    "roc_auc": "Macro ROC AUC",
    "average_precision": "Average precision",
    "macro_f1": "Macro-F1",
    "accuracy": "Exact-set accuracy",
}


def build_model_results(inputs: ReportInputs) -> TaskResults:
    """Apply the model's own rule, and add the domain's content."""
    rule, assessment = inputs.model.decision.rule if inputs.model else LabelRule(), None
    if source := inputs.source:
        domain = get_domain(source.schema)
        assessment = domain.build_assessment(source, inputs.predictions, DecisionRule())
    return build_rule_results(inputs, rule, assessment or Assessment())[0]


def build_rule_results(
    inputs: ReportInputs, rule: LabelRule, assessment: Assessment
) -> tuple[TaskResults, pd.DataFrame]:
    """Score the decisions of `rule`, and check its targets. Also return each label's scores."""
    outcomes = MultilabelOutcomes.from_predictions(inputs.predictions, rule)
    series, model_labels = (
        inputs.predictions.series,
        outcomes.labels[: len(inputs.predictions.classes)],
    )
    overall, baseline = (
        scores.compute_overall_scores(outcomes),
        scores.compute_baseline_scores(outcomes),
    )
    interval, per_label = (
        scores.compute_roc_auc_interval(outcomes),
        scores.compute_label_scores(outcomes),
    )
    verdicts, rule_text = (
        _check_targets(outcomes, rule, inputs.has_overlap),
        rule.describe(model_labels),
    )
    curves, confusions = _compute_curves(outcomes, rule, model_labels), _count_confusions(outcomes)

    label_count = int(outcomes.truth.any(axis=0).sum())
    size = f"{len(series):,} series with {format_count(label_count, 'label')}"
    group_scores = group_section = training_section = None
    if series.groups is not None:
        group_scores = scores.compute_group_scores(outcomes, series.groups)
        size += f" in {format_count(len(group_scores), 'group')}"
        group_section = build_group_section(group_scores, SCORE_FORMATS, "hamming_loss", False)
    if record := inputs.fit_record:
        counts = {"class_counts": dict(zip(model_labels, record.class_counts, strict=True))}
        training_section = build_training_section(record, TRAINING_SCORE, counts)
    tiles = build_score_tiles(list(_TILE_TITLES), overall, baseline, interval)
    tiles = [t._replace(title=title) for t, title in zip(tiles, _TILE_TITLES.values(), strict=True)]
    results = TaskResults(
        series=series,
        clusters=outcomes.clusters,
        assessment=assessment,
        properties={"Scored": size} | ({} if rule == LabelRule() else {"Rule": rule_text}),
        tiles=[*targets.build_target_tiles(verdicts), *tiles],
        findings=[
            *targets.report_missed_targets(verdicts),
            *collect_findings(inputs, overall, interval[0], per_label, group_scores),
        ],
        no_findings_text="No weak or rare label stands out, and the scores are above the baseline.",
        sections=[
            targets.build_target_section(verdicts),
            _build_score_section(
                outcomes, pd.DataFrame({"model": overall, "baseline": baseline}), per_label
            ),
            *assessment.sections,
            group_section,
            build_threshold_section(per_label, dict(rule.thresholds), curves, inputs.run_path),
            _build_calibration_section(outcomes, per_label),
        ],
        gallery=build_mistake_gallery(outcomes, series, len(model_labels)),
        training_section=training_section,
        metrics={
            "task": "multilabel",
            "rule": rule_text,
            "series": len(series),
            "classes": outcomes.labels,
            **overall,
            "roc_auc_interval": interval,
            "interval_confidence": CONFIDENCE_LEVEL,
            "baseline": baseline,
            "per_class": per_label.join(confusions).set_index("class").to_dict("index"),
            **({"targets": verdicts.to_dict("records")} if len(verdicts) else {}),
        },
        score_subset=lambda mask: scores.compute_overall_scores(outcomes.take(mask)),
        score_formats=SCORE_FORMATS,
        main_score="roc_auc",
        prediction_table=outcomes.to_table(len(model_labels)),
        extra_tables={
            "confusion_matrix": per_label[["class"]].join(confusions),
            "thresholds": pd.concat(curves),
        },
    )
    return results, per_label


def _check_targets(
    outcomes: MultilabelOutcomes, rule: LabelRule, has_overlap: bool
) -> pd.DataFrame:
    is_accepted = np.ones(len(outcomes), bool)
    tables = [
        targets.check_targets(
            outcomes.select_label(t.position),
            [replace(t, position=PRESENT)],
            is_accepted,
            has_overlap,
        )
        for t in rule.targets
    ]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _count_confusions(outcomes: MultilabelOutcomes) -> pd.DataFrame:
    codes = 2 * outcomes.truth.astype(np.int8) + outcomes.predicted
    names = ("tn", "fp", "fn", "tp")
    return pd.DataFrame({name: (codes == code).sum(axis=0) for code, name in enumerate(names)})


def _compute_curves(
    outcomes: MultilabelOutcomes, rule: LabelRule, model_labels: list[str]
) -> list[pd.DataFrame]:
    curves = []
    for index, threshold in enumerate(rule.get_thresholds(len(model_labels))):
        curve = compute_threshold_curve(outcomes.select_label(index), PRESENT, include=[threshold])
        curve.insert(0, "class", model_labels[index])
        curves.append(curve)
    return curves


def _build_score_section(
    outcomes: MultilabelOutcomes, overall: pd.DataFrame, per_label: pd.DataFrame
) -> Section:
    truth, predicted = outcomes.truth, outcomes.predicted
    views = {
        "True labels": (truth, truth),
        "Predicted labels": (predicted, predicted),
        "Row missed, column wrongly predicted": (truth & ~predicted, predicted & ~truth),
    }
    pair_caption = "The number of series with both labels, shaded by their share of the row."
    caption = (
        "ROC AUC, average precision and log loss are means over the labels. Accuracy and errors "
        "count whole sets, and Hamming loss is the share of wrong decisions on single labels. The "
        "baseline gives every series the frequencies of the labels as its probabilities."
    )
    table = build_class_table(per_label, "Each label", outcomes.clusters)
    items: list[SectionItem] = [
        build_score_table("scores", "Against the baseline", overall, SCORE_FORMATS, caption),
        plot_label_pairs(outcomes.labels, views, pair_caption),
        replace(table, column_titles={"class": "label"}),
        plot_label_confusions(outcomes, select_plotted_classes(per_label)),
    ]
    if len(outcomes.labels) > MAX_PANELS:  # The pairs are wide, and one confusion matrix is not.
        items[1], items[3] = items[3], items[1]
    return Section("scores", "Scores", items, summary=format_class_lines(per_label, "Label"))


def _build_calibration_section(outcomes: MultilabelOutcomes, per_label: pd.DataFrame) -> Section:
    curves = {
        f"Label {outcomes.labels[i]}": compute_calibration_curve(outcomes.select_label(i), PRESENT)
        for i in select_plotted_classes(per_label).tolist()
    }
    return Section("calibration", "Confidence", [plot_calibration(curves)])
