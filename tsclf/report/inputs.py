"""The inputs of a model report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tsclf.core.files import Location
from tsclf.core.records import FitRecord, Predictions
from tsclf.core.signals import Indices, Signals
from tsclf.explain import FittedModel
from tsclf.validation.fingerprint import TrainingOverlap

if TYPE_CHECKING:
    from tsclf.io import Source

SignalLoader = Callable[[Indices], Signals]


@dataclass(frozen=True, eq=False, kw_only=True)
class EvaluationContext:
    """Describes data from `evaluate` or `test=`, as opposed to series that training held out."""

    overlap: TrainingOverlap | None
    """None if the model has no fingerprint of its training data."""
    interval_level: float | None = None
    min_duration: int | str | None = None
    predict_all_series: Callable[[], Predictions] | None = None
    """Predicts the unlabelled series of the data too."""

    @property
    def has_overlap(self) -> bool:
        return self.overlap is not None and self.overlap.series_count + self.overlap.group_count > 0


@dataclass(frozen=True, eq=False, kw_only=True)
class ReportInputs:
    predictions: Predictions
    data_name: str
    split: str
    """Describes how the predicted series relate to the training data."""
    model: FittedModel | None = None
    fit_record: FitRecord | None = None
    lightgbm_parameters: Mapping[str, Any] = field(default_factory=dict)
    """Those that the user set for the training of `fit_record`."""
    n_jobs: int | None = -1
    source: "Source | None" = None
    load_signals: SignalLoader | None = None
    """Loads the samples of the given rows of `predictions`."""
    evaluation: EvaluationContext | None = None
    run_path: Location | None = None
    """The run directory or model file that commands on the page refer to."""
    notes: Sequence[str] = ()

    @property
    def has_overlap(self) -> bool:
        return self.evaluation is not None and self.evaluation.has_overlap
