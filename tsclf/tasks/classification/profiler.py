"""The profile's content on classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import format_option, format_values
from tsclf.metrics.labels import format_labels
from tsclf.report.blocks import Finding, Section, Table, Tile
from tsclf.report.profile.summary import DataSummary
from tsclf.report.scores import MIN_RELIABLE_SUPPORT
from tsclf.report.text import format_percent
from tsclf.tasks.categorical.balance import plot_class_balance

_MAX_SERIES_PER_CLASS = 400
_MIN_IMBALANCE_RATIO = 10
_MAX_TOTAL_VARIATION = 0.1
"""A larger total variation distance between two class distributions counts as a shift."""


class ClassificationProfiler:
    """Implements `LabelProfiler`."""

    def get_sampling_strata(self, labels: NDArray[Any]) -> tuple[NDArray[Any], int]:
        return labels, _MAX_SERIES_PER_CLASS

    def assign_classes(self, labels: NDArray[Any], all_labels: NDArray[Any]) -> pd.Series:
        codes, distinct = pd.factorize(labels)
        return pd.Series(np.array(format_labels(distinct), dtype=object)[codes], dtype=object)

    def count_classes(self, classes: pd.Series, labels: NDArray[Any]) -> pd.Series:
        return classes.value_counts().sort_index().sort_values(ascending=False, kind="stable")

    def build_tile(self, summary: DataSummary) -> Tile:
        if (counts := summary.class_counts).empty:
            return Tile("Classes", "none")
        note = f"the largest is {format_percent(counts.iloc[0] / len(summary.series))}"
        return Tile("Classes", f"{len(counts):,}", [note])

    def build_section(self, training: DataSummary, test: DataSummary | None) -> Section:
        counts = {"training": training.class_counts}
        frame = pd.DataFrame({"series": training.class_counts})
        if test:
            counts["test"] = test.class_counts
            frame = pd.concat([frame, test.class_counts.rename("test_series")], axis=1)
            frame = frame.fillna(0).astype(np.int64)
        frame.insert(1, "share", frame["series"] / len(training.series))
        lengths = training.series.lengths.max(axis=1)
        frame["median_length"] = lengths.groupby(training.classes).median()
        frame, formats = frame.reset_index(names="class"), {"share": ".1%", "median_length": ",.0f"}
        table = Table("classes", "Each class", frame, "", formats, max_rows=200, wide=False)
        sizes = {name: each.sum() for name, each in counts.items()}
        figure = plot_class_balance(counts, sizes, "Class balance")
        return Section("classes", "Classes", [figure, table])

    def check_labels(self, summary: DataSummary) -> Iterator[Finding]:
        counts, label_option = summary.class_counts, format_option("label")
        if len(counts) == 1:
            text = f"Every series is {counts.index[0]!r}. Training needs two classes"
            yield Finding("one_class", "Only one class", f"{text}: check {label_option}.")
            return
        if counts.median() == 1:
            yield Finding(
                "many_classes",
                "The labels look like measurements or ids",
                f"{len(counts):,} classes for {counts.sum():,} series. Check {label_option}, or "
                f"set {format_option('task', 'regression')} to predict a number.",
            )
            return
        if len(rare := counts[counts < MIN_RELIABLE_SUPPORT][::-1]):
            yield Finding(
                "few_examples",
                "Few examples",
                f"There are under {MIN_RELIABLE_SUPPORT} series of "
                f"{format_values(rare.index, 4)}, and "
                f"only {rare.iloc[0]} of the rarest. Scores will be noisy: collect more, or merge "
                "classes.",
            )
        if counts.iloc[0] >= _MIN_IMBALANCE_RATIO * counts.iloc[-1]:
            largest, smallest = map(format_percent, counts.iloc[[0, -1]] / counts.sum())
            yield Finding(
                "imbalance",
                "The classes are imbalanced",
                f"{counts.index[0]!r} is {largest} of the data, and {counts.index[-1]!r} "
                f"{smallest}. Judge a model by macro-F1 and each class's recall, not by accuracy.",
            )
        if summary.series.groups is not None:
            group_counts = pd.Series(summary.series.groups).groupby(summary.classes).nunique()
            if len(confounded := group_counts.index[group_counts == 1]):
                yield Finding(
                    "class_in_one_group",
                    "A class comes from a single group",
                    f"For {format_values(confounded, 4)}, a model cannot tell the class from the "
                    "group, "
                    "and validation by group cannot score it. Add other groups.",
                )

    def check_label_shift(self, training: DataSummary, test: DataSummary) -> Iterator[Finding]:
        training_priors, test_priors = (s.class_counts / len(s.series) for s in (training, test))
        if len(unseen := test_priors.index.difference(training_priors.index)):
            text = (
                f"No model can learn {format_values(unseen, 4)} from this data. Check the spelling."
            )
            yield Finding("unseen_class", "Classes only in the test data", text)
        differences = test_priors.sub(training_priors, fill_value=0).abs()
        if differences.sum() / 2 > _MAX_TOTAL_VARIATION:
            name = differences.idxmax()
            yield Finding(
                "class_shift",
                "The test data has another class distribution",
                f"{name!r} is {format_percent(training_priors.get(name, 0))} of the training data "
                f"and {format_percent(test_priors.get(name, 0))} of the test data. Precision and "
                "calibration will not carry over.",
            )
