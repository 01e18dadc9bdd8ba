"""Ranks features by their mutual information with the classes of a sample."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsclf.core.signals import Schema
from tsclf.execution import Executor, compute_features
from tsclf.explain import describe_features
from tsclf.features import Plan
from tsclf.report.profile.summary import DataSummary
from tsclf.selection import compute_class_relevance

_MAX_CELLS = 20_000_000
_CANDIDATE_COUNT = 60
_TOP_FEATURE_COUNT = 12
SIDE_COLUMN_DESCRIPTION = "A side column"


@dataclass(frozen=True, eq=False)
class FeatureRanking:
    top_features: pd.DataFrame
    """`rank`, `feature`, `meaning`, `mutual_information` in bits, and `share_of_label`."""
    correlation: pd.DataFrame
    series_count: int
    tested_count: int
    relevant_count: int


def rank_features(
    plan: Plan, summary: DataSummary, schema: Schema, executor: Executor
) -> FeatureRanking | None:
    """Rank the plan's features and the side columns. This needs two classes of two series each."""
    from sklearn.feature_selection import mutual_info_classif

    sample = summary.sample[: _MAX_CELLS // max(len(plan.names), 1)]
    codes, classes = pd.factorize(summary.sample_classes[: len(sample)])
    counts = np.bincount(codes)
    if (counts > 1).sum() < 2:
        return None
    # Categories are replaced by their codes, because mutual information needs no order.
    side = pd.DataFrame(index=range(len(sample))) if sample.side is None else sample.side
    side_values = side.apply(lambda c: c if c.dtype.kind == "f" else pd.factorize(c)[0])
    values = np.hstack([compute_features(plan, sample, executor), side_values.to_numpy(np.float64)])
    names = np.array([*plan.names, *side], dtype=object)
    tests = compute_class_relevance(
        lambda cols: values[:, cols], range(len(names)), codes, range(len(classes))
    )

    # Mutual information is slow, so it is limited to each class's top features and side columns.
    best_ranks = tests.filter(regex=r"^effect_\d").rank(ascending=False, method="first").min(axis=1)
    best_ranks = best_ranks[tests["type"] != "constant"]
    side_columns = best_ranks.index[best_ranks.index >= len(plan.names)][:_CANDIDATE_COUNT]
    top_columns = best_ranks.nsmallest(_CANDIDATE_COUNT).index
    candidates = np.union1d(top_columns, side_columns).astype(np.int64)
    if not len(candidates):
        return None
    ranks = pd.DataFrame(values[:, candidates]).rank(na_option="bottom")
    entropy = counts @ np.log2(len(codes) / counts) / len(codes)
    bits = mutual_info_classif(ranks.to_numpy(), codes, random_state=0) / np.log(2)
    bits = np.minimum(bits, entropy)
    order = np.argsort(-bits, kind="stable")[:_TOP_FEATURE_COUNT]
    top_names = names[candidates[order]]
    descriptions = np.array(describe_features(top_names, schema), dtype=object)
    is_undescribed_side = (candidates[order] >= len(plan.names)) & (descriptions == top_names)
    top_features = pd.DataFrame(
        {
            "rank": range(1, len(order) + 1),
            "feature": top_names,
            "meaning": np.where(is_undescribed_side, SIDE_COLUMN_DESCRIPTION, descriptions),
            "mutual_information": bits[order],
            "share_of_label": bits[order] / entropy,
        }
    )
    # Truncated axis labels can be identical, so each starts with its rank.
    titles = [f"{rank}. {name.split('__', 1)[-1]}" for rank, name in enumerate(top_names, 1)]
    correlation = ranks.iloc[:, order].set_axis(titles, axis=1).corr()
    relevant_count = int(tests["relevant"].sum())
    return FeatureRanking(top_features, correlation, len(sample), len(names), relevant_count)
