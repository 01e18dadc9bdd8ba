"""Sets of labels as text: the labels sorted and joined by `SEPARATOR`.

The empty text is the empty set, and a null is a missing label.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SEPARATOR = ";"


def split_label_set(text: str) -> list[str]:
    """Return the distinct labels in `text`, sorted and without surrounding whitespace."""
    return sorted(set(map(str.strip, text.split(SEPARATOR))) - {""})


def join_label_set(labels: Iterable[str]) -> str:
    """Return the canonical text of `labels`, each of which may itself be a set."""
    return SEPARATOR.join(split_label_set(SEPARATOR.join(labels)))


def join_indicators(indicators: NDArray[np.bool_], names: Sequence[str]) -> NDArray[Any]:
    """Return the canonical text of each row of `indicators`, whose columns are `names`."""
    packed = np.ascontiguousarray(np.packbits(indicators, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first_rows, codes = np.unique(keys, return_index=True, return_inverse=True)
    labels = np.array(names, dtype=object)
    return np.array([join_label_set(labels[indicators[r]]) for r in first_rows], object)[codes]


def build_indicators(texts: NDArray[Any], names: Sequence[str]) -> NDArray[np.bool_]:
    """Invert `join_indicators`. Labels that are not in `names` are ignored."""
    codes, distinct = pd.factorize(texts)
    columns = {name: column for column, name in enumerate(names)}
    indicators = np.zeros((len(distinct) + 1, len(names)), bool)  # The last row is for a null.
    for row, text in enumerate(distinct):
        indicators[row, [columns[n] for n in split_label_set(str(text)) if n in columns]] = True
    return indicators[codes]


def list_labels(texts: NDArray[Any]) -> list[str]:
    """Return the sorted labels that occur in any of `texts`."""
    return split_label_set(SEPARATOR.join(map(str, pd.factorize(texts)[1])))
