"""scikit-learn estimators in `members`, and imbalanced-learn objects as `sampler`."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import ClusterCentroids
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
)
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import tsclf
from tsclf import InputError, SignalClassifier, SignalRegressor
from tsclf.learners.sklearn_persistence import dump_estimator, load_estimator


class CustomClassifier(LogisticRegression):
    pass


class DropLastRow:
    def fit_resample(self, X, y):
        return X[:-1], y[:-1]


@pytest.fixture(scope="module")
def shifts():
    """Three imbalanced classes with text labels, which differ in their level."""
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 300, p=[0.6, 0.3, 0.1])
    return rng.normal(1.5 * codes[:, None], 1, (300, 12)), np.array(list("abc"))[codes]


@pytest.mark.parametrize(
    "estimator",
    [
        ExtraTreesClassifier(20),
        HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5),
        KNeighborsClassifier(algorithm="brute"),
        RidgeClassifier(),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_classifier_is_a_learner_and_survives_saving(shifts, estimator, tmp_path):
    X, y = shifts
    model = SignalClassifier(features="samples", members=[estimator]).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.8
    assert not hasattr(estimator, "classes_")
    model.save(tmp_path / "model")
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(tsclf.load(tmp_path / "model").predict_proba(X), expected)
    np.testing.assert_array_equal(clone(model).fit(X[:200], y[:200]).predict_proba(X), expected)
    names = zipfile.ZipFile(tmp_path / "model").namelist()
    assert {name.rpartition(".")[2] for name in names} == {"json", "npy"}


@pytest.mark.parametrize("estimator", [GradientBoostingRegressor(n_estimators=30), SVR()], ids=repr)
def test_a_regressor_is_a_learner_and_explains_its_predictions(estimator, tmp_path):
    X = np.random.default_rng(0).normal(size=(250, 6))
    y = 10 + 3 * X[:, 2]
    model = SignalRegressor(features="samples", members=[estimator]).fit(X[:200], y[:200])
    model.save(tmp_path / "model")
    model = tsclf.load(tmp_path / "model")
    assert model.score(X[200:], y[200:]) > 0.8
    top_feature = model.feature_importances_.idxmax()
    assert model.explain(X[[y.argmax()]], 1)["feature_1"].tolist() == [top_feature]
    column = model.plan_.compute(tsclf.read(X))[:, model.plan_.names.index(top_feature)]
    np.testing.assert_allclose(column, X[:, 2])


def test_train_stacks_an_estimator_with_named_learners(shifts, tmp_path):
    frame = pd.DataFrame(shifts[0]).assign(label=shifts[1])
    members = {"lightgbm": 1, ExtraTreesClassifier(10): 3}
    run = tsclf.train(frame, out=tmp_path, features="minimal", members=members, calibrate=False)
    assert tsclf.load(run.model).model_.ensemble.weights.learner_weights.tolist() == [0.25, 0.75]
    assert np.mean(tsclf.predict(run.model, frame)["prediction"] == shifts[1]) > 0.95


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SignalClassifier(members=[SVR()]), "SVR.*cannot predict"),
        (SignalRegressor(members=[RidgeClassifier()]), "RidgeClassifier.*cannot predict"),
        (SignalClassifier(members=["lightgmb"]), "Did you mean 'lightgbm'"),
        (SignalClassifier(members=[3]), "members"),
        (SignalClassifier(sampler=SVR()), "sampler"),
    ],
)
def test_an_unsuitable_member_or_sampler_is_rejected(shifts, model, message):
    with pytest.raises(InputError, match=message):
        model.fit(shifts[0], np.arange(300) % 2)


def test_an_unknown_type_loads_only_if_trusted(shifts, tmp_path):
    model = SignalClassifier(features="minimal", members=[CustomClassifier()]).fit(*shifts)
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match=r"untrusted type.*CustomClassifier.*trusted="):
        tsclf.load(tmp_path / "model")
    loaded = tsclf.load(tmp_path / "model", trusted=[f"{__name__}.CustomClassifier"])
    np.testing.assert_array_equal(loaded.predict(shifts[0]), model.predict(shifts[0]))


@pytest.mark.parametrize("field", ["children_left", "feature"])
def test_a_tree_with_a_damaged_index_is_rejected(shifts, field):
    forest = ExtraTreesClassifier(3, random_state=0).fit(*shifts)
    getattr(forest.estimators_[1].tree_, field)[0] = 10**6
    with pytest.raises(ValueError, match="index outside"):
        load_estimator(dump_estimator(forest), ())


@pytest.mark.parametrize("sampler", [SMOTETomek(), ClusterCentroids(), DropLastRow()])
def test_any_sampler_keeps_the_true_priors(shifts, sampler):
    X, y = shifts
    model = SignalClassifier(features="minimal", sampler=sampler, members=["lightgbm", "linear"])
    proba = model.fit(X[:200], y[:200]).predict_proba(X[200:])
    assert model.score(X[200:], y[200:]) > 0.9
    np.testing.assert_allclose(proba.mean(0), (y[200:, None] == model.classes_).mean(0), atol=0.06)


def test_a_sampler_object_equals_the_named_sampler(shifts):
    named, custom = (
        SignalClassifier(features="minimal", sampler=sampler).fit(*shifts).predict_proba(shifts[0])
        for sampler in ("over", RandomOverSampler())
    )
    np.testing.assert_array_equal(custom, named)
