"""What explanations require of a model and of its task."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices, Schema
from tsclf.features import Plan


class FittedModel(Protocol):
    """The part of `pipeline.model.Model` that explanations and reports read."""

    @property
    def schema(self) -> Schema: ...

    @property
    def plan(self) -> Plan: ...

    @property
    def input_names(self) -> list[str]: ...

    @property
    def task(self) -> Any: ...

    @property
    def decision(self) -> Any: ...

    @property
    def side_encoder(self) -> Any: ...

    @property
    def class_medians(self) -> Any: ...

    def predict_features(self, features: Floats, side: pd.DataFrame | None = None) -> Floats:
        """Return the model's outputs, with one entry or row per series."""

    def compute_contributions(
        self, features: Floats, side: pd.DataFrame | None = None, targets: Indices | None = None
    ) -> Floats: ...


class Contrast(NamedTuple):
    """For each series, the indices of two reference classes."""

    target: Indices
    """The reference class that the prediction favours."""
    alternative: Indices
    """The reference class that the prediction is contrasted with."""


class Attribution(NamedTuple):
    """The contribution of each model input to each prediction, as arrays (series, input)."""

    contributions: Floats
    sort_keys: Floats
    """Inputs are listed in descending order of this key."""
    reference_classes: Mapping[str, Indices | int]
    """Maps the prefix of an output column to the reference class whose median it holds."""
    extra_columns: Mapping[str, NDArray[Any]]


class TaskExplainer(Protocol):
    """The task-specific part of explanations.

    A *reference class* is a subset of the training series that predictions are compared with, such
    as a class or a quartile of a numeric target. `targets` overrides the predicted ones.
    """

    def find_reference_rows(self, model: FittedModel, labels: NDArray[Any]) -> list[Indices]:
        """Return the ascending row indices of each reference class among the training `labels`."""

    def compute_label_median(self, labels: NDArray[Any]) -> float | None:
        """Return the median of the training `labels`, if the task orders them."""

    def select_contrast(
        self, model: FittedModel, outputs: Floats, targets: Indices | None
    ) -> Contrast: ...

    def score_targets(self, outputs: Floats, targets: Indices) -> Floats:
        """Return how strongly `outputs` favour `targets`. Saliency is the drop in this score."""

    def compute_attribution(
        self, model: FittedModel, values: Floats, side: pd.DataFrame | None, targets: Indices | None
    ) -> Attribution: ...


def get_explainer(model: FittedModel) -> TaskExplainer:
    return model.task.reporter.explainer
