"""Transition counts between the classes of consecutive windows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats, Indices, SeriesMetadata

_DEFAULT_EPISODE_WINDOWS = 10
"""The default episode length, in non-overlapping windows, where no labels give one."""


@dataclass(frozen=True, eq=False)
class Transitions:
    """A Markov chain over the classes. `stride` is the step divided by the window length."""

    counts: Floats
    """Shape (class of the earlier window, class of the later window)."""
    stride: float

    @classmethod
    def from_labels(
        cls, windows: SeriesMetadata, codes: Indices, class_count: int, stride: float
    ) -> Self:
        recordings = pd.factorize(windows.ids)[0]
        order = np.lexsort((pd.factorize(windows.frame["key:end"], sort=True)[0], recordings))
        is_same_recording = np.diff(recordings[order]) == 0
        pairs = (
            codes[order[:-1]][is_same_recording] * class_count + codes[order[1:]][is_same_recording]
        )
        counts = np.bincount(pairs, minlength=class_count**2).reshape(class_count, class_count)
        return cls(counts.astype(np.float64), stride)

    @classmethod
    def create_uniform(cls, class_count: int) -> Self:
        """Return a chain with uniform priors and uniform transitions between classes."""
        exit_count = 1 / max(class_count - 1, 1)
        return cls(np.where(np.eye(class_count), _DEFAULT_EPISODE_WINDOWS - 1, exit_count), 1.0)

    @property
    def priors(self) -> Floats:
        return self._smoothed_counts.sum(axis=1) / self._smoothed_counts.sum()

    def compute_log_probabilities(self, stride: float) -> Floats:
        """Return the log transition probabilities, rescaled to `stride`."""
        probabilities = self._smoothed_counts / self._smoothed_counts.sum(axis=1, keepdims=True)
        self_transitions = np.diag(probabilities) ** (stride / self.stride)
        probabilities *= ((1 - self_transitions) / (1 - np.diag(probabilities)))[:, None]
        np.fill_diagonal(probabilities, self_transitions)
        return np.log(probabilities)

    def to_dict(self) -> dict[str, Any]:
        return {"counts": self.counts, "stride": self.stride}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["counts"], stored["stride"])

    @property
    def _smoothed_counts(self) -> Floats:
        """Add one pseudo-count per row, so that no transition has probability 0."""
        return self.counts + 1 / len(self.counts)
