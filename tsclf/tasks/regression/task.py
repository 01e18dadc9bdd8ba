"""Regression. Scores are standardized targets, and the prior is their mean."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.model import ModelConfig
from tsclf.core.errors import InputError, format_option
from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, Indices, Schema, SeriesMetadata
from tsclf.learners.objective import Targets
from tsclf.learners.scaler import Scaled
from tsclf.tasks.base import Task, get_complete_labels, validate_not_missing
from tsclf.tasks.regression.intervals import ConformalIntervals

if TYPE_CHECKING:
    from tsclf.selection.table import ColumnReader

_LIGHTGBM_OBJECTIVES = {
    "squared_error": "regression",
    "absolute_error": "regression_l1",
    "poisson": "poisson",
}
_STRATUM_COUNT = 10
_MIN_LIMIT_FRACTION = 0.05
"""If this fraction of the targets equal their minimum or maximum, that value is a limit."""
_ABSOLUTE_ERROR_SMOOTHING = 0.01  # Gradient methods need a differentiable loss.
_STORED_KEYS = ("loss", "centre", "scale", "floor", "cap")


@dataclass(eq=False)
class Regression(Task):
    loss: str
    center: float
    scale: float
    lower_limit: float | None
    upper_limit: float | None

    name = "regression"
    score_name = "r2"
    has_discrete_strata = False
    favors_summaries = True
    classes = None
    output_count = 1

    @classmethod
    def fit(
        cls, series: SeriesMetadata, config: ModelConfig, is_explicit: bool, classes: Sequence[Any]
    ) -> Self:
        values = _parse_numeric_labels(series)
        min_count = max(_MIN_LIMIT_FRACTION * len(values), 10)
        lower, upper = (
            float(extreme) if np.sum(values == extreme) >= min_count else None
            for extreme in (values.min(), values.max())
        )
        center, scale = float(values.mean()), float(values.std())
        if config.loss == "poisson":
            if values.min() < 0:
                raise InputError(
                    f"{format_option('loss', 'poisson')} needs targets >= 0; got {values.min():g}."
                )
            center, lower = 0.0, lower or 0.0
        return cls(config.loss, center, scale, lower, upper)

    def encode_labels(self, labels: NDArray[Any]) -> Targets:
        return (labels.astype(np.float64) - self.center) / self.scale

    def decode_estimates(self, estimates: Floats) -> Floats:
        values = estimates[:, 0] * self.scale + self.center
        values = np.clip(values, self.lower_limit, self.upper_limit)
        # The Poisson deviance is infinite at a rate of 0.
        return np.maximum(values, 1e-6 * self.scale) if self.loss == "poisson" else values

    def compute_strata(self, targets: Targets) -> Indices:
        """Return quantile bins."""
        bin_count = min(_STRATUM_COUNT, max(len(targets) // _STRATUM_COUNT, 1))
        return targets.argsort(kind="stable").argsort() * bin_count // len(targets)

    def compute_relevance(
        self, read: ColumnReader, names: Sequence[str], targets: Targets, **options: Any
    ) -> pd.DataFrame:
        from tsclf.selection import compute_numeric_relevance

        # SciPy's exact Kolmogorov-Smirnov test would take longer than the rest of a fit.
        return compute_numeric_relevance(read, names, targets, binary_test="mann", **options)

    @property
    def lightgbm_parameters(self) -> dict[str, Any]:
        return {"objective": _LIGHTGBM_OBJECTIVES[self.loss]}

    def compute_ideal_scores(self, targets: Targets) -> Floats:
        return targets[:, None]

    def compute_loss(self, scores: Floats, targets: Targets) -> tuple[Floats, Floats]:
        """Squared error replaces the Poisson loss, since both estimate the mean."""
        residuals = scores - targets[:, None].astype(scores.dtype)
        if self.loss == "absolute_error":
            magnitudes = np.hypot(residuals, _ABSOLUTE_ERROR_SMOOTHING)
            return magnitudes[:, 0], residuals / magnitudes
        return residuals[:, 0] ** 2, 2 * residuals

    def estimate_dispersion(self, mean_loss: float) -> float:
        return max(mean_loss, 1e-12) * (1 if self.loss == "absolute_error" else 2)

    def compute_priors(self, targets: Targets, weights: Floats, smoothing: float = 0.0) -> Floats:
        return np.array([np.average(targets, weights=weights)])

    def compute_evidence(self, scores: Floats, priors: Floats) -> Floats:
        return scores - priors

    def supports_estimator(self, estimator: Any) -> bool:
        from sklearn.base import is_classifier

        return hasattr(estimator, "predict") and not is_classifier(estimator)

    def predict_estimator_scores(self, estimator: Any, points: Scaled) -> Floats:
        return estimator.predict(points).astype(np.float64).reshape(-1, 1)

    def apply_link(self, scores: Floats) -> Floats:
        return scores

    def invert_link(self, estimates: Floats) -> Floats:
        return estimates

    def score_estimates(self, estimates: Floats, targets: Targets) -> float:
        residuals = self.encode_labels(self.decode_estimates(estimates)) - targets
        return float(1 - np.mean(residuals**2) / (targets.var() or 1))

    def compute_skill(self, estimates: Floats, targets: Targets) -> float:
        """Return the inverse of the mean squared error."""
        return float(1 / (np.mean((estimates[:, 0] - targets) ** 2) + 1e-12))

    def compute_direction(self, estimates: Floats, targets: Indices | None) -> Floats:
        return np.full_like(estimates, self.scale)

    def mask_predictions(self, values: Floats, is_unusable: NDArray[np.bool_]) -> None:
        values[is_unusable] = np.nan

    def fit_decision(
        self, held_out: Predictions, training: SeriesMetadata, schema: Schema
    ) -> ConformalIntervals:
        frame, limits = held_out.series.frame, (self.lower_limit, self.upper_limit)
        units = frame["unit"].to_numpy() if "unit" in frame else None
        return ConformalIntervals.fit(
            held_out.values, frame["label"].to_numpy(np.float64), units, limits
        )

    def load_decision(self, state: Mapping[str, Any], schema: Schema) -> ConformalIntervals:
        return ConformalIntervals.from_state(state["intervals"])

    def to_state(self) -> dict[str, Any]:
        return {"target": dict(zip(_STORED_KEYS, astuple(self), strict=True))}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(*(state["target"][key] for key in _STORED_KEYS))


def _parse_numeric_labels(series: SeriesMetadata) -> Floats:
    labels = get_complete_labels(series)
    try:
        values = labels.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Regression needs numbers as labels: {error}. Name their column with "
            f"{format_option('label')}, or leave out {format_option('task', 'regression')}."
        ) from None
    validate_not_missing(~np.isfinite(values), series)
    if values.min() == values.max():
        raise InputError(
            f"Every target is {values[0]:g} (n_samples={len(values)}), so there is nothing to "
            f"learn. Name the column of targets with {format_option('label')}."
        )
    return values
