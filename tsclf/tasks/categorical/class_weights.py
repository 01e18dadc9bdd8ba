"""The values of the `class_weight` setting."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_suggestion
from tsclf.core.signals import Floats
from tsclf.metrics.labels import format_labels

WEIGHT_EXPONENTS = {"none": 0.0, "sqrt": 0.5, "balanced": 1.0}
"""A class's weight is its inverse frequency to this power."""


def resolve_class_weights(class_weight: Mapping[Any, float], classes: NDArray[Any]) -> Floats:
    """Return one weight per class. The keys of `class_weight` may be labels or their text."""
    names = format_labels(classes)
    indices = {key: i for keys in (names, classes.tolist()) for i, key in enumerate(keys)}
    weights = np.ones(len(classes))
    for label, weight in class_weight.items():
        if label not in indices:
            hint = format_suggestion(label, names)
            raise InputError(f"class_weight names no class with {label!r}. {hint}")
        weights[indices[label]] = weight
    return weights
