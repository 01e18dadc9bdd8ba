"""Conformal prediction intervals, from the residuals of held-out series."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Floats, Indices
from tsclf.tasks.base import Decision

_MAX_STORED_QUANTILES = 2_000
_MIN_BIN_ROWS, _MIN_BIN_EFFECTIVE_ROWS = 200, 20
_MAX_BINS = 8
_MIN_RELATIVE_SCALE = 0.2  # of the mean absolute residual
_DEGREES_OF_FREEDOM_PER_UNIT = 2
"""Satterthwaite's approximation, if about 70% of the residual variance lies between units."""

Limits = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False)
class ConformalIntervals(Decision):
    """An interval is wider where held-out predictions of that size had larger residuals."""

    bin_centers: Floats
    bin_scales: Floats
    """The mean absolute residual of the predictions in each bin."""
    quantiles: Floats
    """Evenly spaced quantiles of the absolute residuals, each divided by its scale."""
    effective_sample_size: float
    limits: Limits
    unit_count: int | None
    """The number of held-out units, if their series are dependent."""

    task_name = "regression"
    option_names = ("interval",)

    @classmethod
    def fit(cls, predicted: Floats, actual: Floats, units: Indices | None, limits: Limits) -> Self:
        """Series of one unit have correlated residuals, which lowers the effective sample size."""
        errors = np.abs(actual - predicted)
        effective_size = _compute_effective_sample_size(errors, units)
        bin_count = min(len(errors) / _MIN_BIN_ROWS, effective_size / _MIN_BIN_EFFECTIVE_ROWS)
        bins = np.array_split(
            predicted.argsort(kind="stable"), int(np.clip(bin_count, 1, _MAX_BINS))
        )
        centers, scales = (np.array([v[rows].mean() for rows in bins]) for v in (predicted, errors))
        scales = np.maximum(scales, _MIN_RELATIVE_SCALE * errors.mean() or 1.0)
        ratios = errors / np.interp(predicted, centers, scales)
        count = min(len(ratios), _MAX_STORED_QUANTILES)
        quantiles = np.sort(ratios)[-(-np.arange(1, count + 1) * len(ratios) // count) - 1]
        unit_count = None if units is None else len(np.unique(units))
        effective_size = _compute_effective_sample_size(ratios, units)
        return cls(centers, scales, quantiles, effective_size, limits, unit_count)

    def compute_bounds(self, predicted: Floats, level: float) -> tuple[Floats, Floats]:
        """Return bounds that contain the true target of the fraction `level` of new series."""
        if not 0 < level < 1:
            option = format_option("interval", level)
            raise InputError(f"{option} must be between 0 and 1, such as 0.9.")
        scales = np.interp(predicted, self.bin_centers, self.bin_scales)
        radius = self._compute_quantile(level) * self._compute_inflation(level) * scales
        return np.clip(predicted - radius, *self.limits), np.clip(predicted + radius, *self.limits)

    def validate_options(self, **options: Any) -> dict[str, Any]:
        options = super().validate_options(**options)
        self.build_columns(np.empty(0), None, options)
        return options

    def build_columns(
        self, values: Floats, keys: pd.DataFrame | None, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        if "interval" not in options:
            return {"prediction": values}
        lower, upper = self.compute_bounds(values, options["interval"])
        return {"prediction": values, "lower": lower, "upper": upper}

    def to_state(self) -> dict[str, Any]:
        arrays = {"centres": self.bin_centers, "spreads": self.bin_scales, "ratios": self.quantiles}
        sizes = {"worth": self.effective_sample_size, "unit_count": self.unit_count}
        return {"intervals": arrays | sizes | {"limits": list(self.limits)}}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        lower, upper = state["limits"]
        arrays = state["centres"], state["spreads"], state["ratios"]
        return cls(*arrays, state["worth"], (lower, upper), state.get("unit_count"))

    def _compute_quantile(self, level: float) -> float:
        max_level = self.effective_sample_size / (self.effective_sample_size + 1)
        if level <= max_level:
            rank = int(np.ceil(level / max_level * len(self.quantiles) - 1e-9))
            return self.quantiles[max(rank, 1) - 1]
        # Beyond the largest residual, extrapolate with a normal tail.
        z, max_z = (NormalDist().inv_cdf((1 + each) / 2) for each in (level, max_level))
        return self.quantiles[-1] * z / max_z

    def _compute_inflation(self, level: float) -> float:
        """Return Student's quantile over the normal one, since few units can agree by chance."""
        if self.unit_count is None:
            return 1.0
        from scipy.special import stdtrit

        degrees_of_freedom = _DEGREES_OF_FREEDOM_PER_UNIT * max(self.unit_count - 1, 1)
        quantile = (1 + level) / 2
        return float(stdtrit(degrees_of_freedom, quantile) / NormalDist().inv_cdf(quantile))


def _compute_effective_sample_size(errors: Floats, units: Indices | None) -> float:
    """Return the series count divided by the design effect of `units` on the ranks of `errors`."""
    if units is None:
        return float(len(errors))
    ranks = pd.Series(errors).rank().to_numpy() - (len(errors) + 1) / 2
    sums, unit_count = np.bincount(units, ranks), len(np.unique(units))
    design_effect = (sums @ sums) / max(ranks @ ranks, 1) * unit_count / max(unit_count - 1, 1)
    return float(max(len(errors) / max(design_effect, 1), unit_count))
