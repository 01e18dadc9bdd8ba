"""The profile's plots of signals and correlations."""

import numpy as np
import pandas as pd

from tsclf.core.signals import Channel, Indices
from tsclf.report.figure import (
    BLUE,
    INK,
    ORANGE,
    Figure,
    build_layer,
    build_matrix_spec,
    encode_nominal,
    encode_quantitative,
)
from tsclf.report.profile.summary import DataSummary
from tsclf.report.traces import MAX_CHANNELS, SAMPLE_AXIS, build_trace, encode_amplitude

MAX_PLOTTED_CLASSES = 40
_MAX_PANELS = 48
_MAX_BAND_POINTS = 200
_EXAMPLE_COUNT = 3


def plot_signals(summary: DataSummary) -> list[Figure]:
    """Plot a mean with a quantile band and a few examples, per class or else for all series."""
    sample, classes = summary.sample, list(summary.class_counts.index)
    class_rows = {
        name: np.flatnonzero(summary.sample_classes == name)
        for name in classes[:MAX_PLOTTED_CLASSES]
    } or {"All series": np.arange(len(sample))}
    channel_count = min(MAX_CHANNELS, max(1, _MAX_PANELS // len(class_rows)))
    panels = [
        ({"channel": name, "class": label}, channel, nonempty_rows)
        for name, channel in list(sample.channels.items())[:channel_count]
        for label, rows in class_rows.items()
        if len(nonempty_rows := rows[channel.lengths[rows] > 0])
    ]
    if not panels:
        return []
    bands = pd.DataFrame(keys | _compute_band(channel, rows) for keys, channel, rows in panels)
    # An invisible rule from `floor` to `ceiling` gives all classes of a channel the same scale.
    bands["floor"] = bands["low"].map(np.min).groupby(bands["channel"]).transform("min")
    bands["ceiling"] = bands["high"].map(np.max).groupby(bands["channel"]).transform("max")
    area, invisible_rule = {"type": "area", "opacity": 0.2}, {"type": "rule", "opacity": 0}
    floor = encode_amplitude("floor")
    band_spec = {
        "height": 130,
        "transform": [{"flatten": ["sample", "low", "mean", "high"]}],
        "layer": [
            build_layer(area, x=SAMPLE_AXIS, y=encode_amplitude("low"), y2={"field": "high"}),
            build_layer("line", x=SAMPLE_AXIS, y=encode_amplitude("mean")),
            build_layer(invisible_rule, "!datum.sample", y=floor, y2={"field": "ceiling"}),
        ],
    }
    examples = pd.DataFrame(
        keys | {"example": rank, "id": str(sample.ids[row])} | build_trace(channel[row])
        for keys, channel, rows in panels
        for rank, row in enumerate(rows[:_EXAMPLE_COUNT], 1)
    )
    example_spec = build_layer(
        {"type": "line", "strokeWidth": 1.1},
        x=SAMPLE_AXIS,
        y=encode_amplitude("value"),
        color=encode_nominal("example", legend=None),
        tooltip=[encode_nominal("id", "Id")],
    ) | {"height": 130, "transform": [{"flatten": ["sample", "value"]}]}
    caption = "The band holds the middle 80%. Series are resampled to their median length."
    if channel_count < len(sample.channels):
        caption += f" The first {channel_count} of {len(sample.channels):,} channels are drawn."
    if len(classes) > MAX_PLOTTED_CLASSES:
        caption += f" The largest {MAX_PLOTTED_CLASSES} classes are drawn."
    is_wide = len(class_rows) > 2
    return [
        Figure("means", "Mean signal", bands, band_spec, caption, "channel", is_wide, "class"),
        Figure("examples", "Examples", examples, example_spec, "", "channel", is_wide, "class"),
    ]


def _compute_band(channel: Channel, rows: Indices) -> dict[str, np.ndarray]:
    length = int(np.median(channel.lengths[rows]))
    fractions = np.linspace(0, 1, min(length, _MAX_BAND_POINTS))
    series = (channel[row] for row in rows)
    resampled = pd.DataFrame(np.interp(fractions * (len(s) - 1), range(len(s)), s) for s in series)
    finite = resampled.where(np.isfinite(resampled))
    low, high = finite.quantile([0.1, 0.9]).to_numpy()
    indices = (fractions * (length - 1)).round(1)
    return {"sample": indices, "low": low, "mean": finite.mean().to_numpy(), "high": high}


def plot_correlation(name: str, title: str, matrix: pd.DataFrame, caption: str) -> Figure:
    names = matrix.index.to_numpy()
    frame = pd.DataFrame(
        {
            "row": names.repeat(len(names)),
            "column": np.tile(names, len(names)),
            "correlation": matrix.to_numpy().ravel(),
        }
    )
    is_small = len(names) <= 8
    spec = build_matrix_spec(names, "column", "row", 52 if is_small else 34)
    color = {"condition": {"test": "datum.correlation > 0", "value": BLUE}, "value": ORANGE}
    opacity = encode_quantitative(
        "correlation", scale={"domain": [-1, 0, 1], "range": [1, 0, 1]}, legend=None
    )
    light_text = {"test": "datum.correlation > 0.7", "value": "white"}
    is_defined = "isValid(datum.correlation)"
    spec["encoding"]["tooltip"] = [encode_nominal("row", "Row"), encode_nominal("column", "Column")]
    spec["layer"] = [
        build_layer("rect", is_defined, color=color, opacity=opacity),
        build_layer(
            {"type": "text", "fontSize": 12 if is_small else 11},
            is_defined,
            text=encode_quantitative("correlation", format=".2f"),
            color={"condition": light_text, "value": INK},
        ),
    ]
    return Figure(name, title, frame, spec, caption, wide=not is_small)
