"""The scikit-learn estimators, their model file and their streams."""

from tsclf.estimators.base import SignalEstimator
from tsclf.estimators.classifier import SignalClassifier
from tsclf.estimators.loading import ESTIMATORS, load
from tsclf.estimators.regressor import SignalRegressor

__all__ = ["ESTIMATORS", "SignalClassifier", "SignalEstimator", "SignalRegressor", "load"]
