"""The report sections on a regressor's scores and on its predictions over time."""

import numpy as np
import pandas as pd

from tsclf.core.signals import SeriesMetadata
from tsclf.report.blocks import Section, SectionItem
from tsclf.report.figure import (
    BLUE,
    GREY,
    INK,
    Figure,
    Spec,
    build_layer,
    encode_nominal,
    encode_quantitative,
    plot_histogram,
)
from tsclf.report.scores import build_score_table
from tsclf.report.text import format_heading
from tsclf.report.timeline import encode_times, sample_recordings
from tsclf.tasks.regression.scores import RegressionOutcomes

SCORE_FORMATS = {"r2": ".3f"}
_MAX_SCATTER_POINTS = 2_000
_MAX_LINE_POINTS = 500
_AUTO_SCALE = {"zero": False}
_REFERENCE_MARK = {"type": "rule", "color": GREY, "strokeDash": [4, 4]}
_LINES = ["true", "predicted"]


def build_score_section(
    outcomes: RegressionOutcomes, overall: dict[str, float], baseline: dict[str, float]
) -> Section:
    caption = (
        "MAE is the mean absolute error. RMSE weighs large errors more. R² is the share of the "
        "variance that the model explains. The bias is the mean of predicted minus true. The "
        "baseline predicts one number for all series: their median for MAE, and else their mean."
    )
    scores = pd.DataFrame({"model": overall, "baseline": baseline})
    # A random sample, unlike a stride, cannot alias with a period in the data.
    count = min(len(outcomes), _MAX_SCATTER_POINTS)
    sample = outcomes.take(np.sort(np.random.default_rng(0).choice(len(outcomes), count, False)))
    points = pd.DataFrame(
        {"true": sample.truth, "predicted": sample.predicted, "error": sample.residuals}
    )
    sample_note = f" {count:,} series are drawn." if count < len(outcomes) else ""
    values = points[_LINES].to_numpy()
    start, end = {"datum": values.min(), "type": "quantitative"}, {"datum": values.max()}
    diagonal = build_layer(_REFERENCE_MARK, x=start, y=start, x2=end, y2=end)
    zero_line = build_layer(_REFERENCE_MARK, y={"datum": 0, "type": "quantitative"})
    true, predicted = (
        encode_quantitative(name, format_heading(name), scale=_AUTO_SCALE) for name in _LINES
    )
    error_title = "Predicted minus true"
    items: list[SectionItem] = [
        Figure(
            "predicted_against_true",
            "Predicted against true",
            points,
            _build_scatter_spec(diagonal, true, predicted),
            f"A perfect model has all its points on the diagonal.{sample_note}",
        ),
        build_score_table("scores", "Against the baseline", scores, SCORE_FORMATS, caption),
        Figure(
            "residuals",
            "Residuals",
            points,
            _build_scatter_spec(zero_line, predicted, encode_quantitative("error", error_title)),
            "A bend shows a bias in some range, and a funnel that the errors grow with the value.",
        ),
        plot_histogram("errors", "Distribution of the errors", outcomes.residuals, error_title),
    ]
    return Section("scores", "Scores", items)


def _build_scatter_spec(reference_line: Spec, x: Spec, y: Spec) -> Spec:
    tooltip = [encode_quantitative(name, format_heading(name), format=".4~g") for name in _LINES]
    points = build_layer({"type": "circle", "size": 22, "opacity": 0.45}, x=x, y=y, tooltip=tooltip)
    return {"height": 280, "layer": [points, reference_line | {"data": {"values": [{}]}}]}


def build_time_section(outcomes: RegressionOutcomes, series: SeriesMetadata) -> Section | None:
    """Plot the true and predicted values along each recording, if the series are windows."""
    if series.keys is None or "end" not in series.keys:
        return None
    times, axis = encode_times(series.keys["end"])
    columns = {"true": outcomes.truth, "predicted": outcomes.predicted}
    bounds = {"lower": outcomes.lower, "upper": outcomes.upper}
    columns |= {name: bound for name, bound in bounds.items() if bound is not None}
    windows = pd.DataFrame({"recording": series.ids.astype(str), "time": times} | columns)
    errors = pd.Series(abs(outcomes.residuals)).groupby(windows["recording"]).agg(["mean", "size"])
    errors = errors[errors["size"] > 1].sort_values("mean", ascending=False, kind="stable")
    if errors.empty:
        return None
    recording_ids, caption_suffix = sample_recordings(errors.index)
    by_recording = windows.sort_values("time", kind="stable").groupby("recording")
    frame = pd.concat(_downsample_windows(by_recording.get_group(name)) for name in recording_ids)
    y = encode_quantitative("value", scale=_AUTO_SCALE)
    color = encode_nominal("key", scale={"domain": _LINES, "range": [INK, BLUE]})
    line = build_layer({"type": "line", "strokeWidth": 1.4}, x=axis, y=y, color=color)
    layers = [line | {"transform": [{"fold": _LINES}]}]
    caption = f"The recordings are in descending order of mean absolute error.{caption_suffix}"
    if "lower" in columns:
        area = {"type": "area", "opacity": 0.18}
        layers.insert(0, build_layer(area, x=axis, y=y | {"field": "lower"}, y2={"field": "upper"}))
        caption += " The band is the prediction interval."
    spec = {"height": 260, "layer": layers}
    figure = Figure("course", "True and predicted", frame, spec, caption, "recording", True)
    return Section("course", "Over time", [figure])


def _downsample_windows(windows: pd.DataFrame) -> pd.DataFrame:
    """Keep the windows where either line has its minimum or maximum within a bucket."""
    if len(windows) <= _MAX_LINE_POINTS:
        return windows
    buckets = np.arange(len(windows)) * (_MAX_LINE_POINTS // 4) // len(windows)
    lines = windows[_LINES].groupby(buckets)
    return windows[windows.index.isin(np.ravel([lines.idxmin(), lines.idxmax()]))]
