"""The profile's content on a numeric target. Its quartiles serve as classes."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import format_option
from tsclf.report.blocks import Finding, Section, Table, Tile
from tsclf.report.figure import plot_histogram
from tsclf.report.profile.summary import DataSummary
from tsclf.report.text import format_count, format_percent, format_value

_MAX_SAMPLED_SERIES = 1_600
_MAX_MEAN_SHIFT = 0.25
"""In standard deviations of the training targets."""
_MAX_OUT_OF_RANGE_FRACTION = 0.1
_OUTLIER_FENCE = 5
"""In interquartile ranges."""


class RegressionProfiler:
    """Implements `LabelProfiler`."""

    def get_sampling_strata(self, labels: NDArray[Any]) -> tuple[NDArray[Any], int]:
        return np.zeros(len(labels)), _MAX_SAMPLED_SERIES

    def assign_classes(self, labels: NDArray[Any], all_labels: NDArray[Any]) -> pd.Series:
        edges = np.unique(pd.Series(all_labels).quantile(np.linspace(0, 1, 5)))
        names = [
            f"{format_value(low)} to {format_value(high)}" for low, high in pairwise(edges)
        ] or ["All"]
        codes = edges[1:-1].searchsorted(labels)
        return pd.Series(np.array(names, dtype=object)[codes], dtype=object)

    def count_classes(self, classes: pd.Series, labels: NDArray[Any]) -> pd.Series:
        return classes[labels.argsort()].value_counts(sort=False)

    def build_tile(self, summary: DataSummary) -> Tile:
        if not summary.has_labels:
            return Tile("Median target", "none")
        low, median, high = map(format_value, np.quantile(summary.labels, [0, 0.5, 1]))
        return Tile("Median target", median, [f"from {low} to {high}"])

    def build_section(self, training: DataSummary, test: DataSummary | None) -> Section:
        summaries = {"training": training} | ({"test": test} if test else {})
        frame = pd.DataFrame(
            {name: pd.Series(s.labels).describe() for name, s in summaries.items()}
        )
        frame = frame.rename({"count": "series", "std": "standard deviation", "50%": "median"})
        table = Table("target", "Statistics", frame.reset_index(names="statistic"), wide=False)
        figure = plot_histogram("target", "The target\u2019s values", training.labels, "Target")
        return Section("target", "Target", [figure, table])

    def check_labels(self, summary: DataSummary) -> Iterator[Finding]:
        labels = summary.labels
        low, high = np.quantile(labels, [0.25, 0.75])
        is_outlier = np.maximum(labels - high, low - labels) > _OUTLIER_FENCE * (high - low)
        if not np.ptp(labels):
            text = f"The target is {format_value(labels[0])} for every series."
            advice = f"Check {format_option('label')}."
            yield Finding("constant_target", "The target is constant", f"{text} {advice}")
        elif high > low and is_outlier.any():
            yield Finding(
                "outlying_targets",
                "The target has a long tail",
                f"{format_count(int(is_outlier.sum()), 'value')} far outside the interquartile "
                f"range, {format_value(low)} to {format_value(high)}. They will dominate a "
                "squared error: check "
                f"them, or try {format_option('loss', 'absolute_error')}, or "
                f"{format_option('loss', 'poisson')} for counts.",
            )

    def check_label_shift(self, training: DataSummary, test: DataSummary) -> Iterator[Finding]:
        reference, values = training.labels, test.labels
        # Both limits allow for the sampling error of small data.
        max_shift = reference.std() * (_MAX_MEAN_SHIFT + 2 / len(values) ** 0.5)
        max_fraction = _MAX_OUT_OF_RANGE_FRACTION + 2 / len(reference)
        fraction = np.mean((values < reference.min()) | (values > reference.max()))
        if abs(values.mean() - reference.mean()) > max_shift or fraction > max_fraction:
            yield Finding(
                "target_shift",
                "The test data has other target values",
                f"Their mean is {format_value(values.mean())}, against "
                f"{format_value(reference.mean())} in "
                f"training, and {format_percent(fraction)} lie outside the training range. Expect "
                "larger errors there.",
            )
