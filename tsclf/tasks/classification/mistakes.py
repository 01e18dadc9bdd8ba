"""The gallery of a classifier's mistakes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.metrics.labels import format_labels
from tsclf.report.blocks import Table
from tsclf.report.examples import Examples, ExampleSelection, interleave_rows
from tsclf.report.figure import Figure, build_layer
from tsclf.report.gallery import MAX_ROWS_IN_METRICS, GallerySpec
from tsclf.report.text import format_percent
from tsclf.report.traces import (
    MAX_CHANNELS,
    SAMPLE_AXIS,
    build_trace,
    encode_amplitude,
    get_identifiers,
)
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes

_MAX_PLOTTED_CLASSES = 15


def build_mistake_gallery(
    outcomes: ClassificationOutcomes, series: SeriesMetadata, model_class_count: int
) -> GallerySpec:
    truth, predicted, confidence = outcomes.truth, outcomes.predicted, outcomes.confidence
    names, rows = np.array(outcomes.classes, dtype=object), np.arange(len(outcomes))
    sort_key, is_correct = np.nan_to_num(confidence), truth == predicted
    error_rows = rows[~is_correct][np.argsort(-sort_key[~is_correct], kind="stable")]
    frame = get_identifiers(series.take(error_rows)).assign(
        true_class=names[truth[error_rows]],
        predicted=names[predicted[error_rows]],
        probability=confidence[error_rows],
    )

    def describe_row(row: int) -> tuple[str, str]:
        true_name, predicted_name = names[truth[row]], names[predicted[row]]
        if truth[row] == outcomes.null_class:
            title = f"False detection, predicted as {predicted_name}"
        elif predicted[row] == outcomes.null_class:
            title = f"{true_name} not detected"
        else:
            title = true_name + (
                ", correct" if is_correct[row] else f" predicted as {predicted_name}"
            )
        has_proba = not np.isnan(confidence[row])
        return title, f"probability {format_percent(confidence[row])}" if has_proba else ""

    def get_median_headings(row: int, explanation: Mapping[Any, Any]) -> dict[str, str]:
        [runner_up] = format_labels([explanation["rival"]])
        return {
            "typical": f"Median of {names[predicted[row]]}",
            "rival_typical": f"Median of {runner_up}",
        }

    typical_rows = _find_typical_rows(outcomes)
    true_references = np.where(is_correct, -1, typical_rows[truth])
    return GallerySpec(
        title="Mistakes",
        intro="A confident mistake is often a wrong label, so check these against their source.",
        table=Table("mistakes", "The most confident mistakes", frame, max_rows=MAX_ROWS_IN_METRICS),
        selection=ExampleSelection(
            interleave_rows(error_rows, truth * len(names) + predicted),
            interleave_rows(np.random.default_rng(0).permutation(rows[is_correct]), truth),
            np.setdiff1d(np.append(true_references, typical_rows[predicted]), -1),
            explanation_targets=np.where(predicted < model_class_count, predicted, -1),
        ),
        filters={
            "Show": pd.Categorical.from_codes(is_correct.astype(int), ["Mistakes", "Correct"]),
            "True class": pd.Categorical.from_codes(truth, outcomes.classes),
            "Predicted": pd.Categorical.from_codes(predicted, outcomes.classes),
        },
        sort_keys={"Most confident": -sort_key, "Least confident": sort_key, "Data order": rows},
        describe_row=describe_row,
        reference_lines={
            "Typical of the true class": true_references,
            "Typical of the predicted class": typical_rows[predicted],
        },
        saliency_legend=("Positive contribution", "Negative contribution"),
        get_median_headings=get_median_headings,
        explanation_note="The tables compare the predicted class with the model\u2019s runner-up.",
        get_saliency_views=lambda row: [f"Class {names[predicted[row]]}"],
        plot_examples=partial(_plot_typical_series, outcomes.classes, typical_rows),
    )


def _find_typical_rows(outcomes: ClassificationOutcomes) -> Indices:
    """For each class, find its true positive of median probability, or else its median series."""
    typical_rows, has_proba = np.full(len(outcomes.classes), -1), outcomes.has_proba
    for index in range(len(typical_rows)):
        positives = np.flatnonzero((outcomes.truth == index) & has_proba)
        true_positives = positives[outcomes.predicted[positives] == index]
        if len(rows := true_positives if len(true_positives) else positives):
            median = len(rows) // 2
            typical_rows[index] = rows[outcomes.proba[rows, index].argpartition(median)[median]]
    return typical_rows


def _plot_typical_series(classes: list[str], rows: Indices, examples: Examples) -> list[Figure]:
    if len(classes) > _MAX_PLOTTED_CLASSES:
        return []
    frame = pd.DataFrame(
        {"channel": channel, "panel": name} | build_trace(samples)
        for name, row in zip(classes, rows.tolist(), strict=True)
        for channel, samples in list(examples.signals.get(row, {}).items())[:MAX_CHANNELS]
    )
    spec = build_layer(
        {"type": "line", "strokeWidth": 1.4}, x=SAMPLE_AXIS, y=encode_amplitude("value")
    )
    spec |= {"height": 120, "transform": [{"flatten": ["sample", "value"]}]}
    title = "A typical series of each class"
    caption = "It is the true positive of median probability."
    figure = Figure("typical", title, frame, spec, caption, "channel", True, "panel")
    return [figure] if len(frame) else []
