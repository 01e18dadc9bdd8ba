"""What a learner needs to know about the target. Each task implements it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices
from tsclf.learners.scaler import Scaled

Targets = NDArray[Any]
"""Encoded labels, such as class indices or standardized numbers."""


class Objective(ABC):
    """A learner gives *scores*: one row per series and `output_count` columns.

    *Evidence* is the scores minus the *priors* of the learner's training rows. It can be summed
    over learners that saw differently weighted rows.
    """

    output_count: int
    hard_row_focus: ClassVar[float] = 0.0
    """The extra weight of a network's hard rows, from 0 to 1. It biases a mean towards outliers."""
    favors_summaries: ClassVar[bool] = False
    """Whether even a few summary features deserve learners of their own."""
    has_independent_outputs: ClassVar[bool] = False
    """Whether each output is a target of its own, so that the trees' cost needs a limit."""

    @property
    @abstractmethod
    def lightgbm_parameters(self) -> dict[str, Any]:
        """The parameters that select LightGBM's loss. "custom" selects `compute_derivatives`."""

    @abstractmethod
    def compute_strata(self, targets: Targets) -> Indices:
        """Return the codes by which folds and samples are stratified."""

    @abstractmethod
    def compute_ideal_scores(self, targets: Targets) -> Floats:
        """Return the regression targets of a least-squares learner."""

    @abstractmethod
    def compute_loss(self, scores: Floats, targets: Targets) -> tuple[Floats, Floats]:
        """Return each row's loss, and its gradient with respect to `scores`."""

    def compute_derivatives(self, scores: Floats, targets: Targets) -> tuple[Floats, Floats]:
        """Return the gradient and the diagonal of the Hessian, for a loss that LightGBM lacks."""
        raise NotImplementedError

    def compute_initial_scores(self, priors: Floats) -> Floats:
        """Return the scores from which a network, or boosting with a custom loss, starts."""
        return np.zeros(self.output_count)

    def compute_errors(self, scores: Floats, targets: Targets) -> Floats:
        """Return each row's error for early stopping."""
        return self.compute_loss(scores, targets)[0]

    @abstractmethod
    def compute_priors(self, targets: Targets, weights: Floats, smoothing: float = 0.0) -> Floats:
        """Return the best constant estimate."""

    @abstractmethod
    def compute_evidence(self, scores: Floats, priors: Floats) -> Floats: ...

    @abstractmethod
    def supports_estimator(self, estimator: Any) -> bool:
        """Return whether this scikit-learn estimator can learn the target."""

    @abstractmethod
    def predict_estimator_scores(self, estimator: Any, points: Scaled) -> Floats:
        """Return the scores of a scikit-learn estimator that was fitted to encoded targets."""
