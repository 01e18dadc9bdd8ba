"""Explanations of a multilabel model: the presence of one label against its absence."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices
from tsclf.explain.protocols import Attribution, Contrast, FittedModel
from tsclf.metrics.labels import format_labels


class MultilabelExplainer:
    """Implements `TaskExplainer`.

    The reference classes are the series with each label, followed by the series without each.
    """

    def find_reference_rows(self, model: FittedModel, labels: NDArray[Any]) -> list[Indices]:
        indicators = model.task.encode_labels(labels)
        return [np.flatnonzero(column) for column in np.hstack([indicators, ~indicators]).T]

    def compute_label_median(self, labels: NDArray[Any]) -> None:
        return None

    def select_contrast(
        self, model: FittedModel, outputs: Floats, targets: Indices | None
    ) -> Contrast:
        count, invert_link = outputs.shape[1], model.task.invert_link
        if targets is None:
            margins = invert_link(outputs) - invert_link(model.decision.rule.get_thresholds(count))
            targets = margins.argmax(axis=1) + count * (margins.max(axis=1) < 0)
        return Contrast(targets, (targets + count) % (2 * count))

    def score_targets(self, outputs: Floats, targets: Indices) -> Floats:
        """Return the log odds of `targets`."""
        is_absence, labels = np.divmod(targets, outputs.shape[1])
        proba, tiny = outputs[np.arange(len(outputs)), labels], np.finfo(np.float64).eps
        return (1 - 2 * is_absence) * (np.log(proba + tiny) - np.log(1 - proba + tiny))

    def compute_attribution(
        self, model: FittedModel, values: Floats, side: pd.DataFrame | None, targets: Indices | None
    ) -> Attribution:
        outputs = model.predict_features(values, side)
        targets, opposites = self.select_contrast(model, outputs, targets)
        contributions = model.compute_contributions(values, side, targets)
        labels = format_labels(model.task.classes)
        names = np.array([*labels, *(f"not {label}" for label in labels)], dtype=object)
        return Attribution(
            contributions,
            sort_keys=contributions,
            reference_classes={"typical": targets, "rival_typical": opposites},
            extra_columns={"explained": names[targets]},
        )
