"""The gallery of a regressor's largest errors."""

import numpy as np
import pandas as pd

from tsclf.core.signals import SeriesMetadata
from tsclf.report.blocks import Table
from tsclf.report.examples import ExampleSelection
from tsclf.report.gallery import MAX_ROWS_IN_METRICS, GallerySpec
from tsclf.report.text import format_value
from tsclf.report.traces import get_identifiers
from tsclf.tasks.regression.scores import RegressionOutcomes

_WORST_FRACTION = 0.1
_MEDIAN_HEADINGS = {"low_typical": "Lowest quartile", "high_typical": "Highest quartile"}


def build_worst_case_gallery(outcomes: RegressionOutcomes, series: SeriesMetadata) -> GallerySpec:
    truth, predicted, residuals = outcomes.truth, outcomes.predicted, outcomes.residuals
    rows, ranked_rows = np.arange(len(series)), np.argsort(-abs(residuals), kind="stable")
    worst_rows, other_rows = np.split(ranked_rows, [int(np.ceil(_WORST_FRACTION * len(series)))])
    frame = get_identifiers(series.take(worst_rows)).assign(
        true=truth[worst_rows], predicted=predicted[worst_rows], error=residuals[worst_rows]
    )

    def describe_row(row: int) -> tuple[str, str]:
        direction = "high" if residuals[row] > 0 else "low"
        title = f"{format_value(truth[row])} predicted as {format_value(predicted[row])}"
        return title, f"{format_value(abs(residuals[row]))} too {direction}"

    # The medians of the lowest and the highest quartile.
    reference_rows = np.argsort(truth, kind="stable")[len(series) * np.array([1, 7]) // 8]
    low_rows, high_rows = (np.full(len(series), row) for row in reference_rows)
    is_other = np.isin(rows, other_rows)
    return GallerySpec(
        title="Worst cases",
        intro="A large error is often a wrong label, so check these against their source.",
        table=Table("worst_cases", "The largest errors", frame, max_rows=MAX_ROWS_IN_METRICS),
        selection=ExampleSelection(
            worst_rows, np.random.default_rng(0).permutation(other_rows), reference_rows
        ),
        filters={
            "Show": pd.Categorical.from_codes(1 * is_other, ["The worst tenth", "The others"]),
            "Prediction": pd.Categorical.from_codes(1 * (residuals > 0), ["Too low", "Too high"]),
        },
        sort_keys={
            "Largest error": -abs(residuals),
            "Lowest true value": truth,
            "Highest true value": -truth,
            "Data order": rows,
        },
        describe_row=describe_row,
        reference_lines={
            "A series with a low value": low_rows,
            "A series with a high value": high_rows,
        },
        saliency_legend=("Contribution away from the median", "Contribution toward the median"),
        get_median_headings=lambda row, explanation: _MEDIAN_HEADINGS,
        explanation_note=(
            "The tables give each feature\u2019s median in the lowest and the highest quartile of "
            "the training targets."
        ),
    )
