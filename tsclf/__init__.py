"""Predict classes or numbers from time-series signals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsclf.core.errors import InputError as InputError
    from tsclf.core.errors import SkippedFilesWarning as SkippedFilesWarning
    from tsclf.core.errors import TsclfWarning as TsclfWarning
    from tsclf.core.signals import Signals as Signals
    from tsclf.estimators import SignalClassifier as SignalClassifier
    from tsclf.estimators import SignalRegressor as SignalRegressor
    from tsclf.estimators import load as load
    from tsclf.estimators.transformers import FeatureExtractor as FeatureExtractor
    from tsclf.estimators.transformers import RelevanceSelector as RelevanceSelector
    from tsclf.io import read as read
    from tsclf.tsfresh_api import ComprehensiveFCParameters as ComprehensiveFCParameters
    from tsclf.tsfresh_api import EfficientFCParameters as EfficientFCParameters
    from tsclf.tsfresh_api import MinimalFCParameters as MinimalFCParameters
    from tsclf.tsfresh_api import extract_features as extract_features
    from tsclf.tsfresh_api import from_columns as from_columns
    from tsclf.tsfresh_api import impute as impute
    from tsclf.tsfresh_api.selection import calculate_relevance_table as calculate_relevance_table
    from tsclf.tsfresh_api.selection import extract_relevant_features as extract_relevant_features
    from tsclf.tsfresh_api.selection import select_features as select_features
    from tsclf.workflow.compare import compare as compare
    from tsclf.workflow.demo import demo as demo
    from tsclf.workflow.evaluate import evaluate as evaluate
    from tsclf.workflow.extract import extract as extract
    from tsclf.workflow.predict import predict as predict
    from tsclf.workflow.profile import profile as profile
    from tsclf.workflow.thresholds import tune_thresholds as tune_thresholds
    from tsclf.workflow.train import train as train
    from tsclf.workflow.tune import tune as tune

# A name's module is imported on first use, so that a command loads only what it needs.
_NAMES_BY_MODULE = {
    "estimators": ["SignalClassifier", "SignalRegressor", "load"],
    "core.errors": ["SkippedFilesWarning", "InputError", "TsclfWarning"],
    "tsfresh_api": [
        "ComprehensiveFCParameters",
        "EfficientFCParameters",
        "MinimalFCParameters",
        "extract_features",
        "from_columns",
        "impute",
    ],
    "io": ["read"],
    "tsfresh_api.selection": [
        "calculate_relevance_table",
        "extract_relevant_features",
        "select_features",
    ],
    "core.signals": ["Signals"],
    "estimators.transformers": ["FeatureExtractor", "RelevanceSelector"],
    "workflow.compare": ["compare"],
    "workflow.demo": ["demo"],
    "workflow.evaluate": ["evaluate"],
    "workflow.extract": ["extract"],
    "workflow.predict": ["predict"],
    "workflow.profile": ["profile"],
    "workflow.thresholds": ["tune_thresholds"],
    "workflow.train": ["train"],
    "workflow.tune": ["tune"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("tsclf")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tsclf' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"tsclf.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
