"""The results of prediction and of training, from which thresholds and reports are computed."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices, SeriesMetadata


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's outputs for `series`. Only the package of `task` interprets them."""

    series: SeriesMetadata
    classes: NDArray[Any] | Any
    """Names the columns of `values`, or is None if the task has one output per series."""
    values: Floats
    """One entry or row per series, such as a predicted number or class probabilities."""
    task: str = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class FitRecord:
    """How a model was trained, and what it predicted for the held-out series."""

    split: str
    """Describes the validation, as in "5-fold cross-validation by group"."""
    series_count: int
    """The number of training series."""
    class_counts: Indices
    """The number of training series per class, or only their total if the task has no classes."""
    held_out_rows: Indices
    held_out: Predictions
    """For `held_out_rows`. The series have their independent `unit`, if some are dependent."""
    held_out_duplicates: int
    """The number of held-out series that have a duplicate on the training side of their split."""
    training_score: float
    """The task's score, such as accuracy or R², on a sample of the training series."""
    curves: pd.DataFrame
    """Columns `round`, `part` ("training" or "validation") and `loss`."""
    importance: pd.DataFrame
    """Columns `feature` and `importance`, which sums to 1, in descending order."""
    relevance: pd.DataFrame
    """The relevance table of the training series."""
    notes: tuple[str, ...]
    """Caveats to display with the scores."""
    learners: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Columns `learner`, `weight`, which sums to 1, and the held-out `score`."""

    @property
    def held_out_predictions(self) -> Floats:
        return self.held_out.values
