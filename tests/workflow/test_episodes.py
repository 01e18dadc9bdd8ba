import numpy as np
import pandas as pd
import pytest

import tsclf

WINDOWS = {"window": 10, "step": 5}


@pytest.fixture(scope="module")
def log():
    state = np.arange(3_000) // 150 % 3
    light = np.random.default_rng(0).normal(state, 1.5)
    return pd.DataFrame({"id": np.repeat([*"abcde"], 600), "light": light, "label": state})


@pytest.fixture(scope="module")
def model(log, tmp_path_factory):
    path = tmp_path_factory.mktemp("episodes") / "model.tsclf"
    tsclf.SignalClassifier(features="minimal", folds=2).fit(tsclf.read(log, **WINDOWS)).save(path)
    return tsclf.load(path)


def test_model_file_stores_transition_counts(model):
    has_transition = model.model_.decision.transitions.counts > 0
    assert has_transition.tolist() == [
        [True, True, False],
        [False, True, True],
        [True, False, True],
    ]


def test_episodes_are_independent_of_partitions_and_window_order(model, log, monkeypatch):
    expected = tsclf.predict(model, log, episodes=True)
    monkeypatch.setattr("tsclf.io.source.PART_SAMPLES", 3_000)
    pd.testing.assert_frame_equal(tsclf.predict(model, log, episodes=True), expected)
    windows = tsclf.read(log, **WINDOWS)
    shuffled = windows[np.random.default_rng(0).permutation(len(windows))]
    actual = tsclf.predict(model, shuffled, episodes=True)
    pd.testing.assert_frame_equal(actual.sort_values(["id", "start"], ignore_index=True), expected)


def test_evaluate_scores_the_episodes_that_predict_gives(model, log, tmp_path):
    partly_labelled = log.assign(label=log["label"].where(np.arange(len(log)) % 100 < 30))
    scores = tsclf.evaluate(model, partly_labelled, out=tmp_path).metrics["episodes"]
    episodes, labelled = (
        tsclf.predict(model, log, episodes=True),
        tsclf.read(partly_labelled, **WINDOWS),
    )
    windows = labelled.keys.assign(id=labelled.ids, label=labelled.labels)
    inside = windows.merge(episodes, on="id").query("start_y <= end_x <= end_y")
    assert len(inside) == len(windows)
    assert scores["accuracy"]["episodes"] == np.mean(inside["label"] == inside["prediction"])


def test_sample_rows_are_not_read_as_series(model, log):
    with pytest.raises(tsclf.InputError, match=r"tsclf.predict\(model, X\)"):
        model.predict(log[["light"]])
    with pytest.raises(tsclf.InputError, match="a fitted SignalClassifier"):
        tsclf.predict(tsclf.SignalClassifier(), log)
