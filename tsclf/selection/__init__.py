"""Univariate tests of each feature's relevance to classes or to a numeric target."""

from tsclf.selection.numeric import compute_numeric_relevance
from tsclf.selection.table import compute_class_relevance, select_min_features

__all__ = ["compute_class_relevance", "compute_numeric_relevance", "select_min_features"]
