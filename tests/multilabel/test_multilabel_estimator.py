import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier

import tsclf
from tsclf import InputError, SignalClassifier, TsclfWarning
from tsclf.core.label_sets import build_indicators

QUICK = {"features": "samples", "members": ["linear"], "n_jobs": 1}


@pytest.fixture(scope="module")
def model(make_faults):
    return SignalClassifier(features="samples", n_jobs=1).fit(*make_faults())


def test_predictions_have_the_columns_of_y(model, make_faults):
    X, y = make_faults(seed=1)
    predicted, proba, frame = model.predict(X), model.predict_proba(X), model.predict_frame(X)
    assert model.classes_.tolist() == list(y) == ["hum", "spike", "drift"]
    assert roc_auc_score(y, proba, average=None).min() > 0.97
    assert list(frame) == ["id", "prediction", "proba_hum", "proba_spike", "proba_drift"]
    assert {"", "drift;hum"} <= set(frame["prediction"])
    np.testing.assert_array_equal(predicted, proba >= 0.5)
    np.testing.assert_array_equal(predicted, build_indicators(frame["prediction"], list(y)))
    np.testing.assert_array_equal(predicted, model.predict_frame(X, hard=True).iloc[:, 2:])
    expected = accuracy_score(y, predicted)
    assert model.score(X, y) == model.score(X, y.to_numpy()) == expected
    assert model.score(X, y.iloc[:, ::-1]) == expected


def test_a_saved_model_keeps_its_labels_and_predictions(make_faults, tmp_path):
    X, y = make_faults()
    indicators = np.tile(y.to_numpy(bool), 4)  # Column 10 sorts before column 2 as text.
    fitted = SignalClassifier(features="samples", n_jobs=1).fit(X, sparse.csr_array(indicators))
    fitted.save(tmp_path / "model.tsclf")
    loaded = tsclf.load(tmp_path / "model.tsclf")
    assert loaded.classes_.tolist() == list(range(12))
    assert loaded.predict(X).dtype == bool
    assert (loaded.predict(X) == indicators).mean(axis=0).min() > 0.9
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))


@pytest.mark.parametrize("class_weight", [None, "balanced", {"drift": 5}])
@pytest.mark.parametrize("member", ["lightgbm", "linear", "network"])
def test_each_learner_is_calibrated_under_class_weights(member, class_weight, make_faults):
    options = QUICK | {"members": [member], "class_weight": class_weight, "folds": 2}
    model = SignalClassifier(**options, network={"hidden": [16]}).fit(*make_faults(400, noise=1.5))
    X, y = make_faults(1_000, seed=1, noise=1.5)
    proba = model.predict_proba(X)
    assert roc_auc_score(y, proba) > 0.88
    np.testing.assert_allclose(proba.mean(axis=0), y.mean(), atol=0.07)


@pytest.mark.parametrize(
    "member", [ExtraTreesClassifier(20), OneVsRestClassifier(LogisticRegression())]
)
def test_a_scikit_learn_estimator_is_a_learner(member, make_faults):
    model = SignalClassifier(**QUICK | {"members": [member], "folds": 2}).fit(*make_faults())
    X, y = make_faults(seed=1)
    assert roc_auc_score(y, model.predict_proba(X)) > 0.95


def test_trees_start_from_the_frequency_of_each_label(make_faults):
    X, y = make_faults()
    options = {"members": ["lightgbm"], "calibrate": False, "class_weight": None}
    trees = {"num_iterations": 2, "learning_rate": 1e-6}
    model = SignalClassifier(**QUICK | options, lightgbm=trees).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:1])[0], y.mean(), atol=0.005)


def test_trees_rank_the_features_of_a_limited_budget(make_faults):
    model = SignalClassifier(**QUICK | {"members": ["lightgbm"]}, max_features=6)
    X, y = make_faults(seed=1)
    assert roc_auc_score(y, model.fit(*make_faults()).predict_proba(X), average=None).min() > 0.7
    assert len(model.feature_importances_) <= 6


@pytest.mark.parametrize(("label_count", "frequency"), [(6, 0.3), (20, 0.04)])
def test_random_label_sets_score_chance(label_count, frequency):
    scores = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(200, 16)), rng.random((200, label_count)) < frequency
        y = y[:, y.sum(axis=0) > 2]
        record = SignalClassifier(features="samples", n_jobs=1).fit(X, y).record_
        scores.append(roc_auc_score(y[record.held_out_rows], record.held_out_predictions))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.03)


