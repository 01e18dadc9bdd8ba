"""The charts of a `Strip`: one lead, or several on ECG paper."""

from typing import Any

import numpy as np

from tsclf.core.signals import Floats
from tsclf.report.assessment import Strip
from tsclf.report.figure import GREY, INK, Spec, build_layer, encode_nominal, encode_quantitative
from tsclf.report.traces import SUPPRESS_WARNINGS, quantize_trace

_MAX_POINTS = 2_400
"""Across the width of a chart."""
_MARKS_PER_ROW = 30
_GRID_SECONDS, _GRID_MILLIVOLTS = 0.2, 0.5
_GRID_COLOR = "#d9534f"
_PAPER_MARGIN = 2.0  # in mV, beyond the first and last baseline
_PAPER_SIZE = (1_000, 520)  # in pixels: the minimum width, and the height


def count_strip_points(strip: Strip) -> int:
    return sum(min(len(samples), max_points) for samples, _, max_points in _list_lines(strip))


def serialize_strip(strip: Strip) -> dict[str, Any]:
    row_count = 1 + len(strip.marks) // _MARKS_PER_ROW
    marks: list[dict[str, Any]] = [
        {"time": round(time, 3), "text": text, "top": 12 * (index % row_count)}
        for index, (time, text) in enumerate(strip.marks)
    ]
    marks += [{"from": strip.focus[0], "to": strip.focus[1]}] if strip.focus else []
    lines = [
        {"start": start, "end": start + (len(samples) - 1) / strip.rate}
        | quantize_trace(samples, max_points)
        for samples, start, max_points in _list_lines(strip)
    ]
    if not strip.panels:
        title = f"{strip.lead} ({strip.unit})" if strip.unit else strip.lead
        return {"title": title, "spec": "stripSpec", "lines": lines, "marks": marks}
    marks += [{"time": p.start, "lead": p.lead, "level": p.baseline + 1} for p in strip.panels]
    baselines = [panel.baseline for panel in strip.panels]
    low, high = min(baselines) - _PAPER_MARGIN, max(baselines) + _PAPER_MARGIN
    times = strip.start + np.arange(0, len(strip.samples) / strip.rate + 1e-6, _GRID_SECONDS)
    marks.append({"gridTime": times.round(3)})
    marks.append({"gridLevel": np.arange(low, high + 1e-6, _GRID_MILLIVOLTS)})
    title = f"A grid cell is {_GRID_SECONDS} s by {_GRID_MILLIVOLTS} mV"
    return {"title": title, "spec": "paperSpec", "lines": lines, "marks": marks}


def _list_lines(strip: Strip) -> list[tuple[Floats, float, int]]:
    """Return the samples, the start time and the maximum point count of each line."""
    return [
        (
            p.samples + p.baseline,
            p.start,
            max(2, _MAX_POINTS * len(p.samples) // len(strip.samples)),
        )
        for p in strip.panels
    ] or [(strip.samples, strip.start, _MAX_POINTS)]


def build_strip_spec() -> Spec:
    amplitude = encode_quantitative(
        "value", scale={"zero": False, "padding": 24}, axis={"tickCount": 3}
    )
    mark = {"type": "rect", "color": GREY, "opacity": 0.2, "clip": True}
    focus = build_layer(mark, "datum.to", x=_encode_seconds("from"), x2={"field": "to"})
    return {"height": 170, "layer": [focus, *_build_signal_layers(amplitude)]} | SUPPRESS_WARNINGS


def build_paper_spec() -> Spec:
    def encode_level(field: str) -> Spec:
        return encode_quantitative(field, scale={"zero": False, "nice": False}, axis=None)

    rule = {"type": "rule", "color": _GRID_COLOR, "opacity": 0.2}
    grid = [
        build_layer(rule, **{channel: encode(field)}) | _flatten_arrays(field)
        for channel, field, encode in (
            ("x", "gridTime", _encode_seconds),
            ("y", "gridLevel", encode_level),
        )
    ]
    lead_names = build_layer(
        {"type": "text", "fontWeight": "bold", "color": INK, "align": "left", "dx": 3},
        "datum.lead",
        x=_encode_seconds("time"),
        y=encode_level("level"),
        text=encode_nominal("lead"),
    )
    layers = [*grid, *_build_signal_layers(encode_level("value")), lead_names]
    metadata = SUPPRESS_WARNINGS["usermeta"] | {"minWidth": _PAPER_SIZE[0]}
    return {"height": _PAPER_SIZE[1], "layer": layers, "usermeta": metadata}


def _build_signal_layers(amplitude: Spec) -> list[Spec]:
    """Return the layers of the lines and of the marks above them."""
    lines = build_layer(
        {"type": "line", "strokeWidth": 1.2, "color": INK},
        x=_encode_seconds("sample"),
        y=amplitude,
        detail=encode_nominal("index"),
    )
    annotations = build_layer(
        {"type": "text", "fontSize": 11, "color": INK, "baseline": "top"},
        "datum.text",
        x=_encode_seconds("time"),
        y=encode_quantitative("top", scale=None),
        text=encode_nominal("text"),
    )
    return [lines | _flatten_arrays("value", "sample"), annotations]


def _flatten_arrays(*fields: str) -> Spec:
    return {"transform": [{"filter": f"datum.{fields[0]}"}, {"flatten": list(fields)}]}


def _encode_seconds(field: str) -> Spec:
    scale = {"zero": False, "nice": False}
    return encode_quantitative(field, "Seconds", scale=scale, axis={"tickCount": 10})
