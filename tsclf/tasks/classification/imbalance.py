"""Class weights and samplers, which are applied to the training rows of each fold."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.model import ModelConfig
from tsclf.core.signals import Indices
from tsclf.learners.folds import TrainingSet
from tsclf.learners.scaler import Scaled, clip_scaled
from tsclf.tasks.categorical.class_weights import WEIGHT_EXPONENTS, resolve_class_weights
from tsclf.validation.duplicates import hash_rows

_MAX_SYNTHETIC_CELLS = 50_000_000


def rebalance_classes(data: TrainingSet, classes: NDArray[Any], config: ModelConfig) -> TrainingSet:
    """Apply the sampler and then the class weights. A row that is drawn twice weighs double."""
    draw_counts, synthetic, synthetic_codes = _apply_sampler(data, config)
    weights = data.weights * draw_counts
    is_drawn = weights > 0
    codes = np.append(data.targets[is_drawn], synthetic_codes)
    weights = np.append(weights[is_drawn], np.ones(len(synthetic)))
    if isinstance(config.class_weight, str):
        weights *= np.bincount(codes, weights)[codes] ** -WEIGHT_EXPONENTS[config.class_weight]
    else:
        weights *= resolve_class_weights(config.class_weight, classes)[codes]
    weights /= weights.mean()
    rows = data.rows[is_drawn]
    return replace(data, rows=rows, targets=codes, weights=weights, synthetic=synthetic)


def _apply_sampler(data: TrainingSet, config: ModelConfig) -> tuple[Indices, Scaled, Indices]:
    """Return how often each row is drawn, and the synthetic rows with their classes."""
    codes, seed = data.targets, config.random_state
    if not isinstance(config.sampler, str):
        return _apply_custom_sampler(data, config.sampler, seed)
    if config.sampler == "none":
        return np.ones_like(codes), data.synthetic, codes[:0]
    if config.sampler == "smote":
        counts = np.bincount(codes)
        return np.ones_like(codes), *_apply_smote(
            data.read_sample(), data.sample_targets, counts, seed
        )
    from imblearn.over_sampling import RandomOverSampler
    from imblearn.under_sampling import RandomUnderSampler

    sampler_type = RandomOverSampler if config.sampler == "over" else RandomUnderSampler
    drawn, _ = sampler_type(random_state=seed).fit_resample(np.arange(len(codes))[:, None], codes)
    return np.bincount(drawn[:, 0], minlength=len(codes)), data.synthetic, codes[:0]


def _apply_custom_sampler(
    data: TrainingSet, sampler: Any, seed: int
) -> tuple[Indices, Scaled, Indices]:
    """Match the output to the input rows, so that those keep their weights and missing values."""
    from tsclf.learners.sklearn_adapter import clone_with_seed

    points = data.inputs.read_scaled(data.scaler, data.rows, clip=True)
    keys = pd.Index(hash_rows(points) + data.targets)
    output, codes = clone_with_seed(sampler, seed).fit_resample(points, data.targets)
    output, codes = np.asarray(output, np.float32), np.asarray(codes, np.int64)
    first_rows = np.flatnonzero(~keys.duplicated())
    matches = keys[first_rows].get_indexer(hash_rows(output) + codes)
    draw_counts = np.bincount(first_rows[matches[matches >= 0]], minlength=len(points))
    return draw_counts, output[matches < 0], codes[matches < 0]


def _apply_smote(
    sample: Scaled, codes: Indices, counts: Indices, seed: int
) -> tuple[Scaled, Indices]:
    """Interpolate rows of `sample`, to raise the class `counts` towards the largest."""
    from imblearn.over_sampling import SMOTE

    sample_counts = np.bincount(codes, minlength=len(counts))
    deficits = np.where(sample_counts > 1, counts.max() - counts, 0)
    max_fraction = _MAX_SYNTHETIC_CELLS / sample.shape[1] / max(deficits.sum(), 1)
    deficits = (deficits * min(max_fraction, 1)).astype(np.int64)
    points, blocks = clip_scaled(sample), [sample[:0]]
    # One class at a time, so that a tiny class does not limit k_neighbors for the others.
    for code in np.flatnonzero(deficits).tolist():
        strategy = {code: int(sample_counts[code] + deficits[code])}
        k_neighbors = int(min(5, sample_counts[code] - 1))
        smote = SMOTE(sampling_strategy=strategy, k_neighbors=k_neighbors, random_state=seed)
        blocks.append(smote.fit_resample(points, codes)[0][len(points) :])
    return np.concatenate(blocks), np.repeat(np.arange(len(counts)), deficits)
