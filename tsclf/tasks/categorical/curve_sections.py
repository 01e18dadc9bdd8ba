"""The report sections on thresholds, calibration and coverage."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

import pandas as pd

from tsclf.core.files import Location
from tsclf.report.blocks import Section, Slider
from tsclf.report.figure import (
    GREEN,
    GREY,
    INK,
    Figure,
    Spec,
    build_layer,
    encode_fraction,
    encode_nominal,
    encode_quantitative,
)
from tsclf.report.scores import MIN_RELIABLE_SUPPORT
from tsclf.tasks.categorical.curves import (
    compute_calibration_curve,
    compute_coverage_curve,
    compute_threshold_curve,
)
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.categorical.score_sections import ClassificationScores, select_plotted_classes

_RULE_MARK = {"type": "point", "color": GREEN, "size": 150, "strokeWidth": 2.5, "opacity": 1}
_SLIDER_MARK = {"type": "circle", "color": INK, "size": 55, "opacity": 1}
_IS_SLIDER_ROW = "!datum.chosen && datum.threshold === sliderThreshold"
_ORIGIN = {"datum": 0, "type": "quantitative"}
_DIAGONAL: dict[str, Any] = build_layer(
    {"type": "rule", "color": GREY, "strokeDash": [4, 4]},
    x=_ORIGIN, y=_ORIGIN, x2={"datum": 1}, y2={"datum": 1},
) | {"data": {"values": [{}]}}  # fmt: skip


def compute_threshold_curves(
    outcomes: ClassificationOutcomes, rule: DecisionRule, model_class_count: int
) -> list[pd.DataFrame]:
    curves = []
    for class_index, name in enumerate(outcomes.classes[:model_class_count]):
        rule_thresholds = [value for index, value in rule.thresholds if index == class_index]
        curve = compute_threshold_curve(outcomes, class_index, include=rule_thresholds)
        curve.insert(0, "class", name)
        curves.append(curve)
    return curves


def build_threshold_section(
    per_class: pd.DataFrame,
    thresholds: Mapping[int, float],
    curves: list[pd.DataFrame],
    run_path: Location | None,
) -> Section | None:
    """`thresholds` are those that the rule sets, by their index in `per_class` and `curves`."""
    rows = per_class.iloc[[i for i in select_plotted_classes(per_class) if i < len(curves)]]
    if rows.empty:
        return None
    # The slider opens on a tuned class, or else on the weakest class that has enough support.
    f1, is_rare = rows["f1"].fillna(1), rows["support"] < MIN_RELIABLE_SUPPORT
    initial_index = min(rows.index, key=lambda i: (i not in thresholds, is_rare[i], f1[i]))
    frames = [_append_rule_point(curves[i], rows.loc[i], thresholds.get(i)) for i in rows.index]
    frame = pd.concat(frames, ignore_index=True).drop(columns="f1")
    roc_spec = _build_curve_spec("false_positive_rate", "recall")
    roc_spec["layer"].insert(0, _DIAGONAL)
    specs = {
        "thresholds": ("Precision and recall", _build_threshold_spec()),
        "precision_recall": ("PR curve", _build_curve_spec("recall", "precision")),
        "roc": ("ROC curve", roc_spec),
    }
    figures = [
        Figure(name, title, frame, spec, selector_column="class")
        for name, (title, spec) in specs.items()
    ]
    commands = {name: _split_command(name, run_path) for name in rows["class"]}
    caption = (
        "This command makes a model that predicts the class exactly when its probability reaches "
        "the threshold, in place of any earlier rule. The scores of a manually chosen threshold "
        "are optimistic on the series that it was chosen on. For a target that holds on new data, "
        "use --precision or --recall."
    )
    intro = (
        "Lower a class\u2019s threshold for fewer false negatives, or raise it for fewer false "
        "positives."
    )
    slider = Slider(figures, commands, rows["class"][initial_index], caption)
    return Section("thresholds", "Thresholds", [slider], intro)


def _append_rule_point(curve: pd.DataFrame, row: Any, threshold: float | None) -> pd.DataFrame:
    """Append the rule's operating point, at `threshold` or else at the nearest point of `curve`."""
    tp = round(row["recall"] * row["support"]) if row["support"] else 0
    fp, fn = row["predicted"] - tp, row["support"] - tp
    if threshold is None:
        distances = (curve["tp"] - tp).abs() + (curve["fp"] - fp).abs()
        nearest = curve["threshold"][distances == distances.min()]
        threshold = min(nearest, key=lambda value: abs(value - 0.5))
    point = {
        "class": row["class"],
        "threshold": threshold,
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": curve["fp"].iloc[0] + curve["tn"].iloc[0] - fp,
        "precision": row["precision"],
        "recall": row["recall"],
        "false_positive_rate": 1 - row["specificity"],
        "chosen": True,
    }
    return pd.concat([curve.assign(chosen=False), pd.DataFrame([point])])


