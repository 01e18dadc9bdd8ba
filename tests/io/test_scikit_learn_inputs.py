"""Inputs and parameters that scikit-learn's own estimators accept."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import cross_val_predict

import tsclf

pytestmark = pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")

Y = np.array(["rest", "walk"] * 20)
X = np.random.default_rng(0).normal(5 * (Y == "walk")[:, None], 1, (40, 16))
SETTINGS = {"features": "minimal", "members": "linear", "folds": 2, "n_jobs": 1}


def test_text_class_weights_in_cross_val_predict():
    model = tsclf.SignalClassifier(class_weight={"rest": 1, "walk": 2}, **SETTINGS)
    np.testing.assert_array_equal(cross_val_predict(model, X, Y, cv=2), Y)


@pytest.mark.parametrize("columns", ["signal", ["signal"]])
def test_column_of_arrays_in_a_column_transformer(columns):
    transformer = ColumnTransformer([("features", tsclf.FeatureExtractor("minimal"), columns)])
    features = transformer.fit_transform(pd.DataFrame({"signal": list(X), "age": 30}))
    np.testing.assert_array_equal(features, tsclf.FeatureExtractor("minimal").fit_transform(X))


def test_random_state_object():
    first, second = (
        tsclf.SignalClassifier(random_state=np.random.RandomState(0), **SETTINGS).fit(X, Y)
        for _ in range(2)
    )
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))
