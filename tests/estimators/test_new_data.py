"""What training reports must hold on new data from the same process."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tsclf
from scripts.benchmarks import validation
from tsclf import InputError, SignalClassifier, SignalRegressor

SMALL_MODEL = {"features": ["minimal", "summaries"], "n_jobs": 1}


def simulate_machines(count, seed, classes=False):
    """The target rises from 0 to 100 in each machine, and the signal's deviation grows with it."""
    rng, wear = np.random.default_rng(seed), np.tile(np.linspace(0, 100, 1000), count)
    labels = rng.normal(wear, 3)
    if classes:
        labels = np.array(["ok", "worn", "bad"])[np.digitize(labels, [40, 75])]
    frame = pd.DataFrame({"id": np.arange(count).repeat(1000), "label": labels})
    frame["x"] = rng.normal(0, 1 + wear / 25)
    return tsclf.read(frame, window=20, step=5, task=None if classes else "regression")


def compute_rmse(errors):
    return np.sqrt(np.mean(errors**2))


def compute_held_out_accuracy(model, labels):
    record = model.record_
    return np.mean(record.held_out_predictions.argmax(axis=1) == labels[record.held_out_rows])


@pytest.mark.parametrize("machine_count", [1, 10])
def test_machines_that_wear_out(machine_count):
    training, new = simulate_machines(machine_count, 0), simulate_machines(20, 1)
    model = SignalRegressor(**SMALL_MODEL).fit(training)
    record, frame = model.record_, model.predict_frame(new, interval=0.9)
    reported = compute_rmse(record.held_out_predictions - training.labels[record.held_out_rows])
    errors = frame["prediction"] - new.labels
    assert abs(errors.mean()) < 3
    assert np.mean((frame["lower"] <= new.labels) & (new.labels <= frame["upper"])) >= 0.87
    if machine_count == 1:
        assert reported > compute_rmse(errors)
    else:
        assert record.split.endswith("by recording")
        assert reported == pytest.approx(compute_rmse(errors), rel=0.1)


@pytest.mark.parametrize("machine_count", [1, 10])
def test_a_guarantee_on_machines_holds_or_is_infeasible(machine_count):
    new, feasible_count = simulate_machines(30, 99, classes=True), 0
    for seed in range(3):
        training = simulate_machines(machine_count, seed, classes=True)
        model = SignalClassifier(**SMALL_MODEL).fit(training)
        for target in (0.6, 0.85):
            try:
                tuned = tsclf.tune_thresholds(model, precision={"bad": target}).estimator
            except InputError:
                continue
            feasible_count += 1
            assert np.mean(new.labels[tuned.predict(new) == "bad"] == "bad") >= target
    assert bool(feasible_count) == (machine_count > 1)


def test_random_labels_with_rounded_copies_score_at_chance():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(200, 30)), np.tile(rng.integers(2, size=200), 2)
    model = SignalClassifier(features="samples").fit(np.vstack([X, X.round(5)]), labels)
    assert compute_held_out_accuracy(model, labels) == pytest.approx(0.5, abs=0.1)
    with pytest.raises(InputError, match="precision"):
        tsclf.tune_thresholds(model, precision={1: 0.8})


def test_random_labels_of_overlapping_windows_score_at_chance():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(30, 200)).cumsum(axis=1) + rng.normal(0, 50, (30, 1))
    X = sliding_window_view(walks, 50, axis=1)[:, ::10].reshape(-1, 50)
    labels = (np.arange(30) % 2).repeat(16)
    model = SignalClassifier(**SMALL_MODEL).fit(X, labels)
    assert model.record_.held_out.series.frame["unit"].nunique() == 30
    assert compute_held_out_accuracy(model, labels) < 0.5 + 2 * 0.5 / np.sqrt(30)


def test_a_chance_imbalance_of_a_few_series_does_not_score_above_chance():
    """These labels have a majority of 65%, which a fair coin often gives."""
    accuracies = []
    for seed in range(20):
        labels = (np.arange(20) < (7 if seed % 2 else 13)).astype(int)
        X = np.random.default_rng(seed).normal(size=(20, 12))
        model = SignalClassifier(features="samples", n_jobs=1).fit(X, labels)
        accuracies.append(compute_held_out_accuracy(model, labels))
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("folds", [1, 5])
def test_forward_validation_never_sees_a_later_part(folds):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    y = rng.normal(X.mean(axis=1), 0.2)
    model = SignalRegressor(validation="time", folds=folds, members="linear", **SMALL_MODEL)
    before = model.fit(X, y).record_
    X[-20:], y[-20:] = 5 * X[-20:], y[-20:] + 3
    after = model.fit(X, y).record_
    is_earlier = before.held_out_rows < 360
    np.testing.assert_allclose(
        after.held_out_predictions[is_earlier], before.held_out_predictions[is_earlier], atol=0.02
    )


def test_two_groups_do_not_fit_an_offset_or_a_scale():
    rng, groups = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(rng.normal(size=(200, 1)), 1, (200, 12))
    y = X.mean(axis=1) + 3 * groups
    model = SignalRegressor(**SMALL_MODEL).fit(X, y, groups)
    weights = model.record_.learners["weight"]
    assert 0 < weights.min() <= weights.max() < 0.5
    assert np.polyfit(y - 3 * groups, model.predict(X), 1) == pytest.approx([1, 1.5], abs=0.2)


def test_a_category_matches_whether_it_is_read_as_text_or_as_a_number():
    rng = np.random.default_rng(0)
    categories = rng.choice(["1", "2", "3", "A", "B"], 200)
    signals = replace(tsclf.read(rng.normal(size=(200, 8))), labels=categories)
    model = SignalClassifier(**SMALL_MODEL).fit(
        replace(signals, side=pd.DataFrame({"c": categories}))
    )
    new = signals[np.char.isdigit(categories)]
    assert model.score(replace(new, side=pd.DataFrame({"c": new.labels.astype(float)}))) == 1


def test_trees_get_a_bounded_number_of_many_category_indicators():
    rng = np.random.default_rng(0)
    side = pd.DataFrame(rng.integers(100, size=(300, 20)).astype(str)).add_prefix("c")
    side["telling"] = rng.choice(["a", "b"], 300)
    signals = replace(
        tsclf.read(rng.normal(size=(300, 8))), side=side, labels=side["telling"].to_numpy()
    )
    model = SignalClassifier(members="lightgbm", **SMALL_MODEL).fit(signals)
    [[trees]] = model.model_.ensemble.predictors
    assert trees.booster.num_feature() <= 600
    assert model.score(signals) == 1


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
@pytest.mark.parametrize("process", validation.PROCESSES)
def test_reports_agree_with_fresh_data(process):
    numbers = validation.run_regression(process, 8, 4, **SMALL_MODEL)
    classes = validation.run_classification(process, 8, 4, **SMALL_MODEL)
    for optimism, standard_error in (numbers.optimism, classes.optimism):
        assert optimism <= 3 * standard_error
    assert numbers.promises.mean() >= 0.87
    assert classes.promises.all()
