"""Confidence bounds on a rate, for series that may come in dependent clusters."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

from tsclf.core.signals import Floats, Indices, SeriesMetadata
from tsclf.validation.units import find_independent_units

Mask = NDArray[np.bool_]


def find_clusters(series: SeriesMetadata) -> Indices | None:
    """Return a cluster index for each series, or None if all are independent.

    Held-out series carry the `unit` that validation assigned, because a subset of the data may
    not reveal the dependence in all of it.
    """
    if "unit" not in series.frame:
        return find_independent_units(series)
    clusters, distinct = pd.factorize(series.frame["unit"])
    return clusters if len(distinct) < len(series) else None


@dataclass(frozen=True, eq=False)
class Tally:
    """Successes among trials, with the sums over clusters of their squares and their product."""

    successes: Floats
    trials: Floats
    successes_squared: Floats
    product: Floats
    trials_squared: Floats

    @classmethod
    def from_masks(cls, is_success: Mask, is_trial: Mask, clusters: Indices | None) -> Self:
        """Tally the rows marked in `is_trial`, of which those in `is_success` succeed."""
        is_success = is_success & is_trial
        if clusters is None:
            successes, trials = np.float64(is_success.sum()), np.float64(is_trial.sum())
            return cls(*np.array([successes, trials, successes, successes, trials]))
        k, n = np.bincount(clusters, is_success), np.bincount(clusters, is_trial)
        return cls(*np.array([k.sum(), n.sum(), k @ k, k @ n, n @ n]))

    @classmethod
    def accumulate(
        cls, is_success: Mask, is_trial: Mask, clusters: Indices | None, stops: Indices
    ) -> Self:
        """Tally `rows[:stop]` for each of `stops`. A success may come after its trial."""

        def sum_prefixes(steps: NDArray[np.int64] | Mask) -> Floats:
            return np.append(0.0, steps.cumsum())[stops]

        successes, trials = sum_prefixes(is_success), sum_prefixes(is_trial)
        if clusters is None:
            return cls(successes, trials, successes, successes, trials)
        cumulative = (
            pd.DataFrame({"k": is_success, "n": is_trial}, dtype=np.int64)
            .groupby(clusters)
            .cumsum()
        )
        k, n = cumulative.to_numpy().T
        k0, n0 = k - is_success, n - is_trial
        steps = k * k - k0 * k0, k * n - k0 * n0, n * n - n0 * n0
        return cls(successes, trials, *map(sum_prefixes, steps))

    @property
    def rate(self) -> Floats:
        return self.successes / np.maximum(self.trials, 1)

    @property
    def cluster_size(self) -> Floats:
        """The size of a trial's cluster, averaged over the trials."""
        return np.maximum(self.trials_squared, 1) / np.maximum(self.trials, 1)

    def compute_lower_bound(self, confidence: float) -> Floats:
        """Return the one-sided lower confidence bound on the rate.

        The Clopper-Pearson bound is a quantile of the rate under a Bayesian bootstrap with one
        failure added. This resamples clusters, adds one cluster of failures, and takes the beta
        distribution with that mean and variance. For clusters of size 1 it equals Clopper-Pearson.
        The cluster-robust standard error undercovers when a few clusters cause most errors.
        """
        total = self.trials + self.cluster_size
        mean = np.where(self.successes > 0, self.successes / total, 0.5)
        squares = self.trials_squared + self.cluster_size**2
        sum_of_squares = self.successes_squared - 2 * mean * self.product + mean**2 * squares
        effective_size = mean * (1 - mean) * total**2 / sum_of_squares
        bound = betaincinv(mean * effective_size, (1 - mean) * effective_size, 1 - confidence)
        return np.where(self.successes > 0, bound, 0)

    def compute_interval(self, confidence: float) -> tuple[float, float]:
        """Return the two-sided interval of a scalar tally, by Korn and Graubard's method.

        It is the Clopper-Pearson interval at the effective sample size. Unlike
        `compute_lower_bound`, it does not allow for a cluster that differs from all observed ones.
        """
        trials, rate, tail = float(self.trials), float(self.rate), (1 - confidence) / 2
        if self.cluster_size == trials > 1:
            return 0.0, 1.0
        clusters = max(2, trials / float(self.cluster_size))
        effective_size = trials
        if self.cluster_size > 1:
            squares = self.successes_squared + rate**2 * self.trials_squared
            sum_of_squares = float(squares - 2 * rate * self.product)
            if sum_of_squares > 0:
                effective_size = min(
                    trials, rate * (1 - rate) * trials**2 * (1 - 1 / clusters) / sum_of_squares
                )
            effective_size *= (stdtrit(trials - 1, tail) / stdtrit(clusters - 1, tail)) ** 2
        effective_successes, effective_failures = rate * effective_size, (1 - rate) * effective_size
        low = (
            betaincinv(effective_successes, effective_failures + 1, tail)
            if effective_successes
            else 0
        )
        return float(low), float(
            betaincinv(effective_successes + 1, effective_failures, 1 - tail)
            if effective_failures
            else 1
        )
