import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tsclf
from tsclf import InputError, SignalClassifier, TsclfWarning


@pytest.fixture(scope="module")
def model(waves):
    X, y = waves()
    return SignalClassifier(members=["lightgbm", "linear", "network"]).fit(X, np.array([*"abc"])[y])


def test_new_series_are_classified(model, waves):
    X, y = waves(seed=1)
    assert np.mean(model.predict(X) == model.classes_[y]) > 0.95


def test_prediction_is_independent_of_the_batch(model, waves):
    X, _ = waves(12, seed=1)
    alone = np.concatenate([model.predict_proba([samples]) for samples in X])
    np.testing.assert_allclose(alone, model.predict_proba(X), rtol=1e-9)


def test_a_saved_model_predicts_the_same_and_holds_no_pickle(model, waves, tmp_path):
    model.save(tmp_path / "model.tsclf")
    X, _ = waves(seed=1)
    loaded = tsclf.load(tmp_path / "model.tsclf")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    names = zipfile.ZipFile(tmp_path / "model.tsclf").namelist()
    assert {name.rpartition(".")[2] for name in names} == {"json", "npy", "txt"}


@pytest.mark.parametrize("count", [60, 22_000])
def test_the_same_seed_gives_the_same_file_on_any_cores(waves, tmp_path, count):
    X, y = waves(count, length=12, noise=1.5)
    quick = {"lightgbm": {"num_iterations": 20}, "network": {"effort": 0.05}}
    files = []
    for seed, jobs in ((0, 1), (0, 3), (1, 2)):
        model = SignalClassifier(
            features="minimal,samples", random_state=seed, n_jobs=jobs, **quick
        )
        model.fit(X, y).save(tmp_path / "model")
        files.append((tmp_path / "model").read_bytes())
    assert [files[0] == other for other in files[1:]] == [True, False]


def test_prediction_computes_only_the_features_in_use(waves):
    model = SignalClassifier(max_features=5, folds=1).fit(*waves())
    assert len(model.plan_.names) <= 5


def test_channels_and_unequal_lengths(waves):
    X, y = waves(length=60)
    series = [np.stack([np.ones(60), x])[:, : 45 + row % 15] for row, x in enumerate(X)]
    assert SignalClassifier().fit(series[:60], y[:60]).score(series[60:], y[60:]) > 0.9


def test_twenty_series_are_enough_for_lightgbm_alone(waves):
    model = SignalClassifier(members=["lightgbm"]).fit(*waves(20, classes=2))
    assert model.score(*waves(classes=2, seed=1)) > 0.9
    assert "passed the relevance tests" in model.record_.notes[-1]


@pytest.mark.parametrize("sampler", ["none", "over", "under", "smote"])
@pytest.mark.parametrize("members", [1, 2])
def test_a_tiny_class_works_and_is_named(waves, sampler, members):
    X, y = waves(40, classes=2)
    y[:members] = 7
    with pytest.warns(TsclfWarning, match="'7' has only one or two"):
        model = SignalClassifier(features="minimal", sampler=sampler).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 7]
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("balance", [{"class_weight": "balanced"}, {"sampler": "smote"}])
def test_probabilities_follow_the_true_class_shares(balance):
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.1).astype(int)
    X = rng.normal(0.3 * y[:, None], 1, (4000, 10))
    model = SignalClassifier(features="minimal", **balance).fit(X[:1000], y[:1000])
    assert model.predict_proba(X[1000:])[:, 1].mean() == pytest.approx(0.1, abs=0.025)


def test_input_of_another_length_or_scale_warns_or_raises(model, waves):
    with pytest.warns(TsclfWarning, match="length far from"):
        model.predict(list(waves(3, length=400)[0]))
    with pytest.raises(InputError, match="expecting 40"):
        model.predict(waves(3)[0].T)
    with pytest.warns(TsclfWarning, match="scale far from"):
        model.predict(waves(3)[0] * 1000)


def test_preprocessing_is_stored_in_the_model(waves, tmp_path):
    SignalClassifier(features="efficient", preprocess=["zscore"]).fit(*waves()).save(tmp_path / "m")
    X, y = waves(seed=1)
    assert tsclf.load(tmp_path / "m").score(1000 * X + 5, y) > 0.9


def test_side_columns_reach_the_model_and_an_unseen_category_is_fine():
    noise = list(np.random.default_rng(0).normal(size=(60, 8)))
    frame = pd.DataFrame({"signal": noise, "site": ["x", "y"] * 30, "label": [0, 1] * 30})
    model = SignalClassifier(features="minimal").fit(tsclf.read(frame, side="site"))
    new = tsclf.read(frame[:3].assign(site=["y", "x", "z"]), side="site")
    assert model.predict(new)[:2].tolist() == [1, 0]
    assert model.explain(new, 1)["feature_1"][0].startswith("site=")


