import lightgbm
import numpy as np
import pytest

from tsclf.learners.lightgbm.forest import Forest

OBJECTIVES = [
    {"objective": "multiclass", "num_class": 3},
    {"objective": "binary", "num_leaves": 90},
    {"objective": "poisson", "extra_trees": True},
    {"objective": "regression", "min_gain_to_split": 1e9},
]


def train_booster(parameters):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(900, 6)) * (rng.random((900, 6)) < 0.8)).astype(np.float32)
    X[:, 1], X[rng.random(900) < 0.2, 2:4] = 7, np.nan
    y = (np.nan_to_num(X, nan=2).sum(axis=1) // 1) % parameters.get("num_class", 2)
    quiet = {"verbosity": -1, "num_threads": 1, "min_data_in_leaf": 2}
    booster = lightgbm.train(parameters | quiet, lightgbm.Dataset(X, y), 8)
    return booster, np.flatnonzero(booster.feature_importance("split")), X


@pytest.mark.parametrize("count", [0, 1, 260, 900])
@pytest.mark.parametrize("parameters", OBJECTIVES, ids=lambda given: given["objective"])
def test_scores_are_bit_identical_to_lightgbm(parameters, count):
    booster, slots, X = train_booster(parameters)
    forest, rng = Forest.from_text(booster.model_to_string(), slots), np.random.default_rng(count)
    edges = [np.nan, np.inf, -1e30, 1e-35, -1e-35, *forest.thresholds]
    edges = np.append(edges, np.nextafter(forest.thresholds, np.float32(np.inf)))
    X = np.where(rng.random(X.shape) < 0.5, rng.choice(edges, X.shape), X).astype(np.float32)
    expected = booster.predict(X, raw_score=True, num_threads=1)
    np.testing.assert_array_equal(forest.predict_raw(X[:count, slots]), expected[:count])


def test_unsupported_trees_are_not_parsed():
    booster, slots, _ = train_booster({"objective": "binary", "zero_as_missing": True})
    assert Forest.from_text(booster.model_to_string(), slots) is None
    booster, slots, _ = train_booster({"objective": "binary"})
    text = booster.model_to_string()
    assert Forest.from_text(text.replace("left_child=", "left_child=99", 1), slots) is None
    assert Forest.from_text(text.replace("version=v4", "version=v5"), slots) is None
