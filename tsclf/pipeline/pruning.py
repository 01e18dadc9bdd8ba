"""Removal of relevant features that are redundant, or too slow for their gain."""

from collections.abc import Sequence

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices
from tsclf.features.defaults import EXPENSIVE_CALCULATORS
from tsclf.features.feature import Feature
from tsclf.learners.lightgbm.custom_loss import prepare_loss
from tsclf.learners.objective import Objective, Targets
from tsclf.learners.scaler import Scaled, clip_scaled

_MAX_CORRELATION = 0.995
_SAMPLE_ROWS = 1_000
_BLOCK_COLUMNS = 512
_MIN_GAIN_FRACTION = 0.02


def compute_gains(
    sample: Scaled, targets: Targets, objective: Objective, threads: int, seed: int
) -> Floats:
    """Return each column's gain in a small LightGBM model."""
    parameters = objective.lightgbm_parameters | {
        "learning_rate": 0.25,
        "num_leaves": 24,
        "min_data_in_leaf": min(20, 1 + len(targets) // 200),
        "min_data_in_bin": 1,
        "feature_fraction": min(1.0, np.clip(sample.shape[1] / 10, 20, 200) / sample.shape[1]),
        "lambda_l2": 1.0,
        "max_bin": 31,
        "bin_construct_sample_cnt": _SAMPLE_ROWS,
        "enable_bundle": False,
        "feature_pre_filter": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": threads,
        "seed": seed,
        "verbosity": -1,
    }
    rounds = max(150 // max(objective.output_count, 2), 5)
    labels, loss = prepare_loss(objective, targets, np.ones(len(targets)))
    parameters["objective"] = loss or parameters["objective"]
    booster = lightgbm.train(parameters, lightgbm.Dataset(sample, labels), rounds)
    return booster.feature_importance("gain")


def select_cost_effective_features(features: Sequence[Feature], gains: Floats) -> NDArray[np.bool_]:
    """Return False for the features of an expensive calculator with little of the total gain."""
    calculators = pd.Series([feature.calculator for feature in features])
    totals = pd.Series(gains).groupby(calculators).transform("sum")
    return (
        ~calculators.isin(EXPENSIVE_CALCULATORS) | (totals >= _MIN_GAIN_FRACTION * gains.sum())
    ).to_numpy()


def select_uncorrelated_columns(sample: Scaled, ranking: Indices, max_count: int) -> Indices:
    """Return, ascending, the first `max_count` of `ranking` that duplicate no earlier column."""
    rows = sample[:: -(-len(sample) // _SAMPLE_ROWS)]
    selected: list[int] = []
    selected_vectors = np.empty((0, len(rows)), dtype=np.float32)
    for start in range(0, len(ranking), _BLOCK_COLUMNS):
        columns = ranking[start : start + _BLOCK_COLUMNS]
        vectors = clip_scaled(rows[:, columns]).T
        vectors -= vectors.mean(axis=1, keepdims=True)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
        is_new = ~(np.abs(vectors @ selected_vectors.T) > _MAX_CORRELATION).any(axis=1)
        is_correlated = np.abs(vectors @ vectors.T) > _MAX_CORRELATION
        for i in range(len(columns)):
            if is_new[i]:
                is_new[i + 1 :] &= ~is_correlated[i, i + 1 :]
        selected += columns[is_new].tolist()
        if len(selected) >= max_count:
            break
        selected_vectors = np.concatenate([selected_vectors, vectors[is_new]])
    return np.sort(np.array(selected[:max_count], dtype=np.int64))
