"""What `SignalClassifier` needs of a decision, and the columns of probabilities."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Schema
from tsclf.tasks.base import Decision

if TYPE_CHECKING:
    from tsclf.report.build import Report
    from tsclf.report.inputs import ReportInputs
    from tsclf.tasks.categorical.thresholds.goals import Goal


@dataclass(frozen=True, eq=False)
class CategoricalDecision(Decision):
    """Applies a `rule`, which `tune_thresholds` can replace, to the probabilities of `classes`."""

    classes: NDArray[Any]
    schema: Schema
    rule: Any

    @abstractmethod
    def predict_labels(self, proba: Floats, keys: pd.DataFrame | None) -> NDArray[Any]:
        """Return what `SignalClassifier.predict` does."""

    @abstractmethod
    def match_labels(self, predicted: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.bool_]:
        """Mark the series whose result of `predict_labels` equals their `Signals.labels`."""

    @abstractmethod
    def create_manual_rule(self, goal: Goal) -> Any:
        """Return the rule for a `goal` that needs no predictions."""

    @abstractmethod
    def tune_rule(self, inputs: ReportInputs, goal: Goal) -> tuple[Any, Report]:
        """Return the rule that meets `goal` on the held-out `inputs.predictions`."""


def build_probability_columns(proba: NDArray[Any], names: Sequence[str]) -> dict[str, NDArray[Any]]:
    return {f"proba_{name}": column for name, column in zip(names, proba.T, strict=True)}


def read_probabilities(table: pd.DataFrame, names: Sequence[str]) -> Floats:
    """Invert `build_probability_columns`."""
    return table[[f"proba_{name}" for name in names]].to_numpy(float)