def _split_command(class_name: str, run_path: Location | None) -> list[str]:
    """Return the fragments that the threshold joins. It is also part of the output's file name."""
    if run_path is None:
        return [f"tsclf.tune_thresholds(model, threshold={{{class_name!r}: ", "})"]
    prefix, _, suffix = shlex.quote(f"{class_name}=0").rpartition("0")
    stem = re.sub(r"\W+", "_", class_name)[:40]
    start = f"tsclf thresholds {shlex.quote(os.fspath(run_path))} --threshold {prefix}"
    return [start, f"{suffix} --out tuned-{stem}-", ".tsclf"]


def _add_operating_points(line: Spec, x: Spec, y: Spec) -> Spec:
    """Layer the points of the rule and of the slider over `line`."""
    return {
        "height": 230,
        "params": [{"name": "sliderThreshold", "value": -1}],
        "encoding": {"x": x, "y": y},
        "layer": [
            line,
            build_layer(_RULE_MARK, "datum.chosen"),
            build_layer(_SLIDER_MARK, _IS_SLIDER_ROW),
        ],
    }


def _build_threshold_spec() -> Spec:
    line = build_layer(
        "line", "!datum.chosen", color=encode_nominal("key", legend={"orient": "bottom"})
    )
    x = encode_quantitative("threshold", "Threshold", scale={"domain": [0, 1]})
    spec = _add_operating_points(line, x, encode_fraction("value"))
    return spec | {"transform": [{"fold": ["precision", "recall"]}]}


def _build_curve_spec(x: str, y: str) -> Spec:
    line = build_layer("line", "!datum.chosen", order=encode_quantitative("threshold"))
    axes = [encode_fraction(name, name.replace("_", " ").capitalize()) for name in (x, y)]
    spec = _add_operating_points(line, *axes)
    # Move the axes into each layer, so that an added diagonal does not inherit them.
    encoding = spec.pop("encoding")
    for layer_spec in spec["layer"]:
        layer_spec["encoding"] |= encoding
    return spec


def build_calibration_section(scores: ClassificationScores, rule: DecisionRule) -> Section | None:
    if not scores.outcomes.has_proba.any():
        return None
    outcomes = scores.outcomes.probabilistic_subset
    curves = {"Most probable class": compute_calibration_curve(outcomes)} | {
        f"Class {outcomes.classes[index]}": compute_calibration_curve(outcomes, index)
        for index in scores.plotted_classes
    }
    figures = [plot_calibration(curves), _plot_coverage(scores.outcomes, rule)]
    return Section("calibration", "Confidence", figures)


def plot_calibration(curves: Mapping[str, pd.DataFrame]) -> Figure:
    """`curves` maps each entry of the drop-down list to its `compute_calibration_curve`."""
    frame = pd.concat(curves, names=["of"]).reset_index(level=0).reset_index(drop=True)
    x_title, y_title = "Predicted probability", "Observed frequency"
    axes = {"x": encode_fraction("probability", x_title), "y": encode_fraction("observed", y_title)}
    tooltip = [
        encode_quantitative("probability", x_title, format=".1%"),
        encode_quantitative("observed", y_title, format=".1%"),
        encode_quantitative("series", "Series", format=","),
    ]
    size = encode_quantitative("series", scale={"type": "sqrt", "range": [10, 320]}, legend=None)
    layers = [
        _DIAGONAL,
        build_layer({"type": "line", "strokeWidth": 1}, **axes),
        build_layer({"type": "circle", "opacity": 1}, **axes, size=size, tooltip=tooltip),
    ]
    caption = (
        "On the diagonal, the observed frequency equals the predicted probability. Below it the "
        "model is overconfident. Small dots hold few series and vary by chance."
    )
    spec = {"height": 240, "layer": layers}
    return Figure("calibration", "Calibration", frame, spec, caption, selector_column="of")


def _plot_coverage(outcomes: ClassificationOutcomes, rule: DecisionRule) -> Figure:
    threshold = rule.review_below or 0.0
    frame = compute_coverage_curve(outcomes, include=[threshold])
    frame = frame.assign(chosen=(frame["review_below"] == threshold) & rule.abstains)
    tooltip = [
        encode_quantitative("review_below", "Review below"),
        encode_quantitative("coverage", "Coverage", format=".1%"),
        encode_quantitative("accuracy", "Accuracy", format=".2%"),
    ]
    scale = {"domain": [min(frame["accuracy"].min(), 0.99), 1], "nice": True}
    spec = {
        "height": 240,
        "encoding": {
            "x": encode_fraction("coverage", "Coverage (share of series accepted)"),
            "y": encode_quantitative(
                "accuracy", "Accuracy on them", scale=scale, axis={"format": "%"}
            ),
        },
        "layer": [
            build_layer("line"),
            build_layer({"type": "circle", "opacity": 0, "size": 120}, tooltip=tooltip),
            build_layer(_RULE_MARK, "datum.chosen"),
        ],
    }
    caption = "What you gain by leaving the least confident predictions to a person. "
    if rule.abstains:
        caption += f"The ring is the model\u2019s rule: it marks probabilities below {threshold}."
    else:
        caption += "The --abstain option of tsclf thresholds makes a model that marks them."
    return Figure("coverage", "Accuracy against coverage", frame, spec, caption)
