"""Assembles a model report from a task's results, and writes its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.domain import get_domain
from tsclf.core.files import write_text
from tsclf.metrics.rates import MAX_CLUSTERS_WITHOUT_INTERVAL
from tsclf.report.examples import collect_examples
from tsclf.report.gallery import build_gallery_section
from tsclf.report.importance import build_importance_section
from tsclf.report.inputs import ReportInputs
from tsclf.report.overlap import build_overlap_content
from tsclf.report.page import Page
from tsclf.report.results import TaskResults
from tsclf.report.serialization import format_json, to_json_types, write_csv
from tsclf.report.text import format_count
from tsclf.report.traces import get_identifiers

METRICS_FORMAT_VERSION = 1
METRICS_FILE, PREDICTIONS_FILE = "metrics.json", "scored.parquet"


@dataclass(frozen=True, eq=False, repr=False)
class Report(Page):
    """A page about a model, with the same data in machine-readable form."""

    top_level_metrics: dict[str, Any]
    extra_tables: dict[str, pd.DataFrame]
    """Written as CSV files, but not displayed as tables."""
    prediction_table: pd.DataFrame | None
    """One row per scored series, for `compare`."""

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of metrics.json."""
        version = {"format_version": METRICS_FORMAT_VERSION}
        return version | to_json_types(self.top_level_metrics) | self.to_dict()

    def write(self, directory: Path) -> None:
        """Write report.html, metrics.json, scored.parquet and tables/*.csv."""
        write_text(directory / "report.html", self.html)
        write_text(directory / METRICS_FILE, format_json(self.metrics) + "\n")
        if self.prediction_table is not None:
            self.prediction_table.to_parquet(directory / PREDICTIONS_FILE, index=False)
        frames = {name: table.frame for name, table in self.tables.items()}
        for name, frame in (frames | self.extra_tables).items():
            write_csv(directory / "tables" / f"{name}.csv", frame)


def build_report(inputs: ReportInputs, results: TaskResults, title: str = "Model report") -> Report:
    """`results` are what `TaskReporter.build_results` returns for `inputs`."""
    gallery, assessment = results.gallery, results.assessment
    overlap = build_overlap_content(inputs, results)
    examples = collect_examples(results.series, gallery.selection, inputs, assessment)
    sections = [
        *overlap.sections,
        *results.sections,
        build_gallery_section(gallery, results.series, examples, assessment.signal_note),
        build_importance_section(inputs.model, examples, gallery.get_saliency_views),
        results.training_section,
    ]
    notes = [
        *overlap.notes,
        _explain_missing_intervals(results),
        *inputs.notes,
        *assessment.notes,
        *(inputs.fit_record.notes if inputs.fit_record else ()),
        get_domain(inputs.model.schema if inputs.model else None).disclaimer,
    ]
    units = {} if results.clusters is None else {"unit": results.clusters}
    identifiers = get_identifiers(results.series).assign(**units)
    return Report(
        title=title,
        properties={"Data": inputs.data_name, "Split": inputs.split} | results.properties,
        tiles=[*overlap.tiles, *results.tiles],
        findings=[*overlap.findings, *results.findings],
        no_findings_text=results.no_findings_text,
        notes=[note for note in dict.fromkeys(notes) if note],
        sections=[section for section in sections if section],
        top_level_metrics={"data": inputs.data_name, "split": inputs.split}
        | results.metrics
        | {"duplicates": overlap.duplicate_count},
        extra_tables=results.extra_tables,
        prediction_table=identifiers.join(results.prediction_table),
    )


def _explain_missing_intervals(results: TaskResults) -> str:
    if results.clusters is None:
        return ""
    sizes = np.unique_counts(results.clusters).counts
    if sizes.sum() ** 2 > MAX_CLUSTERS_WITHOUT_INTERVAL * (sizes @ sizes):
        return ""
    groups = results.series.groups
    is_grouped = groups is not None and len(pd.unique(groups)) == len(sizes)
    units = format_count(len(sizes), "group" if is_grouped else "independent unit")
    if len(sizes) > MAX_CLUSTERS_WITHOUT_INTERVAL:
        units += f", but {sizes.max() / sizes.sum():.0%} of them from one"
    return (
        f"The scored series come from {units}, which gives no confidence interval. New data may "
        "score very differently."
    )
