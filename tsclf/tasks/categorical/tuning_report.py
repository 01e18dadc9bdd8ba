"""The report that `tune_thresholds` writes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from tsclf.report.blocks import Section, Table, Tile
from tsclf.report.build import Report, build_report
from tsclf.report.figure import Figure
from tsclf.report.inputs import ReportInputs
from tsclf.report.results import TaskResults
from tsclf.report.scores import build_score_table
from tsclf.report.text import format_heading, format_percent, format_value
from tsclf.tasks.categorical.score_sections import SCORE_FORMATS
from tsclf.tasks.categorical.targets import describe_target

if TYPE_CHECKING:
    from tsclf.tasks.categorical.thresholds.search import TuningResult

_TITLE = "Threshold report"
_COMPLEMENTARY_MEASURES = {"precision": "recall", "recall": "precision"}


def build_tuning_report(
    inputs: ReportInputs,
    results: TaskResults,
    tuning: "TuningResult[Any, Any]",
    per_class: tuple[pd.DataFrame, pd.DataFrame],
    figures: Sequence[Figure],
    extra_tiles: Sequence[Tile] = (),
) -> Report:
    """`results` score the tuned rule. `per_class` holds the class scores before and after."""
    results = replace(
        results,
        properties=results.properties | {"Rule": results.metrics["rule"]},
        tiles=_build_tuning_tiles(tuning, per_class, extra_tiles),
        sections=[_build_tuning_section(tuning, per_class, figures), *results.sections],
    )
    return build_report(replace(inputs, notes=[*inputs.notes, *tuning.notes]), results, _TITLE)


def build_rule_report(rule_text: str, notes: Sequence[str]) -> Report:
    """Describe a rule that was set without any predictions."""
    return Report(
        title=_TITLE,
        properties={"Rule": rule_text},
        tiles=[],
        findings=[],
        no_findings_text=(
            "To score this rule, run `tsclf evaluate` on data that the model was not trained on."
        ),
        notes=[note for note in notes if note],
        sections=[],
        top_level_metrics={"rule": rule_text},
        extra_tables={},
        prediction_table=None,
    )


def _build_tuning_tiles(
    tuning: "TuningResult[Any, Any]", per_class: Sequence[pd.DataFrame], extra_tiles: Sequence[Tile]
) -> list[Tile]:
    """List each target with its lower bound, and then the measures that were traded for them."""
    targets = tuning.targets.to_dict("records")
    tiles = [
        Tile(
            f"Target: {describe_target(row)}",
            format_percent(row["target"]),
            [
                f"lower bound {format_percent(row['lower_bound'])} at "
                f"{100 * tuning.confidence:g}% confidence",
                f"{format_percent(row['tuned'])} now, {format_percent(row['before'])} before",
            ],
        )
        for row in targets
    ]
    before, after = (table.set_index("class") for table in per_class)
    constrained = {(row["class"], row["measure"]) for row in targets}
    for row in targets:
        name, measure = row["class"], _COMPLEMENTARY_MEASURES.get(row["measure"])
        if measure and (name, measure) not in constrained:
            value, note = after[measure][name], f"{format_percent(before[measure][name])} before"
            tiles.append(Tile(f"Cost: {measure} of {name}", format_percent(value), [note]))
    tiles += extra_tiles
    table = tuning.scores.set_index("score")
    objectives = [n for n in ("mean_cost", "f_beta", "balanced_accuracy") if n in table.index]
    for name in ["errors"] if targets else [*objectives, "macro_f1", "errors"]:
        untuned, cross_validated, tuned = (
            format_value(value, SCORE_FORMATS.get(name, ".4g")) for value in table.loc[name]
        )
        notes = [f"{untuned} before"] + ([] if targets else [f"{cross_validated} cross-validated"])
        tiles.append(Tile(format_heading(name), tuned, notes))
    return tiles


def _build_tuning_section(
    tuning: "TuningResult[Any, Any]", tables: Sequence[pd.DataFrame], figures: Sequence[Figure]
) -> Section:
    stages = dict(zip(("before", "after"), tables, strict=True))
    rates = {
        f"{rate}_{stage}": table[rate]
        for rate in ("precision", "recall")
        for stage, table in stages.items()
    }
    per_class = pd.DataFrame({"class": stages["after"]["class"], **rates})
    titles = {"after": "cross-validated", "tuned": "after"}
    targets = Table(
        "tuning_targets",
        "Targets",
        tuning.targets,
        f"The targets hold together on new data, at {100 * tuning.confidence:g}% confidence. The "
        "lower bound is the one-sided confidence bound from the held-out series.",
        dict.fromkeys(("target", "lower_bound", "before", "tuned", "after"), ".1%")
        | {"threshold": ""},
        column_titles=titles,
    )
    overall = tuning.scores.set_index("score")
    ordered = overall[["before", "tuned", "after"]]
    formats = dict.fromkeys(rates, ".1%")
    items: list[Figure | Table] = [
        *([targets] if len(tuning.targets) else []),
        build_score_table("tuning_scores", "Overall", ordered, SCORE_FORMATS, column_titles=titles),
        Table("tuning_classes", "Each class", per_class, "", formats, max_rows=500, wide=False),
        *figures,
    ]
    intro = (
        f"Goal: {tuning.goal.rstrip('.')}. Before tuning, the model gives the most probable "
        "answer. "
        "All counts on this page are those of the saved rule on the series that tuned it, so they "
        "are slightly optimistic. In the cross-validated scores, each series is decided by a rule "
        "that was tuned on the other four fifths, and is more conservative for having less data."
    )
    metrics = {"goal": tuning.goal, "confidence": tuning.confidence}
    metrics |= {"targets": tuning.targets.to_dict("records")} | overall.to_dict()
    return Section("tuning", "Tuning", items, intro, metrics)
