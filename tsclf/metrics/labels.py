"""Labels as the scores take them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import SeriesMetadata


def format_labels(labels: Iterable[Any]) -> list[str]:
    """Convert `labels` to strings, such that 2, 2.0 and "2" are equal."""
    return [
        str(int(label) if isinstance(label, float | np.floating) and label % 1 == 0 else label)
        for label in labels
    ]


def require_labels(series: SeriesMetadata) -> NDArray[Any]:
    if series.labels is None or not len(series):
        raise InputError(f"Scoring needs labelled series. Set {format_option('label', 'COLUMN')}.")
    return series.labels
