import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf import InputError, SignalClassifier, SignalRegressor
from tsclf.core.config.model import ModelConfig
from tsclf.core.signals import Schema
from tsclf.execution import Executor
from tsclf.features.defaults import build_candidate_plan
from tsclf.learners.lightgbm.parameters import validate_parameters
from tsclf.pipeline.training import train_model
from tsclf.pipeline.tuning import TrialRunner
from tsclf.store import MemoryDataset
from tsclf.tasks.classification.labels import find_classes

pytestmark = pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")

RNG = np.random.default_rng(0)
QUICK = {"features": "summaries", "lightgbm": {"num_iterations": 20}}


def train(data, config):
    return train_model(data, Schema(), config, Executor(1), "classification")[1]


def create_dataset(X, y):
    return MemoryDataset(tsclf.read(pd.DataFrame({"x": list(X), "label": y})), Executor(1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(
            ({"lightgbm": {name: 0.3}}, f"'{name}'.*(no effect|set by tsclf)")
            for name in ("top_rate", "drop_rate", "weight_column", "predict_contrib", "header")
        ),
        ({"lightgbm": {"cat_l2": 1}}, "no effect"),
        ({"lightgbm": {"bagging_freq": 2}}, "needs a bagging_fraction"),
        ({"lightgbm": {"bagging_fraction": 0.5, "data_sample_strategy": "goss"}}, "no goss"),
        ({"distributed": True}, "needs scheduler="),
        ({"members": ["summary"], "features": "minimal"}, "needs 'summaries'"),
    ],
)
def test_invalid_settings_raise_before_extraction(waves, settings, message):
    data = create_dataset(*waves(30))
    with pytest.raises(InputError, match=message):
        train(data, ModelConfig(**settings))
    assert not data.tables


def test_a_parameter_is_taken_where_it_has_an_effect(waves):
    goss = {"data_sample_strategy": "goss", "top_rate": 0.3, "num_iterations": 5}
    assert SignalClassifier(features="summaries", lightgbm=goss).fit(*waves()).classes_.size == 3


def test_alias_is_rejected_without_lightgbm_alias_table(monkeypatch):
    monkeypatch.setattr("tsclf.learners.lightgbm.internals.lightgbm", None)
    with pytest.raises(InputError, match="Unknown LightGBM parameter 'n_estimators'"):
        validate_parameters({"n_estimators": 5}, "squared_error")


