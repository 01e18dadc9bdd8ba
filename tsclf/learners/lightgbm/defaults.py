"""The default LightGBM parameters for a problem."""

from typing import Any

import numpy as np

from tsclf.features.defaults import SUMMARIES
from tsclf.learners.problem import TrainingProblem

# The limits for many independent outputs, of which a network or a ridge model learns all at once.
_MAX_TREES, _MIN_ROUNDS, _MAX_OUTPUT_CELLS = 2_000, 10, 3_000_000


def _has_limited_cost(problem: TrainingProblem) -> bool:
    members = problem.config.members
    return problem.task.has_independent_outputs and (members is None or len(members) > 1)


def get_max_rows(problem: TrainingProblem, feature_set: str, use_fewer_rounds: bool) -> int:
    """Return the row limit, to which the largest strata are subsampled.

    With `use_fewer_rounds`, one stratum is at most 1.5 times as large as all others together.
    """
    strata = problem.strata[problem.training_rows]
    minority_count = len(strata) - np.bincount(strata).max()
    limit = 0 if feature_set == SUMMARIES else 2.5 * minority_count if use_fewer_rounds else np.inf
    if _has_limited_cost(problem):
        limit = min(limit, _MAX_OUTPUT_CELLS / problem.task.output_count)
    return int(np.clip(limit, 30_000, 400_000))


def get_default_parameters(
    problem: TrainingProblem, column_count: int, feature_set: str, use_fewer_rounds: bool
) -> dict[str, Any]:
    """Each round grows one tree per output, so many outputs get fewer and larger steps."""
    size, output_count = problem.size, problem.task.output_count
    max_rounds = max(_MAX_TREES // output_count, _MIN_ROUNDS) if _has_limited_cost(problem) else 200
    if problem.profile.is_small:
        rounds = int(np.clip((300 if use_fewer_rounds else 1_500) // output_count, 10, 100))
        min_fraction = 0.16 if use_fewer_rounds else 0.08
        return {
            "num_iterations": rounds,
            "early_stopping_round": 0,
            "learning_rate": round(min(8 / rounds, 0.5), 3),
            "num_leaves": 15,
            "min_data_in_leaf": 1 + size // 500,
            "min_data_in_bin": 1,
            "min_sum_hessian_in_leaf": 1e-6,
            "lambda_l2": 1.0,
            "max_bin": 31,
            "extra_trees": True,
            "feature_fraction": min(1.0, max(min_fraction, 10 / column_count)),
        }
    if feature_set == SUMMARIES:
        rounds = min(int(np.clip(200 // output_count, 20, 200)), max_rounds)
        return {
            "num_iterations": rounds,
            "early_stopping_round": 30,
            "learning_rate": round(min(18 / rounds, 0.4), 3),
            "num_leaves": 31,
            "min_data_in_leaf": int(np.clip(size // 150, 20, 100)),
            "extra_trees": True,
            "lambda_l2": 1.0,
            "max_bin": 63,
            "feature_fraction": min(1.0, max(0.3, 4 / column_count)),
        }
    # GOSS is not used: its draws depend on the thread count, and a low feature_fraction is as fast.
    rounds = int(np.clip((600 if use_fewer_rounds else 3_000) // output_count, 30, 200))
    rounds = min(rounds, max_rounds)
    return {
        "num_iterations": rounds,
        "early_stopping_round": 30,
        "learning_rate": round(float(np.clip(24 / rounds, 0.15, 0.4)), 3),
        "num_leaves": 31,
        "min_data_in_leaf": 20,
        "max_bin": 63,
        "lambda_l2": problem.profile.lightgbm_l2,
        "max_delta_step": 3.0,
        "feature_fraction": min(1.0, max(0.04, 24 / column_count)),
    }
