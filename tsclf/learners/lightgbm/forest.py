"""LightGBM's trees as flat arrays, which give its raw scores exactly and much faster."""

import re
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats, Indices
from tsclf.learners.scaler import Scaled

_BLOCK_ROWS = 256
_MIN_VECTOR_ROWS = 5
_ZERO = np.float32(1e-35)
"""LightGBM reads anything nearer to 0 as 0."""
# Of a split's `decision_type`. Other values mean categories, or that 0 stands for a missing value.
_NO_MISSING, _NAN_RIGHT, _NAN_LEFT = (0, 2), 8, 10


class Forest(NamedTuple):
    """The splits and leaves of all trees, end to end.

    A child is a later split of its tree, or `~leaf`. Tree `t` adds to output `t % output_count`.
    """

    columns: NDArray[np.int32]
    thresholds: NDArray[np.float32]
    nan_goes_left: NDArray[np.bool_]
    lefts: NDArray[np.int32]
    rights: NDArray[np.int32]
    leaves: Floats
    split_starts: Indices
    """Where each tree's splits start, and where the last tree's end."""
    output_count: int

    @classmethod
    def from_text(cls, text: str, features: Indices) -> Self | None:
        """Parse for inputs that hold only `features`. Return None unless all splits are numeric."""

        def parse_field(name: str, dtype: type) -> NDArray:
            return np.fromstring(
                " ".join(re.findall(f"\n{name}=(.*)", text)).strip(), dtype, sep=" "
            )

        kinds = parse_field("decision_type", np.int64)
        is_numeric = np.isin(kinds, [*_NO_MISSING, _NAN_RIGHT, _NAN_LEFT]).all()
        if not (is_numeric and text.startswith("tree\nversion=v4\n")) or "\nis_linear=1" in text:
            return None
        exact = parse_field("threshold", np.float64)
        # The greatest float32 that does not exceed a threshold splits float32 inputs as it does.
        with np.errstate(over="ignore"):
            rounded = exact.astype(np.float32)
        forest = cls(
            features.searchsorted(parse_field("split_feature", np.int64)).astype(np.int32),
            np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
            np.where(np.isin(kinds, _NO_MISSING), exact >= 0, kinds == _NAN_LEFT),
            parse_field("left_child", np.int32),
            parse_field("right_child", np.int32),
            parse_field("leaf_value", np.float64),
            np.append(0, np.cumsum(parse_field("num_leaves", np.int64) - 1)),
            int(parse_field("num_tree_per_iteration", np.int64)[0]),
        )
        return forest if forest._has_valid_indices(len(features)) else None

    def predict_raw(self, points: Scaled) -> Floats:
        """As `Booster.predict` with `raw_score`: one number per row, or one column per class."""
        raw = np.zeros((len(points), self.output_count))
        _add_scores(np.ascontiguousarray(points), *self[:-1], raw)
        return raw if self.output_count > 1 else raw[:, 0]

    def _has_valid_indices(self, width: int) -> bool:
        """The kernel checks no index, and a model file can come from anywhere."""
        sizes = np.diff(self.split_starts)
        if (sizes < 0).any() or {len(each) for each in self[:5]} != {sizes.sum()}:
            return False
        nodes = np.arange(sizes.sum()) - np.repeat(self.split_starts[:-1], sizes)
        children, size = np.stack([self.lefts, self.rights]), np.repeat(sizes, sizes)
        is_inside = np.where(
            children < 0, ~children <= size, (nodes < children) & (children < size)
        )
        has_leaves = len(self.leaves) == sizes.sum() + len(sizes) and self.output_count > 0
        return bool(has_leaves and is_inside.all() and (self.columns < width).all())


@kernel
def _add_scores(
    points: Scaled,
    columns: NDArray[np.int32],
    thresholds: NDArray[np.float32],
    nan_goes_left: NDArray[np.bool_],
    lefts: NDArray[np.int32],
    rights: NDArray[np.int32],
    leaves: Floats,
    split_starts: Indices,
    raw: Floats,
) -> None:
    block = np.empty((points.shape[1], min(_BLOCK_ROWS, len(points))), np.float32)
    nodes = np.empty(_BLOCK_ROWS, np.int32)
    for first in range(0, len(points), _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, len(points) - first)
        for row in range(count):
            for column in range(points.shape[1]):
                value = points[first + row, column]
                block[column, row] = 0 if abs(value) <= _ZERO else value
        for tree in range(len(split_starts) - 1):
            start, stop = split_starts[tree], split_starts[tree + 1]
            for row in range(count):
                nodes[row] = 0 if stop > start else -1
            if count < _MIN_VECTOR_ROWS:
                for row in range(count):
                    while nodes[row] >= 0:
                        split = start + nodes[row]
                        value = block[columns[split], row]
                        is_left = (
                            nan_goes_left[split] if np.isnan(value) else value <= thresholds[split]
                        )
                        nodes[row] = lefts[split] if is_left else rights[split]
            else:
                # Test every row at every split: more work, but vectorized and without branches.
                for split in range(start, stop):
                    node, column, threshold = (
                        np.int32(split - start),
                        columns[split],
                        thresholds[split],
                    )
                    left, right = np.int32(lefts[split] - node), np.int32(rights[split] - node)
                    # NaN fails both tests. One loop with a test for NaN is 50% slower.
                    if nan_goes_left[split]:
                        for row in range(count):
                            step = right if block[np.uint32(column), row] > threshold else left
                            nodes[row] = _advance_node(nodes[row], node, step)
                    else:
                        for row in range(count):
                            step = left if block[np.uint32(column), row] <= threshold else right
                            nodes[row] = _advance_node(nodes[row], node, step)
            for row in range(count):
                raw[first + row, tree % raw.shape[1]] += leaves[start + tree + ~nodes[row]]


@inner(inline=True)
def _advance_node(current: np.int32, node: np.int32, step: np.int32) -> np.int32:
    """Add `step` only at `node`. A conditional compiles to a masked store, slow on AMD."""
    return np.int32(current + (step & -np.int32(current == node)))
