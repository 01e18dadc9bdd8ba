"""Task-neutral findings about data, in descending order of severity."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from tsclf.core.errors import format_option, format_values
from tsclf.core.signals.training_range import TrainingRange
from tsclf.report.blocks import Finding
from tsclf.report.profile.dependence import Dependence, SplitDependence
from tsclf.report.profile.features import SIDE_COLUMN_DESCRIPTION, FeatureRanking
from tsclf.report.profile.summary import DataSummary
from tsclf.report.text import format_count, format_percent, format_value

_MAX_LENGTH_RATIO = 2
_LEAKAGE_THRESHOLD = 0.95
"""A side column that holds a larger fraction of the label's entropy leaks the label."""
_MAX_CHANNEL_CORRELATION = 0.99


def collect_findings(
    training: DataSummary,
    test: DataSummary | None,
    dependence: Dependence,
    ranking: FeatureRanking | None,
    channel_correlation: pd.DataFrame | None,
) -> list[Finding]:
    return [
        *(_check_leakage(training, test, dependence) if test else ()),
        *(_check_features(ranking) if ranking else ()),
        *_check_dependence(training, dependence.training, "training"),
        *(_check_dependence(test, dependence.test, "test") if test and dependence.test else ()),
        *(training.profiler.check_labels(training) if training.has_labels else ()),
        *(_check_shift(training, test) if test else ()),
        *_check_samples(training),
        *_check_channels(training, channel_correlation),
    ]


def _check_leakage(
    training: DataSummary, test: DataSummary, dependence: Dependence
) -> Iterator[Finding]:
    if count := len(dependence.leaked_duplicates):
        yield Finding(
            "test_duplicates",
            "Test series are in the training data",
            f"It holds a copy of {count:,} of them ({format_percent(count / len(test.series))}). "
            "Remove those, or the test scores will be optimistic.",
        )
    if count := dependence.leaked_window_count:
        yield Finding(
            "test_overlap",
            "Test series overlap training series",
            f"{count:,} of them ({format_percent(count / len(test.series))}) were cut from the "
            "same recordings as the training data. Split by recording, or the test scores will be "
            "optimistic.",
        )
    if training.series.groups is not None and test.series.groups is not None:
        training_groups, test_groups = (
            pd.Index(pd.unique(summary.series.groups)).astype(str) for summary in (training, test)
        )
        if len(shared_groups := test_groups.intersection(training_groups)):
            yield Finding(
                "shared_groups",
                "Groups are in both the training and the test data",
                f"They share {format_values(shared_groups, 3)}. Split by group, or the test "
                "scores will "
                "say little about a new one.",
            )


def _check_features(ranking: FeatureRanking) -> Iterator[Finding]:
    top = ranking.top_features
    is_side = top["meaning"] == SIDE_COLUMN_DESCRIPTION
    if len(leaking := top["feature"][is_side & (top["share_of_label"] > _LEAKAGE_THRESHOLD)]):
        yield Finding(
            "giveaway",
            "A side column leaks the label",
            f"{format_values(leaking, 3)} almost determines the label. Leave it out of "
            f"{format_option('side')} unless it is known before the label is.",
        )
    if not ranking.relevant_count:
        yield Finding(
            "no_relevant_feature",
            "No feature is clearly related to the label",
            f"None of {ranking.tested_count:,} passes the relevance tests on "
            f"{ranking.series_count:,} series. There may be too few series, or the labels may not "
            "belong to these signals.",
        )


