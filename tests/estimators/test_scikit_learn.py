import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import tsclf
from tsclf import FeatureExtractor, RelevanceSelector, SignalClassifier, SignalRegressor

pytestmark = pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")

CANNOT_APPLY = {
    "check_class_weight_classifiers": "calibration puts the true class shares back, by design",
    "check_sample_weight_equivalence_on_dense_data": "weights and repeats give different folds",
}
QUICK = {"features": "minimal,samples", "lightgbm": {"num_iterations": 10}, "n_jobs": 1}


@parametrize_with_checks(
    [
        SignalClassifier(**QUICK),
        SignalRegressor(**QUICK),
        FeatureExtractor("minimal"),
        RelevanceSelector(),
    ],
    expected_failed_checks=lambda estimator: CANNOT_APPLY,
    xfail_strict=True,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_in_a_grid_search(waves):
    steps = FeatureExtractor(), RelevanceSelector(), StandardScaler(), LogisticRegression()
    grid = {"featureextractor__features": ["minimal", "efficient"]}
    search = GridSearchCV(make_pipeline(*steps), grid, cv=2, error_score="raise").fit(*waves())
    assert search.best_params_ == {"featureextractor__features": "efficient"}
    assert search.score(*waves(seed=1)) > 0.9


def test_the_classifier_in_a_grid_search_and_on_signals(waves):
    X, y = waves()
    model = SignalClassifier(members=["linear"])
    search = GridSearchCV(model, {"features": ["minimal", "efficient"]}, cv=2).fit(X, y)
    assert search.best_params_ == {"features": "efficient"}
    groups = np.arange(len(y)) // 10
    scores = cross_val_score(
        search.best_estimator_, tsclf.read(X), y, groups=groups, cv=GroupKFold(2)
    )
    assert scores.min() > 0.9


def test_frames_have_tsfresh_column_names(waves):
    X, y = waves()
    pipeline = make_pipeline(FeatureExtractor(), RelevanceSelector()).set_output(transform="pandas")
    kept = pipeline.fit_transform(X, y)
    assert set(kept) == set(tsclf.select_features(tsclf.extract_features(X), y))


def test_gaps_are_filled_from_the_training_rows():
    training = pd.DataFrame({"a": [1.0, 2, 3, 11, 12, 13, np.nan]})
    selector = RelevanceSelector().fit(training, [0, 0, 0, 1, 1, 1, 1])
    new = pd.DataFrame({"a": [np.nan, np.inf, -np.inf, 500]})
    assert selector.transform(new).ravel().tolist() == [7, 13, 1, 500]


def test_selector_keeps_min_features():
    X = np.column_stack([np.ones(6), [3, 1, 5, 2, 6, 4], np.arange(6)])
    with pytest.warns(tsclf.TsclfWarning, match="1 best ranked"):
        selector = RelevanceSelector(min_features=1).fit(X, [0, 0, 0, 1, 1, 1])
    assert selector.get_support(indices=True).tolist() == [2]


def test_grid_search_sets_nested_lightgbm_parameters(waves):
    table = {"num_iterations": 5}
    model = SignalClassifier(features="minimal", members=["lightgbm"], lightgbm=table, folds=1)
    search = GridSearchCV(model, {"lightgbm__num_leaves": [2, 7]}, cv=2, error_score="raise")
    best = search.fit(*waves()).best_estimator_
    assert best.lightgbm == table | {"num_leaves": best.get_params()["lightgbm__num_leaves"]}
    assert table == {"num_iterations": 5}
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize("kind", [SignalClassifier, SignalRegressor, FeatureExtractor])
def test_clone_shares_client_and_pickle_omits_it(kind, cluster, waves):
    from distributed import Client

    X, y = waves()
    with Client(cluster.address, set_as_default=False) as client:
        twin = clone(kind(features="minimal", scheduler=client))
        assert twin.scheduler is client
        fitted = twin.fit(X, y)
        call = "transform" if kind is FeatureExtractor else "predict"
        expected, stored = getattr(fitted, call)(X), pickle.dumps(fitted)
        assert fitted.scheduler is client
    np.testing.assert_array_equal(getattr(pickle.loads(stored), call)(X), expected)


def test_transformers_match_columns_by_name(waves):
    X, y = waves(length=8)
    names = [f"{channel}_{k}" for channel in "xy" for k in range(4)]
    frame = pd.DataFrame(X, [f"s{row}" for row in range(len(X))], names)
    extractor = FeatureExtractor("minimal").set_output(transform="pandas").fit(frame)
    features = extractor.transform(frame)
    assert (extractor.feature_names_in_.tolist(), extractor.plan_.channels) == (names, ["x", "y"])
    pd.testing.assert_frame_equal(extractor.transform(frame[names[::-1]]), features)

    labels = pd.Series(y, frame.index)[::-1]
    selector, expected = (
        RelevanceSelector().fit(features, labels),
        RelevanceSelector().fit(features, y),
    )
    pd.testing.assert_frame_equal(selector.relevance_table_, expected.relevance_table_)
    np.testing.assert_array_equal(
        selector.transform(features.iloc[:, ::-1]), expected.transform(features)
    )
    with pytest.raises(tsclf.InputError, match="another order"):
        make_pipeline(extractor, LogisticRegression()).fit(frame, labels)