def test_constant_and_single_labels_keep_their_columns(make_faults):
    X, y = make_faults()
    y = y.assign(never=0, always=1, once=(np.arange(len(y)) == 0).astype(int))
    with pytest.warns(TsclfWarning) as caught:
        model = SignalClassifier(features="samples", n_jobs=1).fit(X, y)
    assert [str(each.message).partition(" occurs")[0] for each in caught] == [
        "The label 'never', 'once'",
        "The label 'always'",
    ]
    proba = model.predict_proba(make_faults(seed=1)[0])
    assert proba[:, 3].max() < 0.01 < 0.99 < proba[:, 4].min()
    assert proba[:, 5].mean() < 0.05


def test_a_frame_of_indicators_is_joined_by_id(make_faults):
    X, y = make_faults()
    ids = [f"s{row}" for row in range(len(X))]
    frame, shuffled = pd.DataFrame(X, ids), y.set_axis(ids).sample(frac=1, random_state=0)
    assert SignalClassifier(**QUICK).fit(frame, shuffled).score(frame, shuffled) > 0.8


def test_a_refit_on_classes_is_a_classifier_again(make_faults):
    X, y = make_faults()
    model = SignalClassifier(**QUICK).fit(X, y).fit(X, y["hum"])
    assert model.predict(X).shape == (len(X),)


def test_label_sets_without_the_task_get_a_warning(make_faults):
    X, y = make_faults()
    classes = np.array(["none", "hum", "spike", "hum;spike"])[y["hum"] + 2 * y["spike"]]
    with pytest.warns(TsclfWarning, match="'hum;spike' joins labels .* task='multilabel'"):
        SignalClassifier(**QUICK).fit(X, classes)


def test_the_selector_keeps_the_features_of_each_label(make_faults):
    y = make_faults()[1]
    X = np.random.default_rng(1).normal(np.pad(y, ((0, 0), (2, 0))), 0.5)
    selector = tsclf.RelevanceSelector(0.001, min_features=1).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [2, 3, 4]
    assert selector.relevance_table_["relevant_spike"].tolist() == [False] * 3 + [True, False]
    assert tsclf.FeatureExtractor("minimal").fit_transform(X, y).shape == (240, 10)


def test_cross_validation_scores_roc_auc(make_faults):
    scores = cross_val_score(SignalClassifier(**QUICK), *make_faults(), cv=2, scoring="roc_auc")
    assert scores.min() > 0.95


def test_explanations_and_saliency_follow_one_label(model, make_faults):
    X, y = make_faults(seed=1, noise=0.1)
    spikes, clean = X[(y["spike"] == 1) & (y["hum"] == 1)][:5], X[y.sum(axis=1) == 0][:5]
    assert set(model.saliency(spikes, label="spike")[:, 0].argmax(axis=1)) <= {20, 21}
    explanations = model.explain(spikes, 1, label="spike")
    assert set(explanations["explained"]) == {"spike"}
    assert (explanations["typical_1"] > explanations["rival_typical_1"] + 2).all()
    assert (explanations["contribution_1"] > 0).all()
    assert set(model.explain(spikes, 1)["explained"]) <= {"hum", "spike", "drift"}
    assert model.explain(clean, 1)["explained"].str.startswith("not ").all()
    assert (model.saliency(clean).sum(axis=(1, 2)) > 0).all()
    with pytest.raises(InputError, match="Unknown class 'spoke' in label"):
        model.explain(spikes, label="spoke")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda y: y * 2, {}, "must hold only 0 and 1"),
        (lambda y: y.where(y > 0), {}, "must hold only 0 and 1"),
        (lambda y: y * 0, {}, "all 240 series is empty"),
        (lambda y: y[:-1].to_numpy(), {}, "y has 239 values"),
        (lambda y: y.rename(columns={"hum": "a;b"}), {}, "got 'a;b'"),
        (lambda y: np.eye(len(y)), {}, "look like ids"),
        (lambda y: y, {"sampler": "smote"}, "sampler='smote' does not apply to multilabel"),
        (lambda y: y, {"class_weight": {"hiss": 2}}, "names no class with 'hiss'"),
        (lambda y: y, {"members": [LogisticRegression()]}, "cannot predict this kind of target"),
    ],
)
def test_invalid_input_is_rejected(change, options, message, make_faults):
    X, y = make_faults()
    with pytest.raises(InputError, match=message):
        SignalClassifier(**QUICK | options).fit(X, change(y))