def _check_dependence(
    summary: DataSummary, dependence: SplitDependence, split: Literal["training", "test"]
) -> Iterator[Finding]:
    suffix, location = ("_in_test", " within the test data") if split == "test" else ("", "")
    pairs, series_count = dependence.duplicates, len(summary.series)
    units = (
        f"The {series_count:,} series count as "
        f"{format_count(dependence.unit_count, 'independent unit')}."
    )
    if summary.has_labels:
        is_conflict = summary.labels[pairs["row"]] != summary.labels[pairs["original"]]
        if count := int(is_conflict.sum()):
            yield Finding(
                f"conflicting_labels{suffix}",
                f"Duplicates have different labels{location}",
                f"In {format_count(count, 'case')} a copy has another label than its original. No "
                "model can get both right: check the labels.",
            )
    if len(pairs):
        yield Finding(
            f"duplicates{suffix}",
            f"Duplicate series{location}",
            f"An earlier series is repeated, exactly or nearly, {format_count(len(pairs), 'time')} "
            f"({format_percent(len(pairs) / series_count)}). Copies weigh more in the scores. "
            + units,
        )
    if count := dependence.overlapping_count:
        yield Finding(
            f"overlapping_windows{suffix}",
            f"Series are overlapping windows{location}",
            f"{count:,} series ({format_percent(count / series_count)}) share a run of samples "
            f"with another. {units}",
        )


def _check_shift(training: DataSummary, test: DataSummary) -> Iterator[Finding]:
    for problem, ids in (
        TrainingRange.from_metadata(training.series).detect_drift(test.series).items()
    ):
        text = (
            f"{len(ids):,} with {problem}: {format_values(ids, 3)}. Check the units and the rate."
        )
        yield Finding("test_shift", "Test series differ from the training data", text)
    if training.has_labels and test.has_labels:
        yield from training.profiler.check_label_shift(training, test)


def _check_samples(summary: DataSummary) -> Iterator[Finding]:
    if len(outliers := summary.outliers):
        channel, value = outliers.iloc[0][["channel", "value"]]
        example = f"{format_value(value)} in {channel!r}"
        text = f"{len(outliers):,} reach far outside the normal range: {example}."
        if np.isfinite(value) and (outliers["value"] == value).sum() > 1:
            option = format_option("sentinels", [float(value)])
            text += f" That value recurs: if it marks a missing sample, set {option}."
        else:
            option = format_option("preprocess", ["winsorize:0.01"])
            text += f" Check their units, or clip them with {option}."
        yield Finding("outliers", "Outlying series", text)
    if len(ids := summary.series.ids[summary.is_constant.all(axis=1).to_numpy()]):
        text = f"{len(ids):,} are constant or empty: {format_values(ids, 3)}. Check the sensor."
        yield Finding("constant_series", "Constant series", text)
    if count := summary.missing_sample_count:
        text = f"{format_count(count, 'sample')} missing inside series."
        yield Finding("gaps", "Gaps", f"{text} {format_option('gaps')} chooses what is done.")
    lengths = summary.series.lengths.max(axis=1)
    if lengths.max() > _MAX_LENGTH_RATIO * lengths.min():
        option = format_option("preprocess", [f"resample:{lengths.median():.0f}"])
        yield Finding(
            "lengths",
            "Lengths differ widely",
            f"They run from {lengths.min():,} to {lengths.max():,} samples, and many features grow "
            f"with length. If it means nothing, use {option}.",
        )


def _check_channels(summary: DataSummary, correlation: pd.DataFrame | None) -> Iterator[Finding]:
    lows, highs = summary.series.lows.min(), summary.series.highs.max()
    advice = f"with {format_option('channels')}"
    if len(constant_channels := lows.index[~(highs > lows)]):
        text = (
            f"{format_values(constant_channels, 4)} never changes. Check the sensor, or exclude it"
        )
        yield Finding("constant_channel", "A channel is constant", f"{text} {advice}.")
    if correlation is None:
        return
    if len(pairs := np.argwhere(np.triu(correlation.abs() > _MAX_CHANNEL_CORRELATION, 1))):
        first, second = correlation.index[pairs[0]]
        yield Finding(
            "alike_channels",
            "Channels are redundant",
            f"{format_count(len(pairs), 'pair')} with a correlation over "
            f"{_MAX_CHANNEL_CORRELATION}, such as {first!r} and {second!r}. Excluding one {advice} "
            "saves time.",
        )
