"""A multilayer perceptron, trained by AdamW with input noise and importance sampling.

scikit-learn's MLPClassifier has neither input noise nor a learning rate schedule for Adam.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from tsclf.core.config.model import NetworkConfig
from tsclf.core.jit import kernel
from tsclf.core.signals import Floats, Indices
from tsclf.execution import Executor
from tsclf.features.defaults import CONVOLUTIONS
from tsclf.learners.base import CrossFit, Learner, LearnerContext, cross_fit_independently
from tsclf.learners.dense import DensePredictor, quantize_weights
from tsclf.learners.folds import SELECTED, Folds
from tsclf.learners.objective import Objective, Targets
from tsclf.learners.scaler import Scaled

_MAX_CELLS = 150_000_000
# Quantizing the first layer is faster, and loses nothing, within these limits.
_MIN_QUANTIZED_WIDTH, _MAX_QUANTIZED_WIDTH, _MIN_QUANTIZED_NOISE = 256, 4_096, 0.1
_BATCH_SIZE = 256
_MIN_STEPS = 250
_LEARNING_RATE, _WARMUP_FRACTION, _WEIGHT_DECAY = 3e-3, 0.05, 0.05
_ADAM_BETA1, _ADAM_BETA2 = np.float32(0.9), np.float32(0.99)
_NOISE_ROWS = 4_096
_MIN_GRADIENT = 0.01  # Rows with a smaller gradient are most of the work, and 2% of the sum.
_STEPS_PER_DRAW = 32
_UNIFORM_MIXTURE = 0.3  # of the mean gradient, added to each row's so that all are drawn
_GRADIENT_DECAY = 0.7  # of a row's previous gradient, since a single batch is noisy


def create_learners(context: LearnerContext) -> list[Learner]:
    settings = NetworkConfig(**context.problem.config.network)
    return [NetworkLearner("network", SELECTED, settings=settings)]


def create_family_learners(context: LearnerContext) -> list[Learner]:
    settings = NetworkConfig(**context.problem.config.network)
    return [NetworkLearner("convolution_network", CONVOLUTIONS, settings=settings)]


@dataclass(frozen=True)
class NetworkLearner(Learner):
    settings: NetworkConfig = field(default_factory=NetworkConfig)

    def cross_fit(self, folds: Folds, executor: Executor, threads: int) -> CrossFit:
        return cross_fit_independently(partial(self._fit_fold, folds), folds, executor)

    def _fit_fold(self, folds: Folds, index: int) -> DensePredictor:
        data = folds.build_training_set(index, self.feature_set)
        objective, settings, width = data.objective, self.settings, len(data.scaler.columns)
        rng = np.random.default_rng(folds.problem.config.random_state + index)
        points, targets, weights = data.load(_MAX_CELLS // width, rng)
        draw_count = min(30 * len(data.targets), max(600_000, 2 * len(data.targets)))
        if len(folds.folds) > 1 and index < len(folds.problem.splits.pairs):
            draw_count //= 3
        draw_count = math.ceil(settings.effort * draw_count)
        sampler = ImportanceSampler(weights, objective.hard_row_focus, rng)
        sizes, noise = [width, *settings.hidden, objective.output_count], settings.noise
        layers, biases = train_network(
            objective, points, targets, sampler, draw_count, sizes, noise
        )
        if _MIN_QUANTIZED_WIDTH <= width <= _MAX_QUANTIZED_WIDTH and noise >= _MIN_QUANTIZED_NOISE:
            layers[0] = quantize_weights(layers[0])
        return DensePredictor(data.scaler, data.priors, layers, biases)


class ImportanceSampler:
    """Draws rows in proportion to their weight times the magnitude of their last gradient.

    With `focus=0`, importance weights keep the loss unbiased. With `focus=1` there are none.
    """

    def __init__(self, weights: Floats, focus: float, rng: np.random.Generator) -> None:
        self.fractions, self.focus, self.rng = weights / weights.sum(), focus, rng
        self.gradients = np.full(len(weights), np.nan)

    def iter_batches(self, step_count: int, batch_size: int) -> Iterator[tuple[Indices, Scaled]]:
        """Yield the rows of each step, and their weights, which sum to about 1."""
        # Each draw reads every row, so large data gets fewer draws.
        stride = max(_STEPS_PER_DRAW, len(self.fractions) // (8 * batch_size))
        for step in range(0, step_count, stride):
            priorities = np.nan_to_num(self.gradients, nan=1.0)
            priorities += _UNIFORM_MIXTURE * (self.fractions @ priorities) + 1e-12
            cumulative = np.cumsum(self.fractions * priorities)
            count = min(stride, step_count - step) * batch_size
            # Systematic sampling draws each row almost exactly its expected number of times.
            quantiles = (np.arange(count) + self.rng.random()) * (cumulative[-1] / count)
            rows = self.rng.permutation(cumulative[:-1].searchsorted(quantiles, side="right"))
            weights = priorities[rows] ** (self.focus - 1)
            weights = (weights / (batch_size * weights.mean())).astype(np.float32)
            shape = -1, batch_size
            yield from zip(rows.reshape(shape), weights.reshape(shape), strict=True)

    def record_gradients(self, rows: Indices, magnitudes: Scaled) -> None:
        self.gradients[rows] = np.fmax(_GRADIENT_DECAY * self.gradients[rows], magnitudes)


def train_network(
    objective: Objective,
    points: Scaled,
    targets: Targets,
    sampler: ImportanceSampler,
    draw_count: int,
    sizes: list[int],
    noise: float,
) -> tuple[list[Floats], list[Floats]]:
    """Return the weights and biases of layers with `sizes`, after training on `draw_count` rows."""
    rng = sampler.rng
    layers = [rng.standard_normal((a, b), np.float32) / a**0.5 for a, b in pairwise(sizes)]
    biases = [np.zeros(size, np.float32) for size in sizes[1:]]
    priors = objective.compute_priors(targets, sampler.fractions * len(targets), smoothing=0.5)
    biases[-1] += objective.compute_initial_scores(priors)
    parameters = layers + biases
    moments = [np.zeros((2, values.size), np.float32) for values in parameters]
    # Fresh noise for each batch would cost more than the rest of a step.
    noise_pool = noise * rng.standard_normal((_NOISE_ROWS + _BATCH_SIZE, sizes[0]), np.float32)
    step_count = min(max(-(-draw_count // _BATCH_SIZE), _MIN_STEPS), draw_count)
    batches = sampler.iter_batches(step_count, draw_count // step_count)
    for step, (rows, weights) in enumerate(batches, 1):
        batch = points[rows]
        batch += noise_pool[rng.integers(_NOISE_ROWS) :][: len(rows)]
        warmup = step / (_WARMUP_FRACTION * step_count)
        rate = _LEARNING_RATE * min(warmup, (1 - step / (step_count + 1)) / (1 - _WARMUP_FRACTION))
        gradients, magnitudes = compute_gradients(
            objective, layers, biases, batch, targets[rows], weights
        )
        sampler.record_gradients(rows, magnitudes)
        bias_correction = 1 - float(_ADAM_BETA2) ** step
        for values, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            _apply_adamw(values.ravel(), gradient.ravel(), mean, square, rate, bias_correction)
    return [w.astype(np.float64) for w in layers], [b.astype(np.float64) for b in biases]


def compute_gradients(
    objective: Objective,
    layers: list[Scaled],
    biases: list[Scaled],
    batch: Scaled,
    targets: Targets,
    weights: Scaled,
) -> tuple[list[Scaled], Scaled]:
    """Return the gradients of `layers + biases`, and the magnitude of each row's error."""
    inputs = [batch]
    for layer, bias in zip(layers[:-1], biases[:-1], strict=True):
        activation = inputs[-1] @ layer
        activation += bias
        inputs.append(np.maximum(activation, 0, out=activation))
    scores: Any = inputs[-1] @ layers[-1] + biases[-1]
    error: Any = objective.compute_loss(scores, targets)[1]
    magnitudes = np.abs(error).max(axis=1)
    active_rows = np.flatnonzero(magnitudes > _MIN_GRADIENT)
    inputs, error = [values[active_rows] for values in inputs], error[active_rows]
    error[np.abs(error) < 1e-7] = 0  # Subnormal numbers are very slow.
    deltas = [error * weights[active_rows, None]]
    for layer, activation in zip(layers[:0:-1], inputs[:0:-1], strict=True):
        deltas.insert(0, deltas[0] @ layer.T)
        deltas[0] *= activation > 0
    layer_gradients = [values.T @ delta for values, delta in zip(inputs, deltas, strict=True)]
    return [*layer_gradients, *(delta.sum(axis=0) for delta in deltas)], magnitudes


@kernel
def _apply_adamw(
    values: Scaled,
    gradients: Scaled,
    mean: Scaled,
    square: Scaled,
    rate: float,
    bias_correction: float,
) -> None:
    one, epsilon = np.float32(1), np.float32(1e-16)
    step_size = np.float32(rate * np.sqrt(bias_correction))
    decay = np.float32(1 - rate * _WEIGHT_DECAY)
    for i in range(len(values)):
        # The epsilon terms keep the moments of an inactive unit from becoming subnormal.
        gradient = gradients[i]
        mean[i] = _ADAM_BETA1 * mean[i] + (one - _ADAM_BETA1) * gradient + epsilon * epsilon
        square[i] = _ADAM_BETA2 * square[i] + (one - _ADAM_BETA2) * gradient * gradient + epsilon
        values[i] = decay * values[i] - step_size * mean[i] / np.sqrt(square[i])