def test_a_custom_calculator_is_passed_again_to_load(waves, tmp_path):
    def count_crossings(x):
        return np.sum(np.diff(np.sign(x)) != 0)

    count_crossings.fctype = "simple"
    X, y = waves(noise=0.01)
    SignalClassifier(features={count_crossings: None}).fit(X, y).save(tmp_path / "m")
    with pytest.raises(InputError, match="custom calculators 'count_crossings'"):
        tsclf.load(tmp_path / "m")
    assert tsclf.load(tmp_path / "m", custom=[count_crossings]).score(X, y) > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lightgbm": {"num_leafs": 4}}, "Unknown LightGBM parameter 'num_leafs'. Did you mean"),
        ({"lightgbm": {"n_estimators": 4}}, "alias. Write 'num_iterations'"),
        ({"lightgbm": {"is_unbalance": True}}, "Use class_weight"),
        ({"lightgbm": {"num_leaves": 1}}, "LightGBM rejects"),
        ({"network": {"hiden": [4]}}, "Did you mean 'hidden'"),
        ({"features": "minimall"}, "Did you mean 'minimal'"),
        ({"class_weight": {9: 2.0}}, "names no class with 9"),
        ({"distributed": True}, "needs scheduler="),
    ],
)
def test_bad_settings_are_named(waves, settings, message):
    with pytest.raises(InputError, match=message):
        SignalClassifier(**{"features": "minimal"} | settings).fit(*waves(30))


def test_a_damaged_file_never_loads_as_another_model(model, waves, tmp_path):
    model.save(tmp_path / "model")
    reference, (X, _) = (tmp_path / "model").read_bytes(), waves(3)
    for index in np.linspace(0, len(reference) - 30, 12).astype(int):
        for content in (reference[:index], reference[:index] + b"?" * 9 + reference[index + 9 :]):
            (tmp_path / "damaged").write_bytes(content)
            try:
                loaded = tsclf.load(tmp_path / "damaged")
            except InputError as error:
                assert "damaged is damaged" in str(error)
            else:
                np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.fixture(scope="module")
def table(waves):
    """A wide frame of two channels with ids in its index, its labels, and a model of them."""
    X, y = waves(length=24)
    columns = [f"{channel}_{k}" for channel in "xy" for k in range(12)]
    frame = pd.DataFrame(X, [f"s{row}" for row in range(len(X))], columns)
    labels = pd.Series(y, frame.index)
    return frame, labels, SignalClassifier(features="samples").fit(frame, labels[::-1])


def test_labels_and_columns_are_matched_by_name(table, tmp_path):
    frame, labels, model = table
    assert model.score(frame, labels.sample(frac=1, random_state=0)) > 0.9
    model.save(tmp_path / "model")
    loaded, shuffled = tsclf.load(tmp_path / "model"), frame.sample(frac=1, axis=1, random_state=0)
    assert (loaded.feature_names_in_.tolist(), loaded.n_features_in_) == (list(frame), 24)
    assert loaded.plan_.channels == ["x", "y"]
    shuffled.to_csv(tmp_path / "new.csv", index=False)
    expected = model.predict_proba(frame)
    for X in (shuffled, pa.table(shuffled.to_dict("list")), frame.to_numpy()):
        np.testing.assert_array_equal(loaded.predict_proba(X), expected)
    np.testing.assert_allclose(tsclf.predict(loaded, tmp_path / "new.csv").iloc[:, 2:], expected)
    with pytest.raises(InputError, match="y_3"):
        model.predict(frame.drop(columns="y_3"))


def test_a_long_frame_is_joined_to_its_labels_by_id(waves):
    X, y = waves(60, length=12)
    order = np.random.default_rng(0).permutation(60)
    frame = pd.DataFrame({"id": order.repeat(12), "time": np.tile(range(12), 60)})
    signals = tsclf.read(frame.assign(value=X[order].ravel()))
    joined = SignalClassifier(features="samples").fit(signals, pd.Series(y))
    paired = SignalClassifier(features="samples").fit(signals, y[signals.ids])
    np.testing.assert_array_equal(joined.predict_proba(X), paired.predict_proba(X))


def test_importances_identify_the_informative_channel(tmp_path):
    y = np.arange(80) % 2
    X = np.random.default_rng(0).normal(np.outer(y, [0, 2])[..., None], 1, (80, 2, 16))
    SignalClassifier(features="minimal").fit(X, y).save(tmp_path / "model")
    loaded = tsclf.load(tmp_path / "model")
    assert loaded.feature_importances_.sum() == pytest.approx(1)
    assert loaded.feature_importances_.filter(like="channel_1").sum() > 0.8
    assert np.abs(loaded.saliency(X[:4])).sum(axis=(0, 2)).argmax() == 1


@pytest.mark.parametrize("kind", [SignalClassifier, tsclf.SignalRegressor])
def test_weights_decide_between_labels_that_disagree(kind):
    side, is_honest = np.arange(200) % 2, np.arange(200) < 100
    X = np.random.default_rng(0).normal(3 * side[:, None], 1, (200, 8))
    y = np.where(is_honest, side, 1 - side)
    for weights, expected in ((1 + 20 * is_honest, side), (1.0 * ~is_honest, 1 - side)):
        actual = kind(features="minimal").fit(X, y, sample_weight=weights).predict(X)
        assert np.mean(actual.round() == expected) > 0.95
    with pytest.raises(InputError, match="not negative"):
        kind().fit(X, y, sample_weight=-np.ones(200))


def test_the_model_file_names_its_fields(model, tmp_path):
    model.save(tmp_path / "model")
    fields = json.loads(zipfile.ZipFile(tmp_path / "model").read("model.json"))
    assert fields.pop("format") == 3
    assert set(fields) == {
        *("task", "classes", "class_type", "plan", "side", "ensemble", "importance"),
        *("settings", "schema", "input_count", "input_columns", "training_range", "typical"),
        *("rule", "transitions", "fingerprint", "held_out", "versions"),
    }
    with zipfile.ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("model.json", json.dumps(fields | {"format": 4}))
    with pytest.raises(InputError, match="format 4"):
        tsclf.load(tmp_path / "later")
