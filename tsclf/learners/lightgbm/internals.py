"""All that tsclf assumes of LightGBM beyond its documented interface.

Each assumption has a fallback, so that a new release can cost speed or a hint, but never gives a
wrong value or fails an import.
"""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import lightgbm
import numpy as np

from tsclf.core.signals import Indices
from tsclf.learners.scaler import Scaled

LightGBMError: type[Exception] = getattr(
    getattr(lightgbm, "basic", None), "LightGBMError", Exception
)

_thread_state = threading.local()


def get_primary_names() -> dict[str, str]:
    """Map each alias to its primary name. Only messages depend on this."""
    try:
        aliases = lightgbm.basic._ConfigAliases._get_all_param_aliases()
        return {name: primary for primary, names in aliases.items() for name in (primary, *names)}
    except Exception:
        return {}


def disable_thread_logging(threads: int) -> None:
    """LightGBM keeps its verbosity for each thread, and takes it from any call with parameters."""
    if not getattr(_thread_state, "is_silent", False):
        quiet = {"verbosity": -1, "num_threads": threads}
        lightgbm.Dataset(np.zeros((1, 1)), params=quiet).construct()
        _thread_state.is_silent = True


def serialize_trees(booster: lightgbm.Booster, rounds: int) -> str:
    """Omit the parameters that follow the trees, which differ from machine to machine."""
    return "".join(booster.model_to_string(rounds).partition("end of trees\n")[:2])


def parse_booster(text: str) -> lightgbm.Booster:
    try:
        return lightgbm.Booster(model_str=text)
    except LightGBMError as error:
        raise ValueError(str(error)) from None


class RowStream(lightgbm.Sequence):
    """Streams rows to LightGBM. This is fast while it requests them in order."""

    def __init__(self, batches: Callable[[Indices], Iterator[Scaled]], indices: Indices) -> None:
        self._batches, self._indices = batches, indices
        self._next_row = -1

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, key: Any) -> Scaled:
        rows = np.arange(*key.indices(len(self))) if isinstance(key, slice) else key
        if np.ndim(rows) == 0:
            return self[[rows]][0]
        if (np.diff(rows) != 1).any():
            return np.array([self[row] for row in rows])
        if rows[0] != self._next_row:
            self._iterator = self._batches(self._indices[rows[0] :])
            self._buffer = next(self._iterator)
        while len(self._buffer) < len(rows):
            self._buffer = np.concatenate([self._buffer, next(self._iterator)])
        block, self._buffer, self._next_row = (
            self._buffer[: len(rows)],
            self._buffer[len(rows) :],
            rows[-1] + 1,
        )
        return block
