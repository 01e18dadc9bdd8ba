"""Boosting all folds in lockstep, so that early stopping can be cross-fitted."""

from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np

from tsclf.core.errors import InputError
from tsclf.core.signals import Floats, Indices
from tsclf.execution import Executor
from tsclf.learners.folds import TrainingSet
from tsclf.learners.lightgbm.custom_loss import prepare_loss
from tsclf.learners.lightgbm.internals import LightGBMError, RowStream, disable_thread_logging
from tsclf.learners.lightgbm.predictor import convert_raw_scores
from tsclf.learners.objective import Objective, Targets
from tsclf.learners.scaler import Scaled

EVALUATION_INTERVAL = 10
"""In boosting rounds."""

_MAX_TRAINING_CURVE_ROWS = 1_000


class EvaluationSet:
    """Rows whose scores and loss are updated as rounds are added."""

    def __init__(
        self, objective: Objective, points: Scaled, targets: Targets, weights: Floats
    ) -> None:
        self.objective = objective
        self.points, self.targets, self.weights = points, targets, weights
        self.raw_scores: Any = 0.0
        self.losses: list[float] = []

    def update(self, booster: lightgbm.Booster, first_round: int, threads: int) -> None:
        if first_round < booster.current_iteration():
            added = booster.predict(self.points, first_round, raw_score=True, num_threads=threads)
            self.raw_scores = self.raw_scores + added
        loss_name = self.objective.lightgbm_parameters["objective"]
        self.scores = convert_raw_scores(self.raw_scores, loss_name)
        losses, _ = self.objective.compute_loss(self.scores, self.targets)
        self.losses.append(float(np.average(losses, weights=self.weights)))

    def compute_errors(self) -> Floats:
        return self.weights * self.objective.compute_errors(self.scores, self.targets)


class BoostingRun:
    """The booster of one fold, on at most about `max_rows` of its training rows."""

    def __init__(self, data: TrainingSet, max_rows: int, parameters: dict[str, Any]) -> None:
        self.data, self.threads = data, parameters["num_threads"]
        indices, row_weights = data.subsample(max_rows, np.random.default_rng(parameters["seed"]))
        sample, targets = data.read_sample(), data.sample_targets
        labels, self.loss = prepare_loss(data.objective, data.targets[indices], row_weights)
        # The bins come from the sample, so that the rows can be streamed.
        dataset = lightgbm.Dataset(
            RowStream(data.iter_batches, indices),
            labels,
            reference=lightgbm.Dataset(sample, np.zeros(len(sample)), params=parameters),
            weight=row_weights,
            params=parameters,
        )
        try:
            self.booster = lightgbm.Booster(parameters, dataset)
        except LightGBMError as error:
            raise InputError(f"LightGBM rejects its parameters: {str(error).strip()}") from None
        rows = slice(None, None, -(-len(sample) // _MAX_TRAINING_CURVE_ROWS))
        # The sample overrepresents rare strata. Weights make the two learning curves comparable.
        strata, all_strata = map(data.objective.compute_strata, (targets[rows], data.targets))
        sizes = np.bincount(all_strata, minlength=strata.max() + 1)
        weights = sizes[strata] / np.bincount(strata)[strata]
        self.training = EvaluationSet(data.objective, sample[rows].copy(), targets[rows], weights)
        self.validation: EvaluationSet | None = None

    def add_rounds(self, count: int) -> None:
        disable_thread_logging(self.threads)
        first_round = self.booster.current_iteration()
        for _ in range(count):
            if self.loss is None:
                self.booster.update()
            else:
                self.loss.add_round(self.booster)
        if self.validation is not None:
            self.training.update(self.booster, first_round, self.threads)
            self.validation.update(self.booster, first_round, self.threads)


def split_rounds(max_rounds: int) -> list[int]:
    """Return the number of rounds between successive evaluations."""
    starts = range(0, max_rounds, EVALUATION_INTERVAL)
    return [min(EVALUATION_INTERVAL, max_rounds - start) for start in starts]


def find_best_rounds(
    add_rounds: Callable[[int], Floats],
    max_rounds: int,
    stopping_rounds: int,
    progress: bool = False,
) -> Indices:
    """Return the best round count for each of the errors that `add_rounds` returns.

    Each search stops after `stopping_rounds` without an improvement, or never if that is 0. An
    empty tuning mask has a constant error, and so gets all rounds.
    """
    counts = split_rounds(max_rounds)
    min_errors: Any = np.inf
    best_rounds: Any = 0
    is_active: Any = True
    with Executor(1, progress=progress) as executor:
        evaluations = executor.map(add_rounds, counts, stage="Boosting")
        for rounds, errors in zip(np.cumsum(counts), evaluations, strict=True):
            is_better = is_active & ((errors <= min_errors) | (stopping_rounds == 0))
            min_errors = np.where(is_better, errors, min_errors)
            best_rounds = np.where(is_better, rounds, best_rounds)
            is_active = is_active & (is_better | (rounds - best_rounds < stopping_rounds))
            if not is_active.any():
                break
    return best_rounds
