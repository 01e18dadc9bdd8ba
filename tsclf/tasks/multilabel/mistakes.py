"""The gallery of a multilabel model's mistakes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.label_sets import join_indicators
from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.report.blocks import Table
from tsclf.report.examples import ExampleSelection, interleave_rows
from tsclf.report.gallery import MAX_ROWS_IN_METRICS, GallerySpec
from tsclf.report.text import format_percent
from tsclf.report.traces import get_identifiers
from tsclf.tasks.multilabel.outcomes import MultilabelOutcomes

_OUTCOME_NAMES = ["True negative", "False positive", "False negative", "True positive"]


def build_mistake_gallery(
    outcomes: MultilabelOutcomes, series: SeriesMetadata, model_label_count: int
) -> GallerySpec:
    """Each series is listed under one label: its most confident error, or its most probable."""
    truth, predicted, names = outcomes.truth, outcomes.predicted, outcomes.labels
    rows, is_correct = np.arange(len(outcomes)), outcomes.is_correct
    priorities = np.where(truth != predicted, 2 + abs(truth - outcomes.proba), outcomes.proba)
    labels = priorities.argmax(axis=1)
    proba, is_predicted = outcomes.proba[rows, labels], predicted[rows, labels]
    kinds, confidence = (
        2 * truth[rows, labels] + is_predicted,
        np.where(is_predicted, proba, 1 - proba),
    )
    error_rows = rows[~is_correct][np.argsort(-confidence[~is_correct], kind="stable")]
    sets = {
        "true_labels": truth,
        "predicted": predicted,
        "false_negatives": truth & ~predicted,
        "false_positives": predicted & ~truth,
    }
    frame = get_identifiers(series.take(error_rows)).assign(
        **{name: join_indicators(each[error_rows], names) for name, each in sets.items()},
        worst_label=np.array(names, dtype=object)[labels[error_rows]],
        probability=proba[error_rows],
    )

    def describe_row(row: int) -> tuple[str, str]:
        true_set, predicted_set = (
            text.replace(";", " + ") or "no label"
            for text in join_indicators(np.array([truth[row], predicted[row]]), names)
        )
        title = true_set + (", correct" if is_correct[row] else f" predicted as {predicted_set}")
        return title, f"probability of {names[labels[row]]} {format_percent(proba[row])}"

    def get_median_headings(row: int, explanation: Mapping[Any, Any]) -> dict[str, str]:
        headings = [f"Median {word} {names[labels[row]]}" for word in ("with", "without")]
        prefixes = ["typical", "rival_typical"][:: 1 if is_predicted[row] else -1]
        return dict(zip(prefixes, headings, strict=True))

    typical_rows = _find_typical_rows(outcomes)[:, labels]
    # The model has no output for an unseen label, so its most probable one is explained.
    known = np.where(labels < model_label_count, labels, outcomes.proba.argmax(axis=1))
    return GallerySpec(
        title="Mistakes",
        intro="A series is listed under the label of its most confident error. A confident error "
        "is often a wrong label, so check these against their source.",
        table=Table("mistakes", "The most confident mistakes", frame, max_rows=MAX_ROWS_IN_METRICS),
        selection=ExampleSelection(
            interleave_rows(error_rows, 4 * labels + kinds),
            interleave_rows(np.random.default_rng(0).permutation(rows[is_correct]), labels),
            np.setdiff1d(typical_rows, -1),
            explanation_targets=known + model_label_count * ~predicted[rows, known],
        ),
        filters={
            "Show": pd.Categorical.from_codes(is_correct.astype(int), ["Mistakes", "Correct"]),
            "Label": pd.Categorical.from_codes(labels, names),
            "Outcome": pd.Categorical.from_codes(kinds, _OUTCOME_NAMES),
        },
        sort_keys={
            "Most confident": -confidence,
            "Least confident": confidence,
            "Data order": rows,
        },
        describe_row=describe_row,
        reference_lines={
            "Typical without the label": typical_rows[0],
            "Typical with the label": typical_rows[1],
        },
        saliency_legend=("Positive contribution", "Negative contribution"),
        get_median_headings=get_median_headings,
        explanation_note="Saliency and the tables explain the decision on that one label.",
        get_saliency_views=lambda row: [f"Label {names[known[row]]}"],
    )


def _find_typical_rows(outcomes: MultilabelOutcomes) -> Indices:
    """Return the series of median probability without and with each label, or -1 if none."""
    typical_rows = np.full((2, len(outcomes.labels)), -1)
    for is_present, index in np.ndindex(typical_rows.shape):
        if len(rows := np.flatnonzero(outcomes.truth[:, index] == is_present)):
            order = outcomes.proba[rows, index].argpartition(len(rows) // 2)
            typical_rows[is_present, index] = rows[order[len(rows) // 2]]
    return typical_rows
