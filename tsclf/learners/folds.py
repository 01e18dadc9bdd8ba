"""The training data of each fold: weighted rows, and the columns that those rows selected."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.learners.inputs import InputMatrix
from tsclf.learners.objective import Objective, Targets
from tsclf.learners.problem import TrainingProblem
from tsclf.learners.scaler import Scaled, Scaler, clip_scaled
from tsclf.validation.sampling import sample_balanced

SELECTED = "selected"
"""The feature set that passed the relevance tests and pruning. Every other set is a family."""


@dataclass(frozen=True, eq=False)
class Fold:
    rows: Indices
    sample_rows: Indices
    """A stratified sample of `rows`, as row indices of `Folds.sample_inputs`."""
    sample_targets: Targets
    columns: dict[str, Indices]
    """By feature set."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """`targets` and `weights` cover `rows`, followed by the `synthetic` rows of a sampler."""

    objective: Objective
    inputs: InputMatrix
    scaler: Scaler
    rows: Indices
    targets: Targets
    weights: Floats
    synthetic: Scaled
    sample_inputs: InputMatrix
    sample_rows: Indices
    sample_targets: Targets

    @property
    def priors(self) -> Floats:
        return self.objective.compute_priors(self.targets, self.weights)

    def read_sample(self) -> Scaled:
        return self.sample_inputs.read_scaled(self.scaler, self.sample_rows)

    def iter_batches(self, indices: Indices) -> Iterator[Scaled]:
        """Yield the scaled rows at the ascending `indices` of `targets`."""
        rows, synthetic = self._split_indices(indices)
        yield from self.inputs.iter_scaled(self.scaler, rows)
        if len(synthetic):
            yield synthetic

    def subsample(self, max_count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Return about `max_count` indices, with weights that preserve each stratum's total."""
        strata = self.objective.compute_strata(self.targets)
        indices = sample_balanced(strata, max_count, rng)
        kept, weights = strata[indices], self.weights[indices]
        factors = np.bincount(strata, self.weights)[kept] / np.bincount(kept, weights)[kept]
        return indices, weights * factors / np.mean(weights * factors)

    def load(self, max_count: int, rng: np.random.Generator) -> tuple[Scaled, Targets, Floats]:
        """Return the clipped rows, the targets and the weights of a subsample."""
        indices, weights = self.subsample(max_count, rng)
        rows, synthetic = self._split_indices(indices)
        points = self.inputs.read_scaled(self.scaler, rows, clip=True)
        if len(synthetic):
            points = np.concatenate([points, clip_scaled(synthetic)])
        return points, self.targets[indices], weights

    def _split_indices(self, indices: Indices) -> tuple[Indices, Scaled]:
        real, synthetic = np.split(indices, [indices.searchsorted(len(self.rows))])
        return self.rows[real], self.synthetic[synthetic - len(self.rows)]


@dataclass(frozen=True, eq=False)
class Folds:
    """A problem with its features, and one fold for each of its `training_sets`."""

    problem: TrainingProblem
    inputs: InputMatrix
    sample_inputs: InputMatrix
    """The same columns for a sample of rows, which is quick to read."""
    folds: list[Fold]
    rebalance: Callable[[TrainingSet], TrainingSet]

    @property
    def final_folds(self) -> slice:
        """The folds whose predictors make up the model."""
        return slice(-1, None) if self.problem.refits else slice(None)

    def build_training_set(self, index: int, feature_set: str) -> TrainingSet:
        problem, fold = self.problem, self.folds[index]
        columns = fold.columns[feature_set]
        training_set = TrainingSet(
            objective=problem.task,
            inputs=self.inputs,
            scaler=self.sample_inputs.fit_scaler(columns, fold.sample_rows),
            rows=fold.rows,
            targets=problem.targets[fold.rows],
            weights=problem.weights[fold.rows],
            synthetic=np.empty((0, len(columns)), np.float32),
            sample_inputs=self.sample_inputs,
            sample_rows=fold.sample_rows,
            sample_targets=fold.sample_targets,
        )
        return self.rebalance(training_set)
