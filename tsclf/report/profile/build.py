"""Assembles the profile page."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsclf.core.errors import format_option
from tsclf.core.signals import Signals
from tsclf.metrics.labels import format_labels
from tsclf.report.blocks import Section, Table, Tile
from tsclf.report.figure import Figure, plot_histogram
from tsclf.report.page import Page
from tsclf.report.profile.dependence import Dependence
from tsclf.report.profile.features import FeatureRanking
from tsclf.report.profile.figures import plot_correlation, plot_signals
from tsclf.report.profile.findings import collect_findings
from tsclf.report.profile.summary import DataSummary
from tsclf.report.text import format_count
from tsclf.report.traces import format_identifiers

_MAX_CORRELATED_CHANNELS = 24
_MAX_LISTED_SERIES = 100


def build_profile(
    training: DataSummary,
    test: DataSummary | None,
    dependence: Dependence,
    ranking: FeatureRanking | None,
    properties: dict[str, str],
    notes: Sequence[str] = (),
) -> Page:
    correlation = _compute_channel_correlation(training.sample)
    labelled_test = test if test and test.has_labels else None
    sections = [
        training.profiler.build_section(training, labelled_test) if training.has_labels else None,
        _build_signal_section(training),
        _build_channel_section(training, correlation),
        _build_quality_section(training, test, dependence),
        ranking and _build_feature_section(ranking),
    ]
    return Page(
        title="Data profile",
        properties=properties,
        tiles=_build_tiles(training, test, dependence),
        findings=collect_findings(training, test, dependence, ranking, correlation),
        no_findings_text="No gaps, duplicates, constant or outlying series were found.",
        notes=[*_collect_notes(training, test), *filter(None, notes)],
        sections=[section for section in sections if section],
    )


def _build_tiles(
    training: DataSummary, test: DataSummary | None, dependence: Dependence
) -> list[Tile]:
    series = training.series
    lengths = series.lengths.to_numpy()
    length_range = "\N{EN DASH}".join(f"{n:,}" for n in sorted({lengths.min(), lengths.max()}))
    series_notes, duplicate_notes = [], []
    if series.groups is not None:
        series_notes.append(f"in {format_count(len(set(series.groups)), 'group')}")
    if (unit_count := dependence.training.unit_count) < len(series):
        series_notes.append(format_count(unit_count, "independent unit"))
    if test and dependence.test:
        series_notes.append(f"{len(test.series):,} more to test")
        duplicate_notes.append(f"{len(dependence.leaked_duplicates):,} shared with the test data")
        duplicate_notes.append(f"{len(dependence.test.duplicates):,} within the test data")
    side_notes = [] if series.side is None else [format_count(series.side.shape[1], "side column")]
    return [
        Tile("Series", f"{len(series):,}", series_notes),
        Tile("Length", length_range, ["samples"]),
        Tile("Channels", f"{lengths.shape[1]:,}", side_notes),
        training.profiler.build_tile(training),
        Tile("Missing samples", f"{training.missing_sample_count:,}"),
        Tile("Duplicates", f"{len(dependence.training.duplicates):,}", duplicate_notes),
    ]


def _collect_notes(training: DataSummary, test: DataSummary | None) -> list[str]:
    notes = [f"While reading, {note}: {count:,}." for note, count in training.notes.items()]
    if test:
        notes += [f"In the test data, {note}: {count:,}." for note, count in test.notes.items()]
    if test and not test.has_labels and training.has_labels:
        notes.append("No labels could be read for the test data, so only its signals count.")
    if not training.has_labels:
        options = f"{format_option('label', 'COLUMN')} or {format_option('labels', 'FILE')}"
        notes.append(f"No labels were found. Set {options} to see them here.")
    elif training.series.groups is None and training.series.keys is None:
        notes.append(
            "No groups are given. If several series come from one patient or machine, set "
            f"{format_option('group', 'COLUMN')}, or the scores will overstate what a new one gets."
        )
    return notes


def _build_signal_section(summary: DataSummary) -> Section:
    intro = f"Drawn from {len(summary.sample):,} of the {len(summary.series):,} series."
    max_length = max(channel.lengths.max() for channel in summary.sample.channels.values())
    lengths = summary.series.lengths.max(axis=1)
    if lengths[np.isin(summary.series.digests, summary.sample_digests)].max() > max_length:
        intro += f" Here and for the features, a series is cut to its first {max_length:,} samples."
    return Section("signals", "Signals", plot_signals(summary), intro)


def _build_channel_section(summary: DataSummary, correlation: pd.DataFrame | None) -> Section:
    series = summary.series
    frame = pd.DataFrame(
        {
            "shortest": series.lengths.min(),
            "longest": series.lengths.max(),
            "minimum": series.lows.min(),
            "maximum": series.highs.max(),
            "constant_series": summary.is_constant.sum(),
        }
    )
    items: list[Figure | Table] = [
        Table("channels", "Each channel", frame.reset_index(names="channel"), max_rows=200)
    ]
    if (lengths := series.lengths.max(axis=1)).nunique() > 1:
        items.append(plot_histogram("lengths", "Lengths", lengths.to_numpy(), "Samples"))
    if correlation is not None:
        caption = "Pearson\u2019s, between samples at the same index."
        if len(correlation) < len(frame):
            caption += f" The first {len(correlation)} channels are shown."
        items.append(plot_correlation("channels", "Correlation of channels", correlation, caption))
    return Section("channels", "Channels", items)


def _compute_channel_correlation(sample: Signals) -> pd.DataFrame | None:
    """Use the series whose channels have equal lengths. Return None if there are none."""
    channels = dict(list(sample.channels.items())[:_MAX_CORRELATED_CHANNELS])
    rows = np.flatnonzero(np.ptp([channel.lengths for channel in channels.values()], axis=0) == 0)
    if len(channels) < 2 or not len(rows):
        return None
    return pd.DataFrame({name: c.take(rows).pack().values for name, c in channels.items()}).corr()


def _build_quality_section(
    training: DataSummary, test: DataSummary | None, dependence: Dependence
) -> Section | None:
    constant_rows = pd.Series(np.flatnonzero(training.is_constant.all(axis=1)))
    outliers = training.outliers.reset_index(drop=True)
    outlier_list = _list_series(training, outliers["row"]).join(outliers[["channel", "value"]])
    lists = [
        ("outliers", "Outlying series", outlier_list),
        ("constant", "Constant or empty series", _list_series(training, constant_rows)),
        (
            "duplicates",
            "Duplicates",
            _list_pairs(dependence.training.duplicates, training, training),
        ),
    ]
    if test and dependence.test:
        across = _list_pairs(dependence.leaked_duplicates, test, training)
        within = _list_pairs(dependence.test.duplicates, test, test)
        lists.append(("shared", "Test series in the training data", across))
        lists.append(("duplicates_in_test", "Duplicates within the test data", within))
    tables = [
        Table(name, title, frame, max_rows=_MAX_LISTED_SERIES, wide=False)
        for name, title, frame in lists
        if len(frame)
    ]
    intro = f"Each list holds up to {_MAX_LISTED_SERIES}."
    return Section("quality", "Series to check", tables, intro) if tables else None


def _list_series(summary: DataSummary, rows: pd.Series) -> pd.DataFrame:
    listed_rows = rows.to_numpy()[:_MAX_LISTED_SERIES]
    frame = pd.DataFrame({"series": format_identifiers(summary.series.take(listed_rows))})
    if summary.has_labels:
        frame["label"] = format_labels(summary.labels[listed_rows])
    return frame


def _list_pairs(pairs: pd.DataFrame, copies: DataSummary, originals: DataSummary) -> pd.DataFrame:
    names = {"series": "copy_of", "label": "its_label"}
    original_list = _list_series(originals, pairs["original"]).rename(columns=names)
    return _list_series(copies, pairs["row"]).join(original_list)


def _build_feature_section(ranking: FeatureRanking) -> Section:
    table = Table(
        "features",
        "Mutual information with the label",
        ranking.top_features,
        "In bits, and as a share of the entropy of the label. With few series, the best of many "
        "features look better than they are.",
        {"mutual_information": ".2f", "share_of_label": ".0%"},
    )
    caption = "Spearman\u2019s. Features near 1 or \u22121 are redundant."
    title = "Correlation of the top features"
    figure = plot_correlation("features", title, ranking.correlation, caption)
    intro = (
        f"{ranking.relevant_count:,} of {ranking.tested_count:,} candidate features are related to "
        f"the label, in a stratified sample of {ranking.series_count:,} series."
    )
    return Section("features", "Features", [table, figure], intro)
