"""`tune_thresholds`, from a fitted model or a run to the check of its targets on new data."""

import numpy as np
import pandas as pd
import pytest

import tsclf

FAST_SETTINGS = {"features": "minimal", "folds": 3}


def make_data(count, seed=0, separation=0.6):
    y = np.arange(count) % 2
    return np.random.default_rng(seed).normal(separation * y[:, None], 1, (count, 10)), np.array(
        [*"ab"]
    )[y]


def to_frame(X, y):
    return pd.DataFrame(X).assign(label=y)


@pytest.fixture(scope="module")
def model():
    return tsclf.SignalClassifier(**FAST_SETTINGS).fit(*make_data(600))


def test_estimator_and_run_give_same_rule_without_mutation(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tuned = tsclf.tune_thresholds(model, recall={"b": 0.9})
    assert list(tmp_path.iterdir()) == [] and not model.rule_.thresholds
    run = tsclf.train(to_frame(*make_data(600)), out="run", **FAST_SETTINGS)
    written = tsclf.tune_thresholds(run, recall={"b": 0.9}, out="tuned.tsclf")
    assert tsclf.load(written.model).rule_ == tuned.estimator.rule_
    X, y = make_data(4000, seed=1)
    assert np.mean(tuned.estimator.predict(X)[y == "b"] == "b") > 0.9


def test_evaluate_reports_verdict_of_stored_target(model, tmp_path):
    tuned = tsclf.tune_thresholds(model, recall={"b": 0.9}, out=tmp_path / "tuned.tsclf")
    X, y = make_data(1000, seed=1)
    is_predicted = tuned.estimator.predict(X) == "b"
    true_positives, false_negatives = (
        np.flatnonzero((y == "b") & side) for side in (is_predicted, ~is_predicted)
    )
    verdicts = {95: "held", 88: "missed, within sampling error", 80: "missed"}
    for count, verdict in verdicts.items():
        rows = np.append(true_positives[:count], false_negatives[: 100 - count])
        run = tsclf.evaluate(tuned.model, to_frame(X[rows], y[rows]), out=tmp_path / "scores")
        [target] = run.metrics["targets"]
        assert (target["reached"], target["verdict"]) == (count / 100, verdict)
        assert f"target 90.0%: {verdict}" in run.summary()


def test_a_model_file_takes_a_threshold_but_no_target(model, tmp_path):
    model.save(path := tmp_path / "model.tsclf")
    tuned = tsclf.tune_thresholds(path, threshold={"b": 0.2}, out=tmp_path / "low.tsclf")
    assert tsclf.load(tuned.model).rule_.thresholds == ((1, 0.2),) and "0.2" in tuned.summary()
    with pytest.raises(tsclf.InputError, match="no held-out predictions"):
        tsclf.tune_thresholds(path, recall={"b": 0.9})


def test_no_input_is_replaced(model, tmp_path):
    (costs := tmp_path / "c.csv").write_text("true,a,b\na,0,1\nb,5,0\n")
    with pytest.raises(tsclf.InputError, match="input"):
        tsclf.tune_thresholds(model, costs=costs, out=costs)
    assert costs.read_text().startswith("true,a,b")


def test_regressor_raises():
    X, _ = make_data(60)
    regressor = tsclf.SignalRegressor(**FAST_SETTINGS).fit(X, X.mean(axis=1))
    with pytest.raises(
        tsclf.InputError, match=r"regression model has no decision rule.*interval=0.9"
    ):
        tsclf.tune_thresholds(regressor, maximize="macro_f1")


def make_recordings(rng):
    """Each recording has a random offset and a random label."""
    ids = np.arange(20).repeat(400)
    values = rng.normal(3 * rng.normal(size=20)[ids])
    table = pd.DataFrame({"id": ids, "value": values, "label": rng.permutation([*"ab"] * 10)[ids]})
    return table, {"window": 20}


def make_duplicates(rng):
    return pd.concat(
        [to_frame(*make_data(150, rng.integers(99), separation=0))] * 3, ignore_index=True
    ), {}


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
@pytest.mark.parametrize("make_noise", [make_recordings, make_duplicates])
@pytest.mark.parametrize("seed", range(2))
def test_noise_gets_no_precision_guaranteed(make_noise, seed, tmp_path):
    table, options = make_noise(np.random.default_rng(seed))
    run = tsclf.train(table, out=tmp_path, **FAST_SETTINGS, **options)
    with pytest.raises(tsclf.InputError, match="Cannot guarantee"):
        tsclf.tune_thresholds(run, precision={"a": 0.7})
