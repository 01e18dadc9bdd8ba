"""The part of a report on series and groups that also occur in the training data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsclf.core.errors import format_values
from tsclf.metrics.bounds import Mask
from tsclf.report.blocks import Finding, Section, Table, Tile
from tsclf.report.inputs import ReportInputs
from tsclf.report.results import TaskResults
from tsclf.report.scores import build_score_table
from tsclf.report.text import format_count, format_heading, format_percent, format_value
from tsclf.validation.fingerprint import TrainingOverlap

_UNCHECKED_NOTE = (
    "Overlap with the training data cannot be checked, because this model file holds no hashes of "
    "it. The scores are valid only if the model was not trained on these series or their groups."
)


class OverlapContent(NamedTuple):
    duplicate_count: int = 0
    tiles: Sequence[Tile] = ()
    findings: Sequence[Finding] = ()
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()


def build_overlap_content(inputs: ReportInputs, results: TaskResults) -> OverlapContent:
    if inputs.evaluation is None:
        count = inputs.fit_record.held_out_duplicates if inputs.fit_record else 0
        findings = [_describe_duplicates(count, len(results.series))] if count else []
        return OverlapContent(count, findings=findings)
    if (overlap := inputs.evaluation.overlap) is None:
        return OverlapContent(notes=[_UNCHECKED_NOTE])
    if not inputs.has_overlap:
        return OverlapContent()

    series, findings = results.series, []
    is_duplicate, is_in_shared_group = overlap.is_training_series, np.zeros(len(series), bool)
    if (rows := results.assessment.rows) is not None:
        # Row -1 is a case that the model never received, so it is not a duplicate.
        is_duplicate = np.append(is_duplicate, False)[rows]
    if overlap.series_count:
        findings.append(_describe_duplicates(overlap.series_count, len(series), overlap.is_exact))
    if overlap.group_count:
        groups = inputs.predictions.series.frame["group"]
        shared_groups = groups[overlap.is_training_group].unique()
        is_in_shared_group = series.frame["group"].isin(shared_groups).to_numpy()
        text = (
            f"The training data has {len(shared_groups):,} of the "
            f"{format_count(groups.nunique(), 'scored group')} "
            f"({format_values(shared_groups, 3)}), with "
            f"{is_in_shared_group.sum():,} of the scored series. The scores overstate what a new "
            "group will get."
        )
        findings.append(Finding("shared_groups", "Groups shared with the training data", text))

    is_new = ~is_duplicate & ~is_in_shared_group
    shared_count = min(max(int((~is_new).sum()), overlap.series_count), len(series))
    note = f"{'' if overlap.is_exact else 'about '}{shared_count:,} of {len(series):,} series"
    tile = Tile("Overlap with training", format_percent(shared_count / len(series)), [note])
    # With only a sample of the hashes, the duplicates that were found imply undetected ones.
    is_separable = overlap.is_exact or not (is_duplicate & ~is_in_shared_group).any()
    section = _build_overlap_section(overlap, results, is_new if is_separable else None)
    findings[-1] = findings[-1]._replace(text=f"{findings[-1].text} {section.intro}")
    return OverlapContent(overlap.series_count, [tile], findings, [section])


def _build_overlap_section(
    overlap: TrainingOverlap, results: TaskResults, is_new: Mask | None
) -> Section:
    """Score the series that `is_new` marks. It is None if they cannot be identified."""
    new_count = None if is_new is None else int(is_new.sum())
    new_scores, tables = None, list[Table]()
    if is_new is None:
        intro = (
            "The model stores too few hashes to identify every copy, so evaluate on data without "
            "them."
        )
    elif not new_count:
        intro = "No scored series is new, so evaluate on other data."
    else:
        subset, name = "new groups" if overlap.group_count else "new series", results.main_score
        new_scores = results.score_subset(is_new)
        score = format_value(new_scores[name], results.score_formats.get(name))
        intro = f"{format_heading(name)} on the {subset} alone ({new_count:,} series) is {score}."
        all_scores = {key: results.metrics[key] for key in new_scores}
        scores = pd.DataFrame({subset.replace(" ", "_"): new_scores, "all_series": all_scores})
        title = f"Scores on the {subset} alone"
        tables.append(build_score_table("new_scores", title, scores, results.score_formats))
    metrics: dict[str, Any] = {"shared_groups": overlap.group_count, "new_series": new_count}
    metrics["new_scores"] = new_scores
    return Section("overlap", "Overlap with training", tables, intro, metrics)


def _describe_duplicates(count: int, series_count: int, is_exact: bool = True) -> Finding:
    return Finding(
        "duplicates",
        "Series shared with the training data",
        f"The training data holds a copy of {'' if is_exact else 'about '}{count:,} of the scored "
        f"series ({format_percent(count / series_count)}), which inflates the scores.",
    )
