"""Saving scikit-learn estimators with skops, which needs no pickle and loads only trusted types."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tsclf.core.errors import InputError, format_values
from tsclf.core.signals import Indices

_TREE = "sklearn.tree._tree.Tree"
_HISTOGRAM_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
"""skops distrusts these two because scikit-learn checks no node index. `_validate_trees` does."""


def import_skops() -> Any:
    try:
        import skops.io
    except ImportError:
        raise InputError(
            "Saving or loading a scikit-learn estimator in members needs skops. Install it from "
            "tsclf's source directory: pip install '.[skops]'"
        ) from None
    return skops.io


def dump_estimator(estimator: Any) -> bytes:
    return import_skops().dumps(estimator)


def load_estimator(content: bytes, trusted_types: Sequence[str]) -> Any:
    skops, trusted = import_skops(), [_TREE, _HISTOGRAM_TREE, *trusted_types]
    if untrusted := sorted(set(skops.get_untrusted_types(data=content)) - set(trusted)):
        raise InputError(
            f"The model file holds the untrusted type {format_values(untrusted)}. If you trust "
            "the file, "
            f"open it with tsclf.load(path, trusted={untrusted!r})."
        )
    estimator = skops.loads(content, trusted=trusted)
    _validate_trees(estimator, 0, {})
    return estimator


def _validate_trees(value: Any, feature_count: int, visited: dict[int, Any]) -> None:
    """Check every tree below `value` against the input width of the estimator that owns it."""
    if id(value) in visited:
        return
    visited[id(value)] = value
    type_name = f"{type(value).__module__}.{type(value).__name__}"
    if type_name == _TREE:
        children = np.array([value.children_left, value.children_right])
        _validate_nodes(children, value.feature, children[0] != -1, feature_count)
    elif type_name == _HISTOGRAM_TREE:
        nodes = value.nodes
        features = np.where(nodes["is_categorical"], -1, nodes["feature_idx"])
        children = np.array([nodes["left"], nodes["right"]])
        _validate_nodes(children, features, nodes["is_leaf"] == 0, feature_count)
    elif isinstance(value, list | tuple | dict) or getattr(value, "dtype", None) == np.dtype("O"):
        items = value.values() if isinstance(value, dict) else getattr(value, "flat", value)
        for item in items:
            _validate_trees(item, feature_count, visited)
    elif hasattr(value, "__dict__") and not isinstance(value, type):
        _validate_trees(vars(value), vars(value).get("n_features_in_", feature_count), visited)


def _validate_nodes(
    children: Indices, features: Indices, is_split: Any, feature_count: int
) -> None:
    node_count = len(features)
    has_valid_children = ((np.arange(node_count) < children) & (children < node_count)).all(axis=0)
    is_valid = has_valid_children & (features >= 0) & (features < feature_count)
    if not node_count or not is_valid[is_split].all():
        raise ValueError(f"a tree has an index outside {node_count=} or {feature_count=}")
