"""The data profile: a page about data that needs no model."""

from tsclf.report.profile.build import build_profile
from tsclf.report.profile.dependence import find_dependence
from tsclf.report.profile.features import rank_features
from tsclf.report.profile.summary import DataSummary

__all__ = ["DataSummary", "build_profile", "find_dependence", "rank_features"]
