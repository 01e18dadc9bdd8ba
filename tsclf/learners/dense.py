"""The predictor of networks and ridge models: dense layers with ReLU between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsclf.core.signals import Floats
from tsclf.learners.base import LoadContext, Predictor
from tsclf.learners.scaler import CLIP_LIMIT, Scaled

_INPUT_LEVELS = 16
"""Per unit of scale, for the inputs of a quantized layer. Training adds far more noise."""


@dataclass(frozen=True, eq=False)
class DensePredictor(Predictor):
    weights: list[Floats]
    biases: list[Floats]

    kind = "dense"

    def predict_scaled(self, points: Scaled) -> Floats:
        return self.compute_activations(points)[-1]

    def compute_activations(self, points: Scaled) -> list[Any]:
        """Return the input of each layer, followed by the scores.

        Rounding in float32 would make a series' scores depend on the size of its batch. A layer
        is therefore either float64, or quantized so that float32 is exact.
        """
        is_quantized = self.weights[0].dtype == np.float32
        activations = [_quantize_inputs(points) if is_quantized else points.astype(np.float64)]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            activations.append(activations[-1] @ weights + biases)
            if len(activations) <= len(self.weights):
                np.maximum(activations[-1], 0, out=activations[-1])
        return activations

    def compute_contributions(self, block: Floats, direction: Floats) -> Floats:
        """Return input times gradient, which is exact for a linear model."""
        inputs, *hidden, _ = self.compute_activations(self.scaler.transform(block, clip=True))
        gradient = direction @ self.weights[-1].T
        for activation, weights in zip(hidden[::-1], self.weights[-2::-1], strict=True):
            gradient = (gradient * (activation > 0)) @ weights.T
        return inputs * gradient

    def to_state(self) -> dict[str, Any]:
        return {"weights": self.weights, "biases": self.biases}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], context: LoadContext) -> Self:
        return cls(context.scaler, context.priors, state["weights"], state["biases"])


def _quantize_inputs(points: Scaled) -> Scaled:
    levels = points * _INPUT_LEVELS
    np.rint(levels, out=levels)
    levels /= _INPUT_LEVELS
    return levels


def quantize_weights(weights: Floats) -> Any:
    """Return a first layer whose sums are exact in float32, in any order, and twice as fast."""
    max_sums = np.abs(weights).sum(axis=0) * CLIP_LIMIT * _INPUT_LEVELS
    step = 2.0 ** np.ceil(np.log2(np.maximum(max_sums, 1e-20) / 2**23))
    return (np.rint(weights / step) * step).astype(np.float32)
