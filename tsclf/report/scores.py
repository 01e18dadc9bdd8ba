"""Tables of scores, for any task."""

from collections.abc import Mapping

import pandas as pd

from tsclf.report.blocks import Section, Table
from tsclf.report.text import format_heading

MIN_RELIABLE_SUPPORT = 30
"""A score on fewer series than this is too noisy to rely on."""


def build_score_table(
    name: str,
    title: str,
    scores: pd.DataFrame,
    formats: Mapping[str, str],
    caption: str = "",
    column_titles: Mapping[str, str] | None = None,
) -> Table:
    """`scores` has one row per score, and `formats` maps a score to its format specification."""
    row_formats = tuple(formats.get(score, ".4g") for score in scores.index)
    frame = scores.rename(index=format_heading).reset_index(names="score")
    column_formats = dict.fromkeys(scores, row_formats)
    return Table(
        name, title, frame, caption, column_formats, wide=False, column_titles=column_titles or {}
    )


def build_group_section(
    group_scores: pd.DataFrame, formats: Mapping[str, str], sort_by: str, ascending: bool
) -> Section:
    """`sort_by` and `ascending` must put the worst group first."""
    frame = group_scores.astype({"group": str})
    table = Table(
        "per_group",
        "Each group",
        frame.sort_values(sort_by, ascending=ascending, kind="stable"),
        "The least accurate come first. Their spread shows what a new group may get.",
        formats,
        max_rows=200,
    )
    metrics = group_scores.set_index("group").to_dict("index")
    return Section("per_group", "Groups", [table], metrics=metrics)
