"""Where nothing can be learned, every held-out score must be at chance."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score

import tsclf

QUICK = {"features": "efficient", "lightgbm": {"num_iterations": 40, "early_stopping_round": 10}}


def assert_at_chance(model, labels, independent=None):
    """Within 3.3 standard errors, for the count of `independent` cases among the held-out."""
    truth, proba = labels[model.record_.held_out_rows], model.record_.held_out_predictions
    error = np.sqrt(1 / (12 * truth.mean() * (1 - truth.mean()) * (independent or len(truth))))
    assert roc_auc_score(truth, proba[:, 1]) < 0.5 + 3.3 * error
    assert balanced_accuracy_score(truth, proba.argmax(axis=1)) < 0.5 + 3.3 * error


@pytest.mark.parametrize("validation", ["kfold", "holdout", "group", "time"])
@pytest.mark.parametrize("ensemble", ["stack", "vote"])
@pytest.mark.parametrize("sampler", ["none", "over", "under", "smote"])
def test_shuffled_labels(waves, sampler, ensemble, validation):
    X, y = waves(300, length=24, classes=4)
    labels = np.random.default_rng(0).permutation(y == 0).astype(int)
    model = tsclf.SignalClassifier(
        sampler=sampler,
        ensemble=ensemble,
        validation=validation,
        members=["lightgbm", "linear", "network"],
        network={"hidden": [16], "effort": 0.05},
        folds=None if validation == "holdout" else 3,
        **QUICK,
    )
    model.fit(X, labels, groups=np.arange(300) // 10 if validation == "group" else None)
    assert_at_chance(model, labels)


@pytest.mark.parametrize("folds", [None, 1])
def test_label_determined_only_by_group(folds):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), 5)
    X, labels = rng.normal(rng.normal(size=(120, 24))[groups], 0.01), groups % 2
    model = tsclf.SignalClassifier(folds=folds, **QUICK)
    record = model.fit(X, labels).record_
    assert np.mean(record.held_out_predictions.argmax(axis=1) == labels[record.held_out_rows]) > 0.9
    model.fit(X, labels, groups=groups)
    assert_at_chance(model, labels, len(model.record_.held_out_rows) // 5)


def test_overlapping_windows_of_a_recording():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"time": range(6000), "level": rng.normal(size=6000).cumsum()})
    frame["label"] = np.repeat(rng.integers(0, 2, 100), 60)
    windows = tsclf.read(frame, window=40, step=5)
    model = tsclf.SignalClassifier(**QUICK)
    for signals in (windows, replace(windows, keys=None)):
        assert "forward in time, with a gap" in model.fit(signals).record_.split
        assert_at_chance(model, windows.labels, 50)


@pytest.mark.parametrize("copies", [1, 2])
def test_noise_under_the_default_model_even_if_each_series_is_repeated(copies):
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(150, 24)).repeat(copies, axis=0), np.arange(150).repeat(copies) % 2
    model = tsclf.SignalClassifier().fit(X, labels)
    assert_at_chance(model, labels, 150)
    assert model.record_.learners["score"].max() < 0.65


def test_channels_that_were_screened_by_the_labels():
    X, labels = np.random.default_rng(0).normal(size=(100, 80, 8)), np.arange(100) % 2
    model = tsclf.SignalClassifier().fit(tsclf.read(X, axes="series,channel,time"), labels)
    assert_at_chance(model, labels)
    assert model.record_.learners["score"].max() < 0.67


@pytest.mark.parametrize("drift", [0, 0.02])
def test_recordings_with_an_offset_and_a_random_label(drift):
    rng = np.random.default_rng(0)
    ids = np.arange(60).repeat(200)
    level = rng.normal(0, 3, 60)[ids] + rng.normal(0, drift, (60, 200)).cumsum(axis=1).ravel()
    frame = pd.DataFrame({"id": ids, "x": rng.normal(level, 0.1), "label": ids % 2})
    windows = tsclf.read(frame, window=20, step=20)
    model = tsclf.SignalClassifier(**QUICK).fit(windows)
    assert model.record_.split.endswith("by recording")
    assert_at_chance(model, windows.labels, 60)


def test_shuffled_targets_explain_nothing():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 24)), rng.normal(size=600)
    model = tsclf.SignalRegressor().fit(X[:200], y[:200])
    test_rows = r2_score(y[model.record_.held_out_rows], model.record_.held_out_predictions)
    assert [test_rows, model.score(X[200:], y[200:])] == pytest.approx([0, 0], abs=0.1)
