"""Findings about the table of classes or of groups."""

from collections.abc import Iterator

import pandas as pd

from tsclf.core.errors import format_values
from tsclf.report.blocks import Finding
from tsclf.report.scores import MIN_RELIABLE_SUPPORT
from tsclf.report.text import format_count, format_interval, format_percent

_MIN_GROUP_GAP = 0.1
"""A group is weak if its accuracy is this far below the overall one."""


def check_class_coverage(per_class: pd.DataFrame, model_class_count: int) -> Iterator[Finding]:
    unseen = per_class[model_class_count:].query("support > 0")
    if len(unseen):
        yield Finding(
            "unseen_class",
            "Labels that the model never saw",
            f"It cannot predict {format_values(unseen['class'], 5)}, so "
            f"{unseen['support'].sum():,} "
            "series count as errors. Check the spelling, or train with them.",
        )
    absent = per_class[:model_class_count].query("support == 0")["class"]
    if len(absent):
        text = f"No scored series is of {format_values(absent, 5)}, so recall there is unknown."
        yield Finding("absent_class", "Not every class was tested", text)


def check_support(per_class: pd.DataFrame) -> Iterator[Finding]:
    rows = per_class[per_class["support"].between(1, MIN_RELIABLE_SUPPORT - 1)]
    if rows.empty:
        return
    rows = rows.sort_values("support", kind="stable")
    row = rows.iloc[0]
    bounds = format_interval(row["recall_low"], row["recall_high"], ".0%")
    uncertainty = f"may be anywhere in {bounds}" if bounds else "is uncertain"
    text = f"Class {row['class']!r} has a support of {row['support']}, so its recall {uncertainty}."
    if len(rows) > 1:
        text += f" Also under {MIN_RELIABLE_SUPPORT} series: {format_values(rows['class'][1:], 4)}."
    yield Finding("few_examples", "Few examples", text)


def check_weak_groups(group_scores: pd.DataFrame, accuracy: float) -> Iterator[Finding]:
    gap = _MIN_GROUP_GAP
    is_reliable = group_scores["series"] >= MIN_RELIABLE_SUPPORT
    rows = group_scores[is_reliable & (group_scores["accuracy"] < accuracy - gap)]
    if len(rows):
        worst = rows["accuracy"].idxmin()
        yield Finding(
            "weak_group",
            "Some groups score much worse",
            f"Accuracy is {format_percent(rows['accuracy'][worst])} in "
            f"{str(rows['group'][worst])!r}, and over {100 * gap:.0f} points below the overall "
            f"accuracy in {format_count(len(rows), 'group')} of {len(group_scores):,}. A new "
            "group may be like them.",
        )
