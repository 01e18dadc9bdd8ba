"""Explanations of a regressor: the prediction against the median of the training targets."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices
from tsclf.explain.protocols import Attribution, Contrast, FittedModel

_LOW, _HIGH = 0, 1


class RegressionExplainer:
    """Implements `TaskExplainer`. The reference classes are the lowest and highest quartile."""

    def find_reference_rows(self, model: FittedModel, labels: NDArray[Any]) -> list[Indices]:
        values = labels.astype(np.float64)
        low, high = np.quantile(values, [0.25, 0.75])
        return [np.flatnonzero(values <= low), np.flatnonzero(values >= high)]

    def compute_label_median(self, labels: NDArray[Any]) -> float:
        return float(np.median(labels.astype(np.float64)))

    def select_contrast(
        self, model: FittedModel, outputs: Floats, targets: Indices | None
    ) -> Contrast:
        is_high = outputs >= (
            model.class_medians.label_median or 0.0 if model.class_medians else -np.inf
        )
        return Contrast(np.where(is_high, _HIGH, _LOW), np.where(is_high, _LOW, _HIGH))

    def score_targets(self, outputs: Floats, targets: Indices) -> Floats:
        """Return the predictions, signed so that they increase away from the median."""
        return np.where(targets == _HIGH, outputs, -outputs)

    def compute_attribution(
        self, model: FittedModel, values: Floats, side: pd.DataFrame | None, targets: Indices | None
    ) -> Attribution:
        contributions = model.compute_contributions(values, side, None)
        # Sort along the sign of the total, because the largest absolute terms may cancel.
        signs = np.where(contributions.sum(axis=1, keepdims=True) < 0, -1, 1)
        return Attribution(
            contributions,
            sort_keys=signs * contributions,
            reference_classes={"low_typical": _LOW, "high_typical": _HIGH},
            extra_columns={},
        )
