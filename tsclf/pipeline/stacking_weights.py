"""The combination of the learners' evidence, of shape (learner, series, output), to estimates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.learners.objective import Targets
from tsclf.tasks.base import Task

# The L2 penalties on the distance from the initial values, in units of log loss.
_PROPORTION_PENALTY = 4.0
_SUM_PENALTY = 0.2
_OFFSET_PENALTY = 1.0
_TOLERANCE = 1e-6
_MIN_WEIGHT_FRACTION = 0.03


@dataclass(frozen=True, eq=False)
class StackingWeights:
    """A weighted mean of voters, each of which adds offsets to a weighted sum of evidence.

    A stack is one voter over all learners. A vote has one voter per learner.
    """

    votes: Floats
    weights: Floats
    """Shape (voter, learner)."""
    offsets: Floats
    """Shape (voter, output)."""

    @classmethod
    def from_priors(cls, ensemble: str, weights: Floats, offsets: Floats) -> Self:
        """Return normalized `weights` without fitting them."""
        weights = weights / weights.sum()
        if ensemble == "stack":
            return cls(np.ones(1), weights[None], offsets[None])
        return cls(weights, np.eye(len(weights)), np.tile(offsets, (len(weights), 1)))

    @property
    def learner_weights(self) -> Floats:
        return self.votes @ self.weights

    def fit(
        self,
        task: Task,
        evidence: Floats,
        targets: Targets,
        row_weights: Floats,
        fit_offsets: bool = True,
    ) -> Self:
        """Return the weights and offsets that minimize each voter's penalized loss."""
        if not len(targets):
            return self
        weights, offsets = np.zeros_like(self.weights), self.offsets.copy()
        for voter, initial in enumerate(self.weights):
            fit = partial(_fit_voter, task, targets, row_weights, fit_offsets, self.offsets[voter])
            is_used = initial > 0
            fitted, offsets[voter] = fit(evidence[is_used], initial[is_used])
            # Dropping a learner with a negligible weight saves its features in prediction.
            is_negligible = fitted < _MIN_WEIGHT_FRACTION * fitted.sum()
            if fitted[is_negligible].any():
                is_used[is_used] = ~is_negligible
                fitted, offsets[voter] = fit(evidence[is_used], initial[is_used])
            weights[voter, is_used] = fitted
        return type(self)(self.votes, weights, offsets)

    def interpolate(self, other: Self, fraction: float) -> Self:
        weights = (1 - fraction) * self.weights + fraction * other.weights
        offsets = (1 - fraction) * self.offsets + fraction * other.offsets
        return type(self)(self.votes, weights, offsets)

    def combine_evidence(self, task: Task, evidence: Floats) -> Floats:
        scores = np.einsum("vm,msc->vsc", self.weights, evidence) + self.offsets[:, None]
        return np.einsum("v,vsc->sc", self.votes, task.apply_link(scores))

    def select_learners(self, indices: Indices) -> Self:
        return type(self)(self.votes, self.weights[:, indices], self.offsets)

    def to_state(self) -> dict[str, Any]:
        return {"votes": self.votes, "weights": self.weights, "offsets": self.offsets}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(state["votes"], state["weights"], state["offsets"])


def _fit_voter(
    task: Task,
    targets: Targets,
    row_weights: Floats,
    fit_offsets: bool,
    offsets: Floats,
    evidence: Floats,
    weights: Floats,
) -> list[Floats]:
    from scipy.optimize import minimize

    count, flat_evidence = len(weights), evidence.reshape(len(weights), -1)
    initial = np.concatenate([weights, offsets])
    # The sum of the weights is only a temperature, so it is penalized less than their proportions.
    projection = np.eye(count) - (weights / weights.sum())[:, None]
    penalty = _OFFSET_PENALTY * np.eye(len(initial))
    penalty[:count, :count] = _PROPORTION_PENALTY * projection.T @ projection + _SUM_PENALTY

    def compute_losses(point: Floats) -> tuple[Floats, Floats]:
        scores = (point[:count] @ flat_evidence).reshape(len(targets), -1) + point[count:]
        return task.compute_loss(scores, targets)

    row_weights = row_weights / task.estimate_dispersion(compute_losses(initial)[0].mean())

    def compute_objective(point: Floats) -> tuple[float, Floats]:
        losses, gradients = compute_losses(point)
        gradients *= row_weights[:, None]
        gradient = np.concatenate([flat_evidence @ gradients.ravel(), gradients.sum(axis=0)])
        penalized = penalty @ (point - initial)
        return float(row_weights @ losses + (point - initial) @ penalized), gradient + 2 * penalized

    bounds = [(0, None)] * count + [(None, None) if fit_offsets else (x, x) for x in offsets]
    result = minimize(
        compute_objective, initial, jac=True, method="L-BFGS-B", bounds=bounds, tol=_TOLERANCE
    )
    return np.split(result.x, [count])
