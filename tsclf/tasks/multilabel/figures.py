"""Each label's confusion matrix, and the matrix of labels that occur together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices
from tsclf.metrics.bounds import Mask
from tsclf.metrics.rates import divide_or_zero
from tsclf.report.figure import (
    INK,
    Figure,
    build_layer,
    build_matrix_spec,
    encode_nominal,
    encode_quantitative,
)
from tsclf.tasks.categorical.confusion import plot_confusion_matrix
from tsclf.tasks.multilabel.outcomes import MultilabelOutcomes

MAX_PANELS = 12
"""With more labels, a drop-down list selects one confusion matrix."""
_MAX_PAIRED_LABELS, _MAX_NARROW_LABELS = 30, 8


def plot_label_confusions(outcomes: MultilabelOutcomes, label_indices: Indices) -> Figure:
    title, frames = "Confusion matrix of each label", []
    for index in label_indices.tolist():
        binary = replace(outcomes.select_label(index), classes=["absent", "present"])
        figure = plot_confusion_matrix("confusion", title, binary, np.arange(2))
        frames.append(figure.data.assign(label=outcomes.labels[index]))
    frame = pd.concat(frames, ignore_index=True)
    figure.spec["encoding"]["y"]["title"] = "True"
    if len(label_indices) > MAX_PANELS:
        counts = frame[frame["view"] == frame["view"][0]]
        return replace(figure, data=counts, selector_column="label")
    spec = figure.spec | {"height": 130}
    return replace(figure, data=frame, spec=spec, facet_column="label", wide=True)


def plot_label_pairs(
    labels: Sequence[str], views: Mapping[str, tuple[Mask, Mask]], caption: str
) -> Figure:
    """Count the series with each pair of labels. A view has the indicators of rows and columns."""
    support = next(iter(views.values()))[0].sum(axis=0)
    indices = np.argsort(-support, kind="stable")[:_MAX_PAIRED_LABELS]
    names, frames = np.array(labels, dtype=object)[indices], []
    for view, indicators in views.items():
        rows, columns = (each[:, indices].astype(np.float64) for each in indicators)
        counts = rows.T @ columns
        cells = {
            "view": view,
            "row": names.repeat(len(names)),
            "column": np.tile(names, len(names)),
            "count": counts.ravel().astype(np.int64),
            "share": divide_or_zero(counts, rows.sum(axis=0)[:, None]).ravel(),
        }
        frames.append(pd.DataFrame(cells))
    is_narrow = len(names) <= _MAX_NARROW_LABELS
    spec = build_matrix_spec(names, "column", "row", 52 if is_narrow else 27)
    spec["encoding"]["tooltip"] = [
        encode_nominal("row", "Row"),
        encode_nominal("column", "Column"),
        encode_quantitative("count", "Series", format=","),
        encode_quantitative("share", "Share of the row\u2019s series", format=".1%"),
    ]
    opacity_scale = {"type": "sqrt", "domain": [0, 1], "range": [0, 1]}
    text = encode_quantitative("count", format="," if is_narrow else ".3~s")
    spec["layer"] = [
        build_layer("rect", opacity=encode_quantitative("share", scale=opacity_scale, legend=None)),
        build_layer(
            {"type": "text", "fontSize": 13 if is_narrow else 10},
            text={"condition": {"test": "datum.count > 0", **text}, "value": ""},
            color={"condition": {"test": "datum.share > 0.5", "value": "white"}, "value": INK},
        ),
    ]
    if len(indices) < len(labels):
        caption += f" The {len(indices)} most frequent labels are shown."
    frame, selector = pd.concat(frames, ignore_index=True), "view" if len(views) > 1 else None
    title = "Labels that occur together"
    return Figure("cooccurrence", title, frame, spec, caption, selector, wide=not is_narrow)
