"""The count of subsequences within a distance of the user's query."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats
from tsclf.features.feature import Feature
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import Step
from tsclf.features.kernels.sums import compute_variance, find_extremes, sum_pairwise

_MIN_QUERY_LENGTH = 3


class _QueryFamily:
    """Has the interface of `KernelFamily`. A query does not fit in a job record."""

    calculators = ("query_similarity_count",)

    def supports(self, _: str, params: Mapping[str, Any]) -> bool:
        has_known_keys = params.keys() <= {"query", "threshold", "normalize"}
        query = params.get("query")
        is_query = query is None or all(isinstance(v, Real) for v in np.atleast_1d(query).tolist())
        return has_known_keys and is_query and isinstance(params.get("threshold", 0.0), Real)

    def compile(self, features: Mapping[int, Feature]) -> Step:
        def fill_columns(batch: SeriesBatch, out: Floats) -> None:
            for column, feature in features.items():
                params = feature.params
                query = np.array(params.get("query"), dtype=np.float64, ndmin=1)
                if len(query) >= _MIN_QUERY_LENGTH:
                    threshold, normalize = params.get("threshold", 0), params.get("normalize", True)
                    counts = _count_matches(
                        batch.values, batch.series, query, float(threshold), bool(normalize)
                    )
                    out[batch.series["row"], column] = counts

        return fill_columns


FAMILY = _QueryFamily()


@kernel
def _count_matches(
    values: Floats, series: Records, query: Floats, threshold: float, normalize: bool
) -> Floats:
    size, counts = len(query), np.empty(len(series))
    query_mean, query_scale = _compute_scaling(query, normalize)
    for s in range(len(series)):
        starts = range(series[s].start, series[s].stop - size + 1)
        counts[s] = 0.0 if len(starts) else np.nan
        for start in starts:
            window = values[start : start + size]
            mean, scale = _compute_scaling(window, normalize)
            squares = 0.0
            for i in range(size):
                difference = (window[i] - mean) * scale - (query[i] - query_mean) * query_scale
                squares += difference * difference
            counts[s] += np.sqrt(squares) <= threshold
    return counts


@inner
def _compute_scaling(x: Floats, normalize: bool) -> tuple[float, float]:
    """Return the offset and the factor that z-normalize `x`. A constant becomes all zeros."""
    if not normalize:
        return 0.0, 1.0
    (low, high), mean = find_extremes(x), sum_pairwise(x) / len(x)
    return mean, 1 / np.sqrt(compute_variance(x, mean)) if high > low else 0.0
