"""Regression scores, defined as in scikit-learn."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, Indices
from tsclf.metrics.bounds import Tally, find_clusters
from tsclf.metrics.comparison import Metric, make_block_sums, make_ones
from tsclf.metrics.labels import require_labels
from tsclf.metrics.rates import compute_rate_with_interval, divide_or_zero


@dataclass(frozen=True, eq=False)
class RegressionOutcomes:
    """True and predicted values, with optional prediction intervals."""

    truth: Floats
    predicted: Floats
    clusters: Indices | None = None
    """Series with the same cluster index are dependent, which widens every interval."""
    lower: Floats | None = None
    upper: Floats | None = None

    @classmethod
    def from_predictions(cls, predictions: Predictions) -> Self:
        truth = require_labels(predictions.series).astype(np.float64)
        clusters = find_clusters(predictions.series)
        return cls(truth, predictions.values, clusters)

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})

    @property
    def residuals(self) -> Floats:
        """Predicted minus true."""
        return self.predicted - self.truth


def compute_overall_scores(outcomes: RegressionOutcomes) -> dict[str, float]:
    """R² is NaN if the true values are constant."""
    residuals, variance = outcomes.residuals, outcomes.truth.var()
    mean_squared_error = np.mean(residuals**2)
    return {
        "mae": float(abs(residuals).mean()),
        "rmse": float(np.sqrt(mean_squared_error)),
        "r2": float(1 - mean_squared_error / variance) if np.ptp(outcomes.truth) else np.nan,
        "bias": float(residuals.mean()),
    }


def predict_mean(truth: Floats) -> RegressionOutcomes:
    return RegressionOutcomes(truth, np.full(len(truth), truth.mean()))


def compute_baseline_scores(truth: Floats) -> dict[str, float]:
    """Score the optimal constant prediction: the median for MAE, and otherwise the mean."""
    scores = compute_overall_scores(predict_mean(truth))
    return scores | {"mae": float(abs(truth - np.median(truth)).mean()), "bias": 0.0}


def compute_interval_scores(outcomes: RegressionOutcomes) -> dict[str, Any]:
    """Return the coverage and mean width of the prediction intervals, if there are any."""
    if outcomes.lower is None or outcomes.upper is None:
        return {}
    is_covered = (outcomes.lower <= outcomes.truth) & (outcomes.truth <= outcomes.upper)
    tally = Tally.from_masks(is_covered, np.ones_like(is_covered), outcomes.clusters)
    coverage, low, high = compute_rate_with_interval(tally).tolist()
    return {
        "coverage": coverage,
        "coverage_interval": (low, high),
        "mean_width": float(np.mean(outcomes.upper - outcomes.lower)),
    }


def compute_group_scores(outcomes: RegressionOutcomes, groups: NDArray[Any]) -> pd.DataFrame:
    """Return one row per group, in order of first appearance."""
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    series_counts, residuals = np.bincount(codes), outcomes.residuals
    return pd.DataFrame(
        {
            "group": names,
            "series": series_counts,
            "mae": np.bincount(codes, abs(residuals)) / series_counts,
            "rmse": np.sqrt(np.bincount(codes, residuals**2) / series_counts),
            "bias": np.bincount(codes, residuals) / series_counts,
        }
    )


def _compute_squared_errors(outcomes: RegressionOutcomes) -> Floats:
    return outcomes.residuals**2


def _center_truth(outcomes: RegressionOutcomes) -> Floats:
    return outcomes.truth - outcomes.truth.mean()


def _compute_r2(squared_errors: Floats, total: Floats, squares: Floats, count: Floats) -> Floats:
    return 1 - divide_or_zero(squared_errors, squares - total**2 / count)


_R2_TERMS = (_compute_squared_errors, _center_truth, lambda o: _center_truth(o) ** 2, make_ones)
RMSE = Metric(
    "rmse",
    make_block_sums(_compute_squared_errors, make_ones),
    lambda *s: divide_or_zero(*s) ** 0.5,
    -1,
)
METRICS = (
    RMSE,
    Metric("mae", make_block_sums(lambda o: abs(o.residuals), make_ones), divide_or_zero, -1),
    Metric("r2", make_block_sums(*_R2_TERMS), _compute_r2, 1),
)
