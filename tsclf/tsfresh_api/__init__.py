"""Extraction in memory, with tsfresh's arguments and results."""

from tsclf.tsfresh_api.extraction import extract_features
from tsclf.tsfresh_api.imputing import impute
from tsclf.tsfresh_api.settings import (
    ComprehensiveFCParameters,
    EfficientFCParameters,
    MinimalFCParameters,
    from_columns,
)

__all__ = [
    "ComprehensiveFCParameters",
    "EfficientFCParameters",
    "MinimalFCParameters",
    "extract_features",
    "from_columns",
    "impute",
]
