"""The protocols of a learner and of the predictor that it fits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats, Indices
from tsclf.execution import Executor
from tsclf.learners.folds import Folds
from tsclf.learners.objective import Objective
from tsclf.learners.problem import TrainingProblem
from tsclf.learners.scaler import Scaled, Scaler


@dataclass(frozen=True, eq=False)
class Predictor(ABC):
    """A fitted learner. A `block` has one row per series and one column per model input."""

    scaler: Scaler
    priors: Floats
    """Those of its weighted training rows."""

    kind: ClassVar[str]
    """Its key in `registry.PREDICTORS`, which the model file stores."""
    clips_inputs: ClassVar[bool] = True

    @abstractmethod
    def predict_scaled(self, points: Scaled) -> Floats:
        """Return the scores of rows that `scaler` has transformed."""

    @abstractmethod
    def compute_contributions(self, block: Floats, direction: Floats) -> Floats:
        """Return what each of `scaler.columns` adds to each row's scores times `direction`."""

    @abstractmethod
    def to_state(self) -> dict[str, Any]:
        """Return the fields other than `scaler` and `priors`, as JSON values, arrays and bytes."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: Mapping[str, Any], context: LoadContext) -> Self: ...

    def predict_scores(self, block: Floats) -> Floats:
        return self.predict_scaled(self.scaler.transform(block, clip=self.clips_inputs))

    def compute_importance(self, block: Floats, direction: Floats) -> Floats:
        return np.abs(self.compute_contributions(block, direction)).mean(axis=0)

    def remap_columns(self, columns: Indices) -> Self:
        """Return the same predictor for blocks that hold only `columns`."""
        return replace(self, scaler=self.scaler.remap_columns(columns))


class LoadContext(NamedTuple):
    scaler: Scaler
    priors: Floats
    objective: Objective
    trusted_types: Sequence[str]


class CrossFit(NamedTuple):
    predictors: Sequence[Predictor]
    """Those of `Folds.final_folds`."""
    evidence: Floats
    """For each test row, from a predictor that was neither fitted nor tuned on it."""
    priors: list[Floats]
    """Those of each fold's weighted training rows."""
    learning_curves: pd.DataFrame | None = None


@dataclass(frozen=True)
class Learner(ABC):
    name: str
    feature_set: str
    """`SELECTED`, or the name of a feature family."""
    prior_weight: float = 1.0
    """Its weight in a vote, and the value from which stacking starts."""

    uses_threads: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False

    @abstractmethod
    def cross_fit(self, folds: Folds, executor: Executor, threads: int) -> CrossFit:
        """`executor` runs the folds in parallel, and each fold may use `threads`."""


@dataclass(frozen=True)
class LearnerContext:
    """What a factory in `registry.MEMBERS` is given to create its learners."""

    problem: TrainingProblem
    members: Sequence[Any]
    family_sizes: Mapping[str, int]
    """The number of candidate features in each family."""
    has_many_summaries: bool
    executor: Executor


def cross_fit_independently(
    fit_fold: Callable[[int], Predictor], folds: Folds, executor: Executor
) -> CrossFit:
    """Implement `Learner.cross_fit` for a learner that tunes nothing on the test rows."""
    task, pairs = folds.problem.task, folds.problem.splits.pairs
    predictors = list(executor.map(fit_fold, range(len(folds.folds))))
    evidence = [
        task.compute_evidence(predictor.predict_scaled(batch), predictor.priors)
        for predictor, (_, test_rows) in zip(predictors, pairs, strict=False)
        for batch in folds.inputs.iter_scaled(predictor.scaler, test_rows, predictor.clips_inputs)
    ]
    priors = [predictor.priors for predictor in predictors]
    return CrossFit(predictors[folds.final_folds], np.concatenate(evidence), priors)
