"""The profile's content on sets of labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import format_option, format_values
from tsclf.core.label_sets import build_indicators, list_labels
from tsclf.report.blocks import Finding, Section, SectionItem, Table, Tile
from tsclf.report.profile.summary import DataSummary
from tsclf.report.scores import MIN_RELIABLE_SUPPORT
from tsclf.report.text import format_percent
from tsclf.tasks.categorical.balance import plot_class_balance
from tsclf.tasks.multilabel.figures import plot_label_pairs

_MAX_SAMPLED_SERIES = 3_000
_MAX_NAMED_SETS = 11
_EMPTY_SET, _OTHER_SETS = "(no label)", "(other sets)"
_MAX_FREQUENCY_SHIFT = 0.1


class MultilabelProfiler:
    """Implements `LabelProfiler`. The classes are the most frequent sets, and all others."""

    def get_sampling_strata(self, labels: NDArray[Any]) -> tuple[NDArray[Any], int]:
        """Use one stratum, because a stratum per set would fill the sample with rare sets."""
        return np.zeros(len(labels)), _MAX_SAMPLED_SERIES

    def assign_classes(self, labels: NDArray[Any], all_labels: NDArray[Any]) -> pd.Series:
        named = pd.Series(all_labels).value_counts().sort_index().nlargest(_MAX_NAMED_SETS).index
        sets = pd.Series(labels, dtype=object)
        return sets.where(sets.isin(named), _OTHER_SETS).replace("", _EMPTY_SET)

    def count_classes(self, classes: pd.Series, labels: NDArray[Any]) -> pd.Series:
        return classes.value_counts().sort_index().sort_values(ascending=False, kind="stable")

    def build_tile(self, summary: DataSummary) -> Tile:
        if not summary.has_labels:
            return Tile("Labels", "none")
        indicators = _build_indicator_frame(summary)
        sizes = indicators.sum(axis=1)
        notes = [f"{sizes.mean():.2f} per series", f"{(sizes == 0).sum():,} series have none"]
        return Tile("Labels", f"{indicators.shape[1]:,}", notes)

    def build_section(self, training: DataSummary, test: DataSummary | None) -> Section:
        summaries = {"training": training} | ({"test": test} if test else {})
        counts = {name: _count_labels(summary) for name, summary in summaries.items()}
        sizes = {name: len(summary.series) for name, summary in summaries.items()}
        frame = pd.concat(counts, axis=1).fillna(0).astype(np.int64)
        frame = frame.rename(columns={"training": "series", "test": "test_series"})
        frame.insert(1, "share", frame["series"] / len(training.series))
        frame, formats = frame.reset_index(names="label"), {"share": ".1%"}
        items: list[SectionItem] = [
            plot_class_balance(counts, sizes, "Frequency of each label"),
            Table("labels", "Each label", frame, "", formats, max_rows=200, wide=False),
        ]
        if (indicators := _build_indicator_frame(training)).shape[1] > 1:
            views = {"Training": (indicators.to_numpy(), indicators.to_numpy())}
            caption = "The number of series with both labels, shaded by their share of the row."
            items.append(plot_label_pairs(list(indicators.columns), views, caption))
        return Section("labels", "Labels", items)

    def check_labels(self, summary: DataSummary) -> Iterator[Finding]:
        if len(summary.class_counts) == 1:
            text = f"Training needs two different sets: check {format_option('label')}."
            yield Finding("one_class", "Every series has the same labels", text)
            return
        counts, indicators = _count_labels(summary), _build_indicator_frame(summary)
        if len(rare := counts[counts < MIN_RELIABLE_SUPPORT][::-1]):
            yield Finding(
                "few_examples",
                "Few examples",
                f"Under {MIN_RELIABLE_SUPPORT} series have {format_values(rare.index, 4)}, and "
                f"only {rare.iloc[0]} the rarest. Scores will be noisy: collect more, or merge "
                f"labels with {format_option('label_map')}.",
            )
        if (indicators.sum(axis=1) == 1).all():
            yield Finding(
                "one_label_each",
                "Every series has exactly one label",
                "If the labels exclude each other, leave out "
                f"{format_option('task', 'multilabel')}. Otherwise separate them with ';'.",
            )
        if summary.series.groups is not None:
            group_counts = indicators.groupby(summary.series.groups, sort=False).any().sum()
            if len(confounded := group_counts.index[group_counts == 1]):
                yield Finding(
                    "class_in_one_group",
                    "A label comes from a single group",
                    f"For {format_values(confounded, 4)}, validation by group cannot score the "
                    "label. Add other groups.",
                )

    def check_label_shift(self, training: DataSummary, test: DataSummary) -> Iterator[Finding]:
        before, after = (_count_labels(each) / len(each.series) for each in (training, test))
        if len(unseen := after.index.difference(before.index)):
            text = (
                f"No model can learn {format_values(unseen, 4)} from this data. Check the spelling."
            )
            yield Finding("unseen_class", "Labels only in the test data", text)
        differences = after.sub(before, fill_value=0).abs()
        if differences.max() > _MAX_FREQUENCY_SHIFT:
            name = differences.idxmax()
            yield Finding(
                "class_shift",
                "The test data has other label frequencies",
                f"{format_percent(before.get(name, 0))} of the training series and "
                f"{format_percent(after.get(name, 0))} of the test series have {name!r}. "
                "Precision and calibration will not carry over.",
            )


def _build_indicator_frame(summary: DataSummary) -> pd.DataFrame:
    names = list_labels(summary.labels)
    return pd.DataFrame(build_indicators(summary.labels, names), columns=names)


def _count_labels(summary: DataSummary) -> pd.Series:
    return _build_indicator_frame(summary).sum().sort_values(ascending=False, kind="stable")
