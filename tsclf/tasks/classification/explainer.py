"""Explanations of a classifier: the predicted class against the most probable other class."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices
from tsclf.explain.protocols import Attribution, Contrast, FittedModel


class ClassificationExplainer:
    """Implements `TaskExplainer`. The reference classes are the model's classes."""

    def find_reference_rows(self, model: FittedModel, labels: NDArray[Any]) -> list[Indices]:
        classes = model.task.classes
        codes = pd.Index(classes).get_indexer(labels)
        return [np.flatnonzero(codes == code) for code in range(len(classes))]

    def compute_label_median(self, labels: NDArray[Any]) -> None:
        return None

    def select_contrast(
        self, model: FittedModel, outputs: Floats, targets: Indices | None
    ) -> Contrast:
        if targets is None:
            targets = model.decision.rule.predict_classes(outputs)
        return Contrast(targets, (outputs - 2 * np.eye(outputs.shape[1])[targets]).argmax(axis=1))

    def score_targets(self, outputs: Floats, targets: Indices) -> Floats:
        """Return the log odds of `targets`."""
        is_target = np.eye(outputs.shape[1], dtype=bool)[targets]
        tiny = np.finfo(np.float64).tiny
        others = outputs.sum(axis=1, where=~is_target)
        return np.log(outputs[is_target] + tiny) - np.log(others + tiny)

    def compute_attribution(
        self, model: FittedModel, values: Floats, side: pd.DataFrame | None, targets: Indices | None
    ) -> Attribution:
        targets, runners_up = self.select_contrast(
            model, model.predict_features(values, side), targets
        )
        contributions = model.compute_contributions(values, side, targets)
        return Attribution(
            contributions,
            sort_keys=contributions,
            reference_classes={"typical": targets, "rival_typical": runners_up},
            extra_columns={"rival": model.task.classes[runners_up]},
        )
