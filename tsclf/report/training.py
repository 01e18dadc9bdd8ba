"""The report section on training, and the overfitting finding."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from tsclf.core.records import FitRecord
from tsclf.report.blocks import Finding, Section, Table
from tsclf.report.figure import Figure, build_layer, encode_nominal, encode_quantitative
from tsclf.report.inputs import ReportInputs
from tsclf.report.text import format_count, format_value

_MAX_CURVE_POINTS = 200
_MIN_LOSS_INCREASE = 0.1
"""The relative rise of the validation loss above its minimum that counts as overfitting."""


class TrainingScore(NamedTuple):
    """Describes the score that `FitRecord` holds for a task. Higher is better."""

    key: str
    name: str
    format_spec: str
    min_gap: float
    """The smallest difference between two values that justifies a finding."""


def build_training_section(
    record: FitRecord, score: TrainingScore, extra_metrics: Mapping[str, Any]
) -> Section:
    items: list[Figure | Table] = []
    if len(record.curves):
        items.append(_plot_learning_curves(record.curves))
    if len(record.learners):
        caption = f"The weight of each learner, and its own {score.name} on held-out series."
        formats = {"weight": ".0%", "score": score.format_spec}
        items.append(Table("learners", "Learners", record.learners, caption, formats, wide=False))
    if len(record.relevance):
        items.append(_build_relevance_table(record.relevance))
    feature_count = int((record.importance["importance"] > 0).sum())
    intro = (
        f"The model was given {record.series_count:,} series ({record.split}), and uses "
        f"{format_count(feature_count, 'feature')}. Its {score.name} on the training series is "
        f"{format_value(record.training_score, score.format_spec)}."
    )
    metrics = {
        "series": record.series_count,
        "split": record.split,
        score.key: record.training_score,
        "features_used": feature_count,
        "features_tested": len(record.relevance),
        "features_relevant": record.relevance["relevant"].sum() if len(record.relevance) else 0,
        **extra_metrics,
    }
    return Section("training", "Training", items, intro, metrics)


def check_overfitting(
    inputs: ReportInputs, score: TrainingScore, test_score: float
) -> Iterator[Finding]:
    """Report overfitting only if the user's LightGBM settings boosted past the best round.

    A gap between the training and test scores is not enough: boosted trees fit their training
    series almost perfectly at their best settings too.
    """
    record, settings = inputs.fit_record, inputs.lightgbm_parameters
    if record is None or not record.training_score > test_score + score.min_gap:
        return
    losses = record.curves[record.curves["part"] == "validation"].set_index("round")["loss"]
    if losses.empty or losses.iloc[-1] <= (1 + _MIN_LOSS_INCREASE) * losses.min():
        return
    last_round, best_round = losses.index[-1], losses.idxmin()
    stopping_rounds = settings.get("early_stopping_round")
    if stopping_rounds == 0 or (
        stopping_rounds is None and settings.get("num_iterations") == last_round
    ):
        training_text, test_text = (
            format_value(value, score.format_spec) for value in (record.training_score, test_score)
        )
        yield Finding(
            "overfitting",
            "Overfitting",
            f"The {score.name} is {training_text} on the training series and {test_text} here. "
            f"LightGBM\u2019s validation loss is lowest at round {best_round:,} of {last_round:,}. "
            f"In its settings, lower num_iterations to {best_round} or set early_stopping_round.",
        )


def _plot_learning_curves(curves: pd.DataFrame) -> Figure:
    stride = max(1, curves["round"].nunique() // _MAX_CURVE_POINTS)
    frame = curves[(curves["round"] - curves["round"].min()) % stride == 0]
    spec = build_layer(
        "line",
        x=encode_quantitative(
            "round", "Boosting round", scale={"nice": False}, axis={"tickMinStep": 1}
        ),
        y=encode_quantitative("loss", "Loss"),
        color=encode_nominal("part"),
    )
    caption = "Once the validation loss stops falling, further rounds fit only the training data."
    return Figure("learning_curves", "Learning curves", frame, spec | {"height": 260}, caption)


def _build_relevance_table(relevance: pd.DataFrame) -> Table:
    frame = relevance.sort_values("effect", ascending=False, kind="stable")
    frame = frame.rename(columns={"n_significant": "classes_it_marks"})
    return Table(
        "relevance",
        "Relevance tests",
        frame,
        f"{frame['relevant'].sum():,} of {len(frame):,} features are related to the label. The "
        "effect is 1 for the strongest possible relation. A p-value of 0 is too small to store.",
        {"effect": ".3f", "p_value": ".2g"},
        columns=list(
            frame.filter(["feature", "effect", "p_value", "relevant", "classes_it_marks"])
        ),
        column_titles={"classes_it_marks": "significant classes"},
    )
