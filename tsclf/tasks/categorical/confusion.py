"""The confusion matrix, as counts and normalized by row and by column."""

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices
from tsclf.report.blocks import Table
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
from tsclf.report.text import format_value
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes

_MAX_SMALL_CLASSES = 8
"""Up to this many classes, the matrix takes half the page width and shows unabbreviated values."""


def plot_confusion_matrix(
    name: str,
    title: str,
    outcomes: ClassificationOutcomes,
    class_indices: Indices,
    is_linked: bool = False,
) -> Figure:
    """If `is_linked`, a click on a cell filters the gallery."""
    if outcomes.null_class is not None:
        class_indices = np.append(class_indices, outcomes.null_class)
    is_small = len(class_indices) <= _MAX_SMALL_CLASSES
    cells = _list_cells(outcomes, class_indices, is_small)
    spec = build_matrix_spec(cells["true"].unique(), "predicted", "true", 52 if is_small else 27)
    spec["encoding"]["x"]["title"], spec["encoding"]["y"]["title"] = "Predicted", "True class"
    spec["encoding"]["tooltip"] = [
        encode_nominal("true", "True class"),
        encode_nominal("predicted", "Predicted"),
        encode_quantitative("count", "Series", format=","),
        encode_quantitative("share", "Share", format=".2%"),
    ]
    diagonal_color = {"test": "datum['true'] === datum.predicted", "value": BLUE}
    opacity_scale = {"type": "sqrt", "domain": [0, 1], "range": [0, 1]}
    cursor = {"cursor": "pointer"} if is_linked else {}
    spec["usermeta"]["isLinked"] = is_linked
    spec["layer"] = [
        build_layer(
            {"type": "rect"} | cursor,
            color={"condition": diagonal_color, "value": ORANGE},
            opacity=encode_quantitative("share", scale=opacity_scale, legend=None),
        ),
        build_layer(
            {"type": "text", "fontSize": 13 if is_small else 10} | cursor,
            text=encode_nominal("text"),
            color={"condition": {"test": "datum.share > 0.5", "value": "white"}, "value": INK},
        ),
    ]
    caption = (
        "Blue is correct and orange is wrong. Shares of a row give recall, and of a column "
        "precision."
    )
    if is_linked:
        caption += " Click a cell to see its series."
    if outcomes.null_class is not None:
        caption += f" Row {outcomes.classes[-1]!r} has false detections, and its column misses."
    if len(class_indices) < len(outcomes.classes):
        caption += f" The {len(class_indices)} weakest classes are shown."
    return Figure(name, title, cells, spec, caption, selector_column="view", wide=not is_small)


def list_top_confusions(outcomes: ClassificationOutcomes) -> Table:
    """List the largest off-diagonal cells, which are hard to find in a large matrix."""
    matrix, names = outcomes.confusion, np.array(outcomes.classes, dtype=object)
    rows, columns = (matrix - np.diag(matrix.diagonal())).nonzero()
    frame = pd.DataFrame(
        {"true_class": names[rows], "predicted": names[columns], "series": matrix[rows, columns]}
    )
    frame["share_of_class"] = frame["series"] / matrix.sum(axis=1)[rows]
    frame = frame.sort_values("series", ascending=False, kind="stable")
    formats = {"share_of_class": ".1%"}
    return Table("confusions", "Most frequent confusions", frame, "", formats, 9, wide=False)


def _list_cells(
    outcomes: ClassificationOutcomes, class_indices: Indices, is_small: bool
) -> pd.DataFrame:
    """List the diagonal, which sets the order of the axes, and then the other nonzero cells."""
    matrix, names = outcomes.confusion, np.array(outcomes.classes, dtype=object)
    off_diagonal = matrix[np.ix_(class_indices, class_indices)] * (1 - np.eye(len(class_indices)))
    rows, columns = (np.append(class_indices, class_indices[i]) for i in off_diagonal.nonzero())
    counts = matrix[rows, columns]
    with np.errstate(invalid="ignore"):  # An empty row or column cannot be normalized.
        by_row, by_column = counts / matrix.sum(axis=1)[rows], counts / matrix.sum(axis=0)[columns]
    spec = ".1%" if is_small else ".0%"
    count_texts = [f"{n:,}" if is_small or n < 1000 else f"{n / 1000:.0f}k" for n in counts]
    views = {
        "Counts": (by_row, count_texts),
        "Share of each row": (by_row, [format_value(value, spec) for value in by_row]),
        "Share of each column": (by_column, [format_value(value, spec) for value in by_column]),
    }
    cells = pd.DataFrame({"true": names[rows], "predicted": names[columns], "count": counts})
    cells = cells.assign(row=rows, column=columns)
    frames = [
        cells.assign(view=view, share=np.nan_to_num(fractions), text=texts)
        for view, (fractions, texts) in views.items()
    ]
    return pd.concat(frames, ignore_index=True)
