"""The content of a classifier's report."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsclf.core.domain import get_domain
from tsclf.report.assessment import Assessment
from tsclf.report.blocks import Section
from tsclf.report.inputs import ReportInputs
from tsclf.report.results import TaskResults
from tsclf.report.scores import build_group_section
from tsclf.report.text import format_count
from tsclf.report.training import build_training_section
from tsclf.tasks.categorical import targets
from tsclf.tasks.categorical.curve_sections import (
    build_calibration_section,
    build_threshold_section,
    compute_threshold_curves,
)
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.categorical.score_sections import (
    SCORE_FORMATS,
    ClassificationScores,
    build_score_section,
)
from tsclf.tasks.categorical.scores import compute_group_scores, compute_overall_scores
from tsclf.tasks.classification.episodes import evaluate_episodes
from tsclf.tasks.classification.findings import TRAINING_SCORE, collect_findings
from tsclf.tasks.classification.mistakes import build_mistake_gallery


def build_model_results(inputs: ReportInputs) -> TaskResults:
    """Apply the model's own rule, and add the domain's content and the episodes."""
    model, source = inputs.model, inputs.source
    rule, assessment = model.decision.rule if model else DecisionRule(), Assessment()
    if source is not None:
        assessment = (
            get_domain(source.schema).build_assessment(source, inputs.predictions, rule)
            or assessment
        )
        if (
            model
            and inputs.evaluation
            and (source.schema.windowing.size or inputs.evaluation.min_duration)
        ):
            episodes = evaluate_episodes(model, source, inputs.predictions, inputs.evaluation)
            assessment = replace(assessment, sections=[*assessment.sections, episodes])
    return build_rule_results(inputs, rule, assessment)[0]


def build_rule_results(
    inputs: ReportInputs, rule: DecisionRule, assessment: Assessment
) -> tuple[TaskResults, ClassificationScores]:
    """Score the decisions of `rule`, and check its targets."""
    predictions = inputs.predictions
    if assessment.series is not None and assessment.rows is not None:
        # Row -1 selects the padding, for cases that the model never received.
        proba = np.pad(predictions.values, ((0, 1), (0, 0)))[assessment.rows]
        predictions = replace(predictions, series=assessment.series, values=proba)
    outcomes = ClassificationOutcomes.from_predictions(
        predictions, rule, assessment.fixed_predictions, assessment.null_label
    )
    is_accepted = ~rule.needs_review(predictions.values) if rule.abstains else None
    scores = ClassificationScores.from_outcomes(outcomes, is_accepted)
    series, model_classes = predictions.series, outcomes.classes[: len(predictions.classes)]
    group_scores = None if series.groups is None else compute_group_scores(outcomes, series.groups)
    threshold_curves = compute_threshold_curves(outcomes, rule, len(model_classes))
    verdicts = targets.check_targets(outcomes, rule.targets, scores.is_accepted, inputs.has_overlap)
    rule_text = rule.describe(model_classes)

    class_count = int((scores.per_class["support"] > 0).sum())
    size = f"{len(series):,} series in {format_count(class_count, 'class', 'classes')}"
    group_section = None
    if group_scores is not None:
        size += f" and {format_count(len(group_scores), 'group')}"
        group_section = build_group_section(group_scores, SCORE_FORMATS, "accuracy", ascending=True)
    confusion = pd.DataFrame(outcomes.confusion, outcomes.classes, outcomes.classes)
    results = TaskResults(
        series=series,
        clusters=outcomes.clusters,
        assessment=assessment,
        properties={"Scored": size} | ({} if rule == DecisionRule() else {"Rule": rule_text}),
        tiles=[*targets.build_target_tiles(verdicts), *scores.build_tiles()],
        findings=[
            *targets.report_missed_targets(verdicts),
            *collect_findings(inputs, scores, len(model_classes), group_scores),
        ],
        no_findings_text=(
            "No weak or rare class stands out, and the scores are well above the baseline."
        ),
        sections=[
            targets.build_target_section(verdicts),
            build_score_section(scores),
            *assessment.sections,
            group_section,
            build_threshold_section(
                scores.per_class, dict(rule.thresholds), threshold_curves, inputs.run_path
            ),
            build_calibration_section(scores, rule),
        ],
        gallery=build_mistake_gallery(outcomes, series, len(model_classes)),
        training_section=_describe_training(inputs, model_classes),
        metrics={"task": "classification", "rule": rule_text}
        | scores.to_dict()
        | ({"targets": verdicts.to_dict("records")} if len(verdicts) else {}),
        score_subset=lambda mask: compute_overall_scores(outcomes.take(mask)),
        score_formats=SCORE_FORMATS,
        main_score="accuracy",
        prediction_table=_build_prediction_table(outcomes, model_classes),
        extra_tables={
            "confusion_matrix": confusion.reset_index(names="true class", allow_duplicates=True),
            "thresholds": pd.concat(threshold_curves),
        },
    )
    return results, scores


def _describe_training(inputs: ReportInputs, model_classes: list[str]) -> Section | None:
    if (record := inputs.fit_record) is None:
        return None
    class_counts = dict(zip(model_classes, record.class_counts, strict=True))
    return build_training_section(record, TRAINING_SCORE, {"class_counts": class_counts})


def _build_prediction_table(
    outcomes: ClassificationOutcomes, model_classes: list[str]
) -> pd.DataFrame:
    """A missed or false detection has a null class, and a fixed prediction NaN probabilities."""
    names = np.array(outcomes.classes, dtype=object)
    proba = outcomes.proba[:, : len(model_classes)]
    if outcomes.null_class is not None:
        names[outcomes.null_class] = None
    if outcomes.is_fixed is not None:
        proba = np.where(outcomes.is_fixed[:, None], np.nan, proba)
    table = pd.DataFrame({"label": names[outcomes.truth], "prediction": names[outcomes.predicted]})
    return table.join(pd.DataFrame(proba, columns=model_classes).add_prefix("proba_"))
