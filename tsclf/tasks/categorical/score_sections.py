"""A classifier's overall and per-class scores, and their section of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices
from tsclf.metrics.bounds import Mask
from tsclf.metrics.rates import CONFIDENCE_LEVEL
from tsclf.report.blocks import Section, Table, Tile
from tsclf.report.figure import Figure
from tsclf.report.scores import build_score_table
from tsclf.report.text import format_heading, format_interval, format_percent, format_value
from tsclf.tasks.categorical import scores as metrics
from tsclf.tasks.categorical.confusion import list_top_confusions, plot_confusion_matrix
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes

_MAX_PLOTTED_CLASSES = 60
"""Tables and metrics.json hold all classes."""
_MAX_SUMMARY_CLASSES = 8
_RATES = ("accuracy", "balanced_accuracy", "precision", "recall", "specificity")
SCORE_FORMATS = {
    **dict.fromkeys((*_RATES, "coverage", "accuracy_kept"), ".1%"),
    **dict.fromkeys(("f1", "macro_f1", "mcc", "log_loss", "roc_auc", "average_precision"), ".3f"),
    "micro_f1": ".3f",
    "hamming_loss": ".3f",
    "errors": ",.0f",
    "absolute_error_sum": ",.1f",
}


@dataclass(frozen=True, eq=False)
class ClassificationScores:
    """The scores that several sections use, computed once."""

    outcomes: ClassificationOutcomes
    overall: dict[str, float]
    baseline: dict[str, float]
    accuracy_interval: tuple[float, float]
    """NaN if there are too few independent units."""
    per_class: pd.DataFrame
    is_accepted: Mask
    """Marks the series that are not marked for review."""
    review_scores: dict[str, float]
    """`coverage` and `accuracy_kept`, if the rule abstains."""

    @classmethod
    def from_outcomes(cls, outcomes: ClassificationOutcomes, is_accepted: Mask | None) -> Self:
        """`is_accepted` is None if the rule never abstains."""
        is_correct, review_scores = outcomes.truth == outcomes.predicted, {}
        if is_accepted is not None:
            if outcomes.is_fixed is not None:
                is_accepted = is_accepted & ~outcomes.is_fixed
            accuracy = pd.Series(is_correct[is_accepted]).mean()
            review_scores = {"coverage": is_accepted.mean(), "accuracy_kept": accuracy}
        return cls(
            outcomes,
            metrics.compute_overall_scores(outcomes),
            metrics.compute_baseline_scores(outcomes),
            metrics.compute_accuracy_interval(outcomes),
            metrics.compute_class_scores(outcomes),
            np.ones_like(is_correct) if is_accepted is None else is_accepted,
            review_scores,
        )

    @property
    def majority_class(self) -> str:
        return self.outcomes.classes[metrics.find_majority_class(self.outcomes)]

    @property
    def plotted_classes(self) -> Indices:
        return select_plotted_classes(self.per_class)

    def build_tiles(self) -> list[Tile]:
        names = ("accuracy", "balanced_accuracy", "macro_f1", "errors")
        tiles = build_score_tiles(names, self.overall, self.baseline, self.accuracy_interval)
        return [*tiles, *self.build_review_tiles()]

    def build_review_tiles(self) -> list[Tile]:
        if not self.review_scores:
            return []
        note = f"accuracy {format_percent(self.review_scores['accuracy_kept'])} on the rest"
        return [
            Tile("Marked for review", format_percent(1 - self.review_scores["coverage"]), [note])
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "series": len(self.outcomes),
            "classes": self.outcomes.classes,
            **self.overall,
            **self.review_scores,
            "accuracy_interval": self.accuracy_interval,
            "interval_confidence": CONFIDENCE_LEVEL,
            "baseline": {"class": self.majority_class, **self.baseline},
            "confusion_matrix": self.outcomes.confusion,
            "per_class": self.per_class.set_index("class").to_dict("index"),
        }


def select_plotted_classes(per_class: pd.DataFrame) -> Indices:
    """Return the class indices that figures show: those with the lowest F1, if too many."""
    return np.sort(np.argsort(per_class["f1"].to_numpy(), kind="stable")[:_MAX_PLOTTED_CLASSES])


def build_score_tiles(
    names: Sequence[str],
    overall: Mapping[str, float],
    baseline: Mapping[str, float],
    interval: tuple[float, float],
) -> list[Tile]:
    """`interval` is that of the first of `names`."""

    def build_tile(name: str, *notes: str) -> Tile:
        value, constant = (format_value(s[name], SCORE_FORMATS[name]) for s in (overall, baseline))
        return Tile(format_heading(name), value, [f"baseline {constant}", *notes])

    bounds = format_interval(*interval, SCORE_FORMATS[names[0]])
    note = f"{CONFIDENCE_LEVEL:.0%} interval {bounds}" if bounds else "no confidence interval"
    return [build_tile(names[0], note), *map(build_tile, names[1:])]


def build_score_section(scores: ClassificationScores) -> Section:
    overall = build_score_table(
        "scores",
        "Against the baseline",
        pd.DataFrame({"model": scores.overall, "baseline": scores.baseline}),
        SCORE_FORMATS,
        f"The baseline always predicts {scores.majority_class!r}, the majority class. Lower is "
        "better for errors, log loss and the absolute-error sum (of |one-hot \u2212 probability|).",
    )
    per_class = build_class_table(scores.per_class, "Each class", scores.outcomes.clusters)
    matrix = plot_confusion_matrix(
        "confusion", "Confusion matrix", scores.outcomes, scores.plotted_classes, is_linked=True
    )
    items: list[Figure | Table] = [matrix, overall, per_class]
    if matrix.wide:
        items = [overall, list_top_confusions(scores.outcomes), per_class, matrix]
    return Section("scores", "Scores", items, summary=format_class_lines(scores.per_class))


def build_class_table(per_class: pd.DataFrame, title: str, clusters: Indices | None) -> Table:
    caption = (
        "Support: the number of series in the class. Precision: the share of its predictions that "
        "are true positives. Recall: the true positive rate. Specificity: the true negative rate."
    )
    if per_class["recall_low"].notna().any():
        caption += f" Small figures are {CONFIDENCE_LEVEL:.0%} confidence intervals."
        if clusters is not None:
            caption += " They are widened because series of one group or recording are correlated."
    return Table("per_class", title, per_class, caption, SCORE_FORMATS, 500)


def format_class_lines(per_class: pd.DataFrame, heading: str = "Class") -> list[str]:
    """Format the classes with the lowest F1 as a table for the terminal."""
    rows = per_class.sort_values("f1", kind="stable")[:_MAX_SUMMARY_CLASSES].sort_index()
    columns = ("precision", "recall", "f1", "support")
    cells = [[heading, *map(format_heading, columns)]] + [
        [row["class"], *(format_value(row[name], SCORE_FORMATS.get(name)) for name in columns)]
        for row in rows.to_dict("records")
    ]
    width = max(len(row[0]) for row in cells)
    lines = [f"  {name:<{width}}" + "".join(f"{v:>11}" for v in values) for name, *values in cells]
    if len(rows) < len(per_class):
        lines.append(f"  (the weakest {len(rows)} of {len(per_class)} classes)")
    return ["", *lines]
