"""Pearson correlations between channels."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

import numpy as np

from tsclf.core.jit import kernel
from tsclf.core.signals import Floats, Indices
from tsclf.features.families.stack import JointColumnWriter, compile_by_stack
from tsclf.features.feature import Feature


def build_correlation_features(channels: Sequence[str], max_count: int) -> list[Feature]:
    """Return the signal and slope correlations of all pairs, or a sample of `max_count`."""
    names = sorted(channels)
    pairs = list(combinations(range(len(names)), 2))
    if 2 * len(pairs) > max_count:
        sampled = np.random.default_rng(0).choice(len(pairs), max_count // 2, replace=False)
        pairs = [pairs[i] for i in sorted(sampled)]
    return [
        Feature(
            f"{names[a]}&{names[b]}",
            "channel_correlation",
            f'of_"{view}"',
            {"of": view, "channels": [names[a], names[b]]},
        )
        for view in ("signal", "slope")
        for a, b in pairs
    ]


def compile_correlations(features: Mapping[int, Feature]) -> JointColumnWriter:
    return compile_by_stack(features, _compile)


def _compile(
    features: Mapping[int, Feature], channel_indices: Mapping[str, int]
) -> Callable[..., None]:
    pairs = np.array(
        [(*(channel_indices[c] for c in f.channels), column) for column, f in features.items()]
    )
    return lambda stack, out: _compute_correlations(*stack, pairs, out)


@kernel(reorder=True)
def _compute_correlations(
    values: Floats, starts: Indices, lengths: Indices, pairs: Indices, out: Floats
) -> None:
    """A shorter channel is padded with its mean. A constant channel has correlation 0."""
    norms = np.empty(starts.shape[1])
    for row in range(len(starts)):
        for c in range(len(norms)):
            x, squares = values[starts[row, c] :], 0.0
            for i in range(lengths[row, c]):
                squares += x[i] * x[i]
            norms[c] = np.sqrt(squares)
        for j in range(len(pairs)):
            a, b = pairs[j, 0], pairs[j, 1]
            x, y, products = values[starts[row, a] :], values[starts[row, b] :], 0.0
            n = min(lengths[row, a], lengths[row, b])
            for i in range(n):
                products += x[i] * y[i]
            if n:
                out[row, pairs[j, 2]] = products / norms[a] / norms[b] if products else 0.0
