"""The report section on importance: by channel, by time segment and by kind of feature."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.signals import Schema
from tsclf.explain import FittedModel, describe_features
from tsclf.features import get_category
from tsclf.metrics.rates import divide_or_zero
from tsclf.report.blocks import Section, Table
from tsclf.report.examples import Examples
from tsclf.report.figure import NAME_AXIS, Figure, build_layer, encode_nominal, encode_quantitative
from tsclf.report.text import format_count

_TOP_FEATURE_COUNT = 12
_MAX_BARS = 16
_PERCENT_AXIS = {"format": "%"}
_ALL_SERIES = "All series"


def build_importance_section(
    model: FittedModel | None, examples: Examples, get_views: Callable[[int], Sequence[str]]
) -> Section | None:
    """`get_views` is `GallerySpec.get_saliency_views`."""
    items: list[Figure | Table] = []
    metrics: dict[str, Any] = {}
    if any(saliency.any() for saliency in examples.saliency.values()):
        figures, metrics = _plot_saliency(examples, get_views)
        items += figures
    # A model file of format 1 holds no importances.
    if model and len(importances := getattr(model, "feature_importances_", pd.Series())):
        ranked = importances.sort_values(ascending=False, kind="stable").reset_index()
        kinds = [
            get_category(name) if "__" in name else "Side columns" for name in ranked["feature"]
        ]
        by_kind = ranked["importance"].groupby(np.array(kinds)).sum()
        metrics["by_kind"] = by_kind.to_dict()
        caption = "The total importance of all features of one kind."
        items.append(
            _plot_bars("importance_by_kind", "By kind of feature", "kind", by_kind, caption)
        )
        items += _list_top_features(ranked, model.schema)
    return Section("importance", "Importance", items, "", metrics) if items else None


def _plot_saliency(
    examples: Examples, get_views: Callable[[int], Sequence[str]]
) -> tuple[list[Figure], dict[str, Any]]:
    # Errors are a biased sample, so they are used only if no correct series has saliency.
    rows = [row for row in examples.correct_rows.tolist() if row in examples.saliency]
    rows = rows or list(examples.saliency)
    magnitudes = abs(np.array([examples.saliency[row] for row in rows]))
    channels = list(examples.signals[rows[0]])
    by_channel = pd.Series(divide_or_zero(magnitudes.sum(axis=(0, 2)), magnitudes.sum()), channels)
    subsets = {_ALL_SERIES: magnitudes} | {
        view: magnitudes[[view in get_views(row) for row in rows]]
        for view in sorted({view for row in rows for view in get_views(row)})
    }
    by_segment = {view: divide_or_zero(m.sum(axis=(0, 1)), m.sum()) for view, m in subsets.items()}
    edges = np.linspace(0, 1, magnitudes.shape[2] + 1)
    frame = pd.concat(
        pd.DataFrame({"of": view, "from": edges[:-1], "to": edges[1:], "importance": fractions})
        for view, fractions in by_segment.items()
    )
    spec = build_layer(
        "bar",
        x=encode_quantitative(
            "from", "From the start of a series to its end", bin="binned", axis=_PERCENT_AXIS
        ),
        x2={"field": "to"},
        y=encode_quantitative("importance", "Share of the saliency", axis=_PERCENT_AXIS),
        tooltip=[encode_quantitative("importance", "Share", format=".1%")],
    ) | {"height": 200}
    prefix = f"How much the predictions of {format_count(len(rows), 'series', 'series')} change"
    caption = f"{prefix} when a segment is occluded."
    figures = [
        Figure("importance_by_time", "By time segment", frame, spec, caption, selector_column="of")
    ]
    if len(channels) > 1:
        caption = f"{prefix} when segments of a channel are occluded."
        bars = _plot_bars("importance_by_channel", "By channel", "channel", by_channel, caption)
        figures.insert(0, bars)
    return figures, {"by_channel": by_channel.to_dict(), "by_stretch": by_segment[_ALL_SERIES]}


def _plot_bars(name: str, title: str, column: str, importances: pd.Series, caption: str) -> Figure:
    top = importances.nlargest(_MAX_BARS).rename("importance").rename_axis(column).reset_index()
    if len(top) < len(importances):
        caption += f" The first {len(top)} of {len(importances):,} are shown."
    spec = build_layer(
        {"type": "bar", "height": {"band": 0.7}},
        x=encode_quantitative("importance", "Share of the importance", axis=_PERCENT_AXIS),
        y=encode_nominal(column, axis={"labelLimit": 240} if column == "kind" else NAME_AXIS),
        tooltip=[
            encode_nominal(column, column.capitalize()),
            encode_quantitative("importance", "Share", format=".1%"),
        ],
    )
    return Figure(name, title, top, spec | {"height": max(48, 24 * len(top))}, caption)


def _list_top_features(ranked: pd.DataFrame, schema: Schema) -> list[Figure | Table]:
    descriptions = describe_features(ranked["feature"], schema)
    frame = ranked.assign(rank=range(1, len(ranked) + 1), meaning=descriptions)
    frame = frame[["rank", "feature", "meaning", "importance"]]
    table = Table(
        "importance",
        "What the top features measure",
        frame,
        formats={"importance": ".2%"},
        max_rows=_TOP_FEATURE_COUNT,
        columns=["rank", "meaning", "feature", "importance"],
    )
    # Full names are too long for an axis, so the rank links each bar to its table row.
    top = frame[:_TOP_FEATURE_COUNT]
    calculators = top["feature"].str.split("__").str[:2].str[-1].str.replace("_", " ")
    importances = top["importance"].set_axis(top["rank"].astype(str) + ". " + calculators)
    return [_plot_bars("importance", "Most important features", "name", importances, ""), table]
