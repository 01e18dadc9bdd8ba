"""The content that a task contributes to a model report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.metrics.bounds import Mask
from tsclf.report.assessment import Assessment
from tsclf.report.blocks import Finding, Section, Tile
from tsclf.report.gallery import GallerySpec


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskResults:
    """Every per-series array and row index refers to `series`."""

    series: SeriesMetadata
    """The predicted series, or `assessment.series` if the domain adds cases."""
    clusters: Indices | None
    assessment: Assessment = field(default_factory=Assessment)

    properties: dict[str, str]
    tiles: Sequence[Tile]
    findings: Sequence[Finding]
    no_findings_text: str
    sections: Sequence[Section | None]
    """The sections before the gallery."""
    gallery: GallerySpec
    training_section: Section | None

    metrics: dict[str, Any]
    """The top-level keys of metrics.json."""
    score_subset: Callable[[Mask], dict[str, float]]
    """Computes the overall scores of the marked series."""
    score_formats: Mapping[str, str]
    main_score: str
    """The key in the overall scores that sentences quote."""
    prediction_table: pd.DataFrame
    """One row per series, with `label`, `prediction` and any task-specific columns."""
    extra_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Written as CSV files, but not displayed as tables."""
