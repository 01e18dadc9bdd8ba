"""The interface through which training and prediction reach a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.model import ModelConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, Indices, Schema, SeriesMetadata
from tsclf.learners.folds import TrainingSet
from tsclf.learners.objective import Objective, Targets
from tsclf.tasks.reporting import TaskReporter, load_reporter

if TYPE_CHECKING:
    from tsclf.selection.table import ColumnReader


class Task(Objective):
    """Stacking sums the learners' evidence to scores, `apply_link` converts those to *estimates*,
    and `decode_estimates` converts those to the values that users see.
    """

    name: ClassVar[str]
    score_name: ClassVar[str]
    """What `score_estimates` returns."""
    has_discrete_strata: ClassVar[bool]
    """Whether each stratum must occur in every training fold, as a class must."""
    has_ranking_score: ClassVar[bool] = False
    """Whether `score_estimates` compares series of different folds, as ROC AUC does."""
    classes: Any
    """The names of the output columns, or None if there is one value per series."""

    @property
    def reporter(self) -> TaskReporter:
        return load_reporter(self.name)

    @classmethod
    @abstractmethod
    def fit(
        cls, series: SeriesMetadata, config: ModelConfig, is_explicit: bool, classes: Sequence[Any]
    ) -> Self:
        """Validate the labels and fit their encoding. `is_explicit` if the user named the task.

        `classes` are the columns of the indicator matrix that the labels came from, if any.
        """

    @abstractmethod
    def encode_labels(self, labels: NDArray[Any]) -> Targets: ...

    def get_label_indicators(self, targets: Targets) -> NDArray[np.bool_] | None:
        """Return the labels by which to stratify folds, if a series can have several."""
        return None

    def decode_estimates(self, estimates: Floats) -> Floats:
        return estimates

    @abstractmethod
    def apply_link(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def invert_link(self, estimates: Floats) -> Floats: ...

    @abstractmethod
    def compute_relevance(
        self, read: ColumnReader, names: Sequence[str], targets: Targets, **options: Any
    ) -> pd.DataFrame:
        """Return the relevance table, with one row per name."""

    def compute_default_weights(self, targets: Targets) -> Floats:
        """Return each series' weight, with a mean of 1, if the user gave none."""
        return np.ones(len(targets))

    def rebalance(self, data: TrainingSet, config: ModelConfig) -> TrainingSet:
        return data

    def estimate_dispersion(self, mean_loss: float) -> float:
        """Return the divisor that converts losses of this size to negative log likelihoods."""
        return 1.0

    @abstractmethod
    def score_estimates(self, estimates: Floats, targets: Targets) -> float:
        """Return the headline score, such as accuracy or R²."""

    @abstractmethod
    def compute_skill(self, estimates: Floats, targets: Targets) -> float:
        """Return a positive factor on a learner's prior weight, from its own held-out score."""

    @abstractmethod
    def compute_direction(self, estimates: Floats, targets: Indices | None) -> Floats:
        """Return the weights on each row's scores that give the quantity to explain."""

    def count_targets(self, targets: Targets) -> list[int]:
        return [len(targets)]

    def find_warnings(self, targets: Targets, training_targets: Targets) -> list[str]:
        """`training_targets` are the `targets` that some fold was trained on."""
        return []

    @abstractmethod
    def mask_predictions(self, values: Floats, is_unusable: NDArray[np.bool_]) -> None:
        """Overwrite the `values` of unusable series with ones that make no claim."""

    @abstractmethod
    def fit_decision(
        self, held_out: Predictions, training: SeriesMetadata, schema: Schema
    ) -> Decision: ...

    @abstractmethod
    def load_decision(self, state: Mapping[str, Any], schema: Schema) -> Decision: ...

    @abstractmethod
    def to_state(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self: ...


class Decision(ABC):
    """Converts predicted values to the columns of a table of predictions."""

    task_name: ClassVar[str]
    option_names: ClassVar[tuple[str, ...]]
    """The options of `predict_frame` that apply to this task."""

    def validate_options(self, **options: Any) -> dict[str, Any]:
        """Return the options that are set."""
        options = {
            k: value for k, value in options.items() if value is not None and value is not False
        }
        for name, value in options.items():
            if name not in self.option_names:
                raise self._create_option_error(format_option(name, value))
        return options

    @abstractmethod
    def build_columns(
        self, values: Floats, keys: pd.DataFrame | None, options: Mapping[str, Any]
    ) -> dict[str, Any]: ...

    @abstractmethod
    def to_state(self) -> dict[str, Any]: ...

    def get_episode_converter(
        self, schema: Schema, min_duration: Any = None
    ) -> Callable[[Iterable[pd.DataFrame]], Iterator[pd.DataFrame]]:
        """Return a function from frames of windows, which were read with `schema`, to episodes."""
        raise self._create_option_error(
            f"{format_option('episodes', True)} or {format_option('min_duration')}"
        )

    def get_submission_formatter(self) -> Callable[[pd.DataFrame], pd.DataFrame]:
        raise self._create_option_error(format_option("submission", True))

    def _create_option_error(self, option: str) -> InputError:
        return InputError(f"{option} does not apply to {self.task_name}. Leave it out.")


def get_complete_labels(series: SeriesMetadata) -> NDArray[Any]:
    if (labels := series.labels) is None:
        # scikit-learn's checks expect the first clause.
        raise InputError(
            "The model requires y to be passed, but the target y is None and the series have no "
            "labels."
        )
    validate_not_missing(
        ~np.isfinite(labels) if labels.dtype.kind == "f" else pd.isna(labels), series
    )
    return labels


def validate_not_missing(is_missing: NDArray[np.bool_], series: SeriesMetadata) -> None:
    if is_missing.any():
        raise InputError(
            f"The labels of the series {format_values(series.ids[is_missing], 3)} are NaN or "
            "infinite. "
            "Label them or leave them out."
        )
