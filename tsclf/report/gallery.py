"""The report's list of individual series, each with its signal, saliency and explanation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.report.blocks import Gallery, Section, Table
from tsclf.report.examples import (
    EXPLAINED_FEATURE_COUNT,
    Examples,
    ExampleSelection,
)
from tsclf.report.figure import (
    BLUE,
    INK,
    ORANGE,
    Figure,
    Spec,
    build_layer,
    encode_nominal,
    encode_quantitative,
)
from tsclf.report.strips import build_paper_spec, build_strip_spec, serialize_strip
from tsclf.report.text import format_value
from tsclf.report.traces import (
    MAX_CHANNELS,
    SAMPLE_AXIS,
    SUPPRESS_WARNINGS,
    build_trace,
    encode_amplitude,
    format_identifiers,
    quantize_trace,
)

MAX_ROWS_IN_METRICS = 10
"""How many rows of `GallerySpec.table` metrics.json should hold."""
_SERIES_LINE, _SALIENCY_LINE = "The series", "Saliency"
_MAX_IMAGE_CASES = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class GallerySpec:
    """How a task selects, labels, filters and sorts the series of the gallery."""

    title: str
    intro: str
    table: Table
    """All errors, for the CSV file. Its name is also that of the section."""
    selection: ExampleSelection
    filters: Mapping[str, pd.Categorical]
    """One drop-down list each. The page opens on the first category of the first filter."""
    sort_keys: Mapping[str, np.ndarray]
    """The orders that the reader can choose from, each ascending."""
    describe_row: Callable[[int], tuple[str, str]]
    """Returns the title and subtitle of a row."""
    reference_lines: Mapping[str, Indices]
    """Maps each of two legend titles to the row that is drawn with each row, or -1."""
    saliency_legend: tuple[str, str]
    """The meaning of positive and of negative saliency."""
    get_median_headings: Callable[[int, Mapping[Any, Any]], Mapping[str, str]]
    """From a row and its explanation, maps each prefix of a median column to its heading."""
    explanation_note: str = ""
    get_saliency_views: Callable[[int], Sequence[str]] = lambda row: ()
    """Returns the titles of the subsets in whose saliency chart a row counts."""
    plot_examples: Callable[[Examples], Sequence[Figure]] = lambda examples: ()
    """Returns figures to display below the gallery."""


def build_gallery_section(
    spec: GallerySpec, series: SeriesMetadata, examples: Examples, signal_note: str
) -> Section:
    rows = np.append(examples.error_rows, examples.correct_rows)
    rows = rows[np.argsort(next(iter(spec.sort_keys.values()))[rows], kind="stable")]
    explanations = examples.explanations.to_dict("index")
    cases = [
        _build_case(spec, examples, row, identifier, explanations.get(row))
        for row, identifier in zip(
            rows.tolist(), format_identifiers(series.take(rows)), strict=True
        )
    ]
    codes = pd.DataFrame({name: column.codes for name, column in spec.filters.items()})
    colors = dict(zip((*spec.reference_lines, _SERIES_LINE), (BLUE, ORANGE, INK), strict=True))
    signal_spec = _build_signal_spec(colors)
    legend = [(title, color, "line") for title, color in reversed(colors.items())]
    if examples.saliency:
        positive, negative = spec.saliency_legend
        legend += [(positive, ORANGE, "band"), (negative, BLUE, "band")]
    content = {
        "cases": cases,
        "traces": _quantize_traces(cases, examples),
        "filters": [(name, list(column.categories)) for name, column in spec.filters.items()],
        "totals": codes.value_counts(sort=False).reset_index().to_numpy(),
        "sortOrders": list(spec.sort_keys),
        "legend": legend if examples.signals else [],
        "signalSpec": signal_spec,
        "stripSpec": build_strip_spec(),
        "paperSpec": build_paper_spec(),
    }
    image_cases = [case for case in cases if case["row"] in examples.error_rows][:_MAX_IMAGE_CASES]
    figures = _plot_cases(spec.table, examples, image_cases, signal_spec)
    gallery = Gallery(spec.table, content, signal_note + _build_caption(spec, examples), figures)
    items: list[Gallery | Figure] = [gallery, *spec.plot_examples(examples)]
    return Section(spec.table.name, spec.title, items, spec.intro)


def _build_caption(spec: GallerySpec, examples: Examples) -> str:
    caption = ""
    if not examples.signals:
        caption += (
            " A run stores no signals. To see the signals of mistakes, run tsclf evaluate on data "
            "that the model was not trained on."
        )
    if len(examples.explanations) and spec.explanation_note:
        caption += f" {spec.explanation_note}"
    if examples.is_truncated:
        saliency_count = len(examples.saliency.keys() & set(examples.error_rows.tolist()))
        caption += (
            f" To keep the report quick, {saliency_count:,} of the {len(examples.error_rows):,} "
            f"listed series have their saliency and {len(examples.explanations):,} their "
            "explanation. The model\u2019s saliency and explain methods give the rest."
        )
    return caption


def _build_case(
    spec: GallerySpec,
    examples: Examples,
    row: int,
    identifier: str,
    explanation: Mapping[Any, Any] | None,
) -> dict[str, Any]:
    title, subtitle = spec.describe_row(row)
    references = [(line, int(rows[row])) for line, rows in spec.reference_lines.items()]
    explanation_table = None
    if explanation is not None:
        headings = spec.get_median_headings(row, explanation)
        explanation_table = _format_explanation(explanation, headings, list(examples.signals[row]))
    return {
        "row": row,
        "title": title,
        "subtitle": subtitle,
        "identifier": identifier,
        "filterCodes": [column.codes[row] for column in spec.filters.values()],
        "sortKeys": [keys[row] for keys in spec.sort_keys.values()],
        "channels": list(_select_channels(examples, row).items()),
        "lines": [
            *(pair for pair in references if pair[1] in examples.signals),
            (_SERIES_LINE, row),
        ],
        "explanation": explanation_table,
        "strip": serialize_strip(examples.strips[row]) if row in examples.strips else None,
    }


def _quantize_traces(cases: Sequence[Mapping[str, Any]], examples: Examples) -> list[Any]:
    """Encode each pair of row and channel once, however many of `cases` draw it."""
    traces: dict[int, dict[str, Any]] = {}
    for case in cases:
        for _, row in case["lines"]:
            row_traces = traces.setdefault(row, {})
            for channel in dict(case["channels"]).keys() - row_traces.keys():
                samples = examples.signals[row][channel]
                row_traces[channel] = {"end": len(samples) - 1} | quantize_trace(samples)
    return [(row, sorted(row_traces.items())) for row, row_traces in traces.items()]


def _select_channels(examples: Examples, row: int) -> dict[str, Any]:
    """Map the channels to draw, the most salient first, to their saliency scaled to [-1, 1]."""
    names = list(examples.signals.get(row, ()))
    if row not in examples.saliency:
        return dict.fromkeys(names[:MAX_CHANNELS])
    saliency = examples.saliency[row] / (abs(examples.saliency[row]).max() or 1)
    order = np.argsort(-abs(saliency).max(axis=1), kind="stable")[:MAX_CHANNELS]
    return {names[index]: saliency[index].round(2) for index in order}


def _format_explanation(
    explanation: Mapping[Any, Any], median_headings: Mapping[str, str], channels: list[str]
) -> list[list[str]]:
    """Return the cells of a table, with the header row first."""
    rows = [["Top contributing features", "Value", *median_headings.values()]]
    for rank in range(1, EXPLAINED_FEATURE_COUNT + 1):
        if description := explanation.get(f"meaning_{rank}"):
            values = np.array([explanation[f"{p}_{rank}"] for p in ("value", *median_headings)])
            # Round to a common decimal position, so that the values are easy to compare.
            magnitude = abs(values[np.isfinite(values)]).max(initial=0) or 1
            values = values.round(int(np.clip(3 - np.floor(np.log10(magnitude)), -30, 30))) + 0.0
            if len(channels) == 1:
                description = description.removesuffix(f", in {channels[0]}")
            rows.append([description, *map(format_value, values)])
    return rows


def _build_signal_spec(colors: Mapping[str, str]) -> Spec:
    bands = build_layer(
        "rect",
        f"datum.line === '{_SALIENCY_LINE}'",
        x=SAMPLE_AXIS,
        x2={"field": "end"},
        fill={"condition": {"test": "datum.value > 0", "value": ORANGE}, "value": BLUE},
        fillOpacity=encode_quantitative(
            "size", scale={"domain": [0, 1], "range": [0, 0.4]}, legend=None
        ),
    )
    bands["transform"] += [
        {"calculate": "datum.sample + datum.width", "as": "end"},
        {"calculate": "abs(datum.value)", "as": "size"},
    ]
    is_series = f"datum.line === '{_SERIES_LINE}'"
    lines = build_layer(
        {"type": "line", "strokeWidth": 1.4},
        f"datum.line !== '{_SALIENCY_LINE}'",
        x=SAMPLE_AXIS,
        y=encode_amplitude("value"),
        color=encode_nominal(
            "line", scale={"domain": list(colors), "range": list(colors.values())}
        ),
        opacity={"condition": {"test": is_series, "value": 1}, "value": 0.55},
    )
    flatten = [{"flatten": ["sample", "value"]}]
    return {"height": 120, "transform": flatten, "layer": [bands, lines]} | SUPPRESS_WARNINGS


def _plot_cases(
    table: Table, examples: Examples, cases: list[dict[str, Any]], spec: Spec
) -> list[Figure]:
    """Plot the first channel of `cases` as one figure, for notebooks and image files."""
    records = []
    for case in cases:
        for channel, saliency in case["channels"][:1]:
            panel = {"panel": f"{case['title']}\n{case['identifier']}, {channel}"}
            for title, row in case["lines"]:
                records.append(
                    panel | {"line": title} | build_trace(examples.signals[row][channel])
                )
            if saliency is not None:
                width = (len(examples.signals[case["row"]][channel]) - 1) / len(saliency)
                starts = np.arange(len(saliency)) * width
                bands = {"sample": starts, "value": saliency, "width": width}
                records.append(panel | {"line": _SALIENCY_LINE} | bands)
    figure = Figure(table.name, table.title, pd.DataFrame(records), spec, facet_column="panel")
    return [figure] if records else []
