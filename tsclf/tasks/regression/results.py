"""The content of a regressor's report."""

from dataclasses import replace

import pandas as pd

from tsclf.report.blocks import Tile
from tsclf.report.inputs import ReportInputs
from tsclf.report.results import TaskResults
from tsclf.report.scores import build_group_section
from tsclf.report.text import format_count, format_heading, format_percent, format_value
from tsclf.report.training import build_training_section
from tsclf.tasks.regression.findings import TRAINING_SCORE, collect_findings
from tsclf.tasks.regression.scores import (
    RegressionOutcomes,
    compute_baseline_scores,
    compute_group_scores,
    compute_interval_scores,
    compute_overall_scores,
)
from tsclf.tasks.regression.sections import SCORE_FORMATS, build_score_section, build_time_section
from tsclf.tasks.regression.worst_cases import build_worst_case_gallery

_DEFAULT_INTERVAL_LEVEL = 0.9


def build_model_results(inputs: ReportInputs) -> TaskResults:
    outcomes = RegressionOutcomes.from_predictions(inputs.predictions)
    level = (inputs.evaluation and inputs.evaluation.interval_level) or _DEFAULT_INTERVAL_LEVEL
    # The intervals were calibrated on the held-out series, so only other data can test them.
    if inputs.model and inputs.evaluation:
        lower, upper = inputs.model.decision.compute_bounds(outcomes.predicted, level)
        outcomes = replace(outcomes, lower=lower, upper=upper)
    return build_outcome_results(inputs, outcomes, level)


def build_outcome_results(
    inputs: ReportInputs, outcomes: RegressionOutcomes, interval_level: float
) -> TaskResults:
    series, record = inputs.predictions.series, inputs.fit_record
    overall, baseline = compute_overall_scores(outcomes), compute_baseline_scores(outcomes.truth)
    interval_scores = compute_interval_scores(outcomes)

    def build_tile(name: str) -> Tile:
        value, constant = (
            format_value(s[name], SCORE_FORMATS.get(name)) for s in (overall, baseline)
        )
        return Tile(format_heading(name), value, [f"baseline {constant}"])

    tiles = [build_tile(name) for name in ("mae", "rmse", "r2")]
    if interval_scores:
        width = format_value(interval_scores["mean_width"])
        notes = [f"of {100 * interval_level:g}% intervals", f"mean width {width}"]
        tiles.append(Tile("Coverage", format_percent(interval_scores["coverage"]), notes))
        interval_scores["interval_level"] = interval_level
    size, group_scores, group_section = f"{len(series):,} series", None, None
    if series.groups is not None:
        group_scores = compute_group_scores(outcomes, series.groups)
        size += f" in {format_count(len(group_scores), 'group')}"
        group_section = build_group_section(group_scores, SCORE_FORMATS, "rmse", ascending=False)
    return TaskResults(
        series=series,
        clusters=outcomes.clusters,
        properties={"Scored": size},
        tiles=tiles,
        findings=collect_findings(inputs, outcomes, overall | interval_scores, group_scores),
        no_findings_text="The errors are clearly below those of the baseline, and show no bias.",
        sections=[
            build_score_section(outcomes, overall, baseline),
            build_time_section(outcomes, series),
            group_section,
        ],
        gallery=build_worst_case_gallery(outcomes, series),
        training_section=build_training_section(record, TRAINING_SCORE, {}) if record else None,
        metrics={"task": "regression", "series": len(series), **overall, **interval_scores}
        | {"baseline": baseline},
        score_subset=lambda mask: compute_overall_scores(outcomes.take(mask)),
        score_formats=SCORE_FORMATS,
        main_score="rmse",
        prediction_table=pd.DataFrame({"label": outcomes.truth, "prediction": outcomes.predicted}),
    )