MEASURED = {
    "weekly cases": RNG.negative_binomial(0.7, 0.03, 1400),
    "heart rates": RNG.normal(75, 8, 3000).round().astype(int),
    "cycles to failure": np.minimum(np.arange(6000) % 200, 125),
    "counts": RNG.poisson(12, 3000),
    "tenths": RNG.integers(0, 15, 500) / 10,
}
CODES = {
    "52 classes of two": np.arange(104) // 2 + 1,
    "52 classes of one or two": np.arange(83) % 52 + 1,
    "largest first": np.repeat(np.arange(1, 51), 1 + 60 // np.arange(1, 51)),
    "scattered codes": RNG.choice(np.arange(100, 4000, 100), 900),
    "text": RNG.poisson(12, 3000).astype(str),
}


@pytest.mark.parametrize("labels", MEASURED.values(), ids=MEASURED)
def test_continuous_labels_raise_unless_task_is_explicit(metadata, labels):
    series = metadata(len(labels), label=labels)
    with pytest.raises(InputError, match="task='regression'"):
        find_classes(series, is_explicit=False)
    assert len(find_classes(series, is_explicit=True)) == len(set(labels))


def test_mostly_unique_labels_always_raise(metadata):
    with pytest.raises(InputError, match="look like ids"):
        find_classes(metadata(100, label=(np.arange(100) % 90).astype(str)), is_explicit=True)


def test_a_countdown_over_windows_looks_continuous(metadata):
    ids, start = np.divmod(np.arange(400), 40)
    with pytest.raises(InputError, match="task='regression'"):
        find_classes(metadata(400, id=ids, label=39 - start, start=start, end=start), False)


@pytest.mark.parametrize("labels", CODES.values(), ids=CODES)
def test_many_real_classes_are_classes(metadata, labels):
    assert len(find_classes(metadata(len(labels), label=labels), False)) == len(set(labels))


@pytest.mark.parametrize("members", ["lightgbm", "linear", "network"])
def test_sample_weights_count_as_repeats_would(members):
    X, y = RNG.normal(size=(300, 6)), np.arange(300) % 2
    model = SignalClassifier(members=members, network={"hidden": [8]}, **QUICK)
    assert model.fit(X, y, sample_weight=1 + 3 * y).predict_proba(X)[:, 1].mean() == pytest.approx(
        0.8, abs=0.04
    )
    # The heavy rows and the light ones disagree about the sign of the effect.
    heavy = np.arange(300) < 150
    X += np.where(heavy, 2, -2)[:, None] * (y[:, None] - 0.5)
    model.fit(X, y, sample_weight=np.where(heavy, 20, 1))
    assert model.score(X[heavy], y[heavy]) > 0.9


def test_many_classes_of_two_series_are_learned():
    shapes, labels = RNG.normal(size=(30, 60)).cumsum(axis=1), np.arange(60) % 30
    model = SignalClassifier().fit(RNG.normal(shapes[labels], 0.5), labels)
    assert model.score(RNG.normal(shapes[labels], 0.5), labels) > 0.9


def test_class_defined_by_channel_correlation():
    y, first = np.arange(160) % 2, RNG.normal(size=(160, 30))
    X = np.stack([first, RNG.normal(first * (2 * y[:, None] - 1), 0.5)], axis=1)
    assert SignalClassifier().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.97


def test_one_informative_channel_is_selected_among_many():
    X, y = RNG.normal(size=(160, 60, 24)), np.arange(160) % 2
    X[:, 41] += 2 * y[:, None] * np.sin(np.arange(24) + 6 * RNG.random((160, 1)))
    assert SignalClassifier().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.95


def test_channels_share_one_budget():
    plans = [
        build_candidate_plan(ModelConfig(), tsclf.read(RNG.normal(size=(8, channels, 128))))
        for channels in (6, 32)
    ]
    assert max(len(plan.features) for plan in plans) < 30_000


def test_large_data_extracts_only_the_chosen_features_and_keeps_a_large_offset_exact():
    y = np.arange(10_000) % 2
    X = RNG.normal(y[:, None], size=(10_000, 12))
    config = ModelConfig(features="samples", max_features=5, members="lightgbm")
    for offset, kind in ((0, np.float32), (1e9, np.float64)):
        data = create_dataset(X + offset, y)
        record = train(data, config)
        [table] = data.tables
        assert (table.values.shape, table.values.dtype) == ((10_000, 5), kind)
        assert np.mean(record.held_out_predictions.argmax(axis=1) == y[record.held_out_rows]) > 0.8


def test_folds_with_very_unequal_groups():
    y = np.arange(60_006) % 2
    model = SignalClassifier(members="lightgbm", **QUICK)
    model.fit(RNG.normal(3 * y[:, None], size=(len(y), 3)), y, groups=np.arange(len(y)) < 6)
    assert model.record_.held_out_rows.tolist() == list(range(len(y)))
    is_correct = model.record_.held_out_predictions.argmax(axis=1) == y
    assert is_correct[:6].all()
    assert model.score(RNG.normal(3 * y[:2000, None], size=(2000, 3)), y[:2000]) > 0.95


def test_tuning_trials_take_the_settings_that_train_will_take(waves):
    data = create_dataset(*waves(2_200, length=8))
    config = ModelConfig(features="summaries", network={"hidden": [4], "effort": 0.01})
    trials = TrialRunner(data, config, Executor(1), "classification")
    assert len(trials.problem.rows) < 2_000
    trained = train(data, config)
    assert [learner.name for learner in trials.learners] == trained.learners["learner"].tolist()
    assert trials.tuned_learner.get_defaults(trials.folds)["early_stopping_round"] > 0


@pytest.mark.parametrize(
    ("loss", "aim"),
    [("squared_error", np.mean), ("absolute_error", np.median), ("poisson", np.mean)],
)
def test_the_loss_decides_between_the_mean_and_the_median(loss, aim):
    level = np.arange(800) % 2
    X, y = RNG.normal(5 * level[:, None], size=(800, 6)), RNG.exponential(1 + 4 * level)
    predicted = SignalRegressor(features="summaries", loss=loss).fit(X, y).predict(X)
    assert predicted[level == 1].mean() == pytest.approx(aim(y[level == 1]), rel=0.1)
    assert loss != "poisson" or predicted.min() > 0


def test_poisson_contributions_are_in_the_targets_unit():
    X = RNG.normal(RNG.normal(size=(300, 1)), 0.1, (300, 6))
    y = RNG.poisson(20 * np.exp(X.mean(axis=1) / 2))
    model = SignalRegressor(loss="poisson", members="lightgbm", **QUICK).fit(X, y)
    added = model.model_.compute_contributions(model.plan_.compute(tsclf.read(X))).sum(axis=1)
    rest = (model.predict(X) - added)[model.predict(X) > 1]
    assert np.ptp(rest) < 1e-6 * np.ptp(added)


def test_a_numeric_target_can_be_tuned(tmp_path):
    y = RNG.normal(size=100)
    frame = pd.DataFrame({"x": list(RNG.normal(y[:, None], size=(100, 8))), "label": y})
    tuned = tsclf.tune(frame, out=tmp_path / "t.toml", task="regression", trials=1, **QUICK)
    assert tuned.comparison.metric == "rmse"
    assert tuned.comparison.after < 0.6
