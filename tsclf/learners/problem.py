"""The targets, weights and folds that all learners of one training share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tsclf.core.config.model import ModelConfig
from tsclf.core.config.sizes import SizeProfile, get_size_profile
from tsclf.core.signals import Floats, Indices, SeriesMetadata
from tsclf.learners.objective import Objective, Targets
from tsclf.validation.splits import Splits, compute_progress

_HOLDOUT_PART_COUNT = 4


@dataclass(frozen=True, eq=False)
class TrainingProblem[T: Objective = Objective]:
    """`targets`, `strata` and `weights` have one entry per row of `series`."""

    config: ModelConfig
    task: T
    series: SeriesMetadata
    rows: Indices
    """The rows that training may use."""
    targets: Targets
    strata: Indices
    weights: Floats
    splits: Splits
    size: int
    """The series count that the defaults depend on."""

    @property
    def profile(self) -> SizeProfile:
        return get_size_profile(self.size)

    @property
    def refits(self) -> bool:
        """Whether the final predictors are fitted on all rows, as opposed to one fold each."""
        return self.profile.refits and not self.splits.is_holdout

    @cached_property
    def training_sets(self) -> list[Indices]:
        """The training rows of each fold, followed by those of the refit if there is one."""
        return [train for train, _ in self.splits.pairs] + [self.rows] * self.refits

    @cached_property
    def training_rows(self) -> Indices:
        """The union of `training_sets`."""
        return np.unique(np.concatenate(self.training_sets))

    @cached_property
    def test_rows(self) -> Indices:
        """The test rows of all folds, concatenated."""
        return np.concatenate([test for _, test in self.splits.pairs])

    @cached_property
    def test_folds(self) -> Indices:
        """The fold of each of `test_rows`."""
        sizes = [len(test) for _, test in self.splits.pairs]
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def test_parts(self) -> Indices:
        """The part of each of `test_rows`: its fold, or a subset of the single hold-out.

        Test rows also tune early stopping, the ridge penalty and the stacking weights. Each part
        is therefore scored with the values that other parts tuned.
        """
        if len(self.splits.pairs) > 1:
            return self.test_folds
        if self.splits.is_forward:
            progress = compute_progress(self.series.take(self.test_rows))
            parts = np.minimum(progress * _HOLDOUT_PART_COUNT, _HOLDOUT_PART_COUNT - 1)
        elif self.splits.units is not None:
            parts = pd.factorize(self.splits.units[self.test_rows])[0]
        else:
            parts = self.strata[self.test_rows].argsort(kind="stable").argsort()
        return np.unique(parts.astype(np.int64) % _HOLDOUT_PART_COUNT, return_inverse=True)[1]

    @cached_property
    def tuning_masks(self) -> Floats:
        """One column per test row. Row 0 tunes the final model, and row k + 1 tunes part k."""
        count = self.test_parts.max() + 1
        others = np.tri(count, k=-1) if self.splits.is_forward else 1 - np.eye(count)
        return np.vstack([np.ones(count), others])[:, self.test_parts]
