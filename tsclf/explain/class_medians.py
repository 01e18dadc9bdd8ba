"""The median inputs and signals of each reference class, which predictions are compared with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tsclf.core.signals import Channel, Floats, Indices, SeriesMetadata, Signals
from tsclf.explain.protocols import FittedModel, get_explainer

_MAX_SERIES_PER_CLASS = 63
_MIN_SERIES_PER_CLASS = 3
"""The median of fewer series would copy a training series into the model file."""
_MAX_POINTS = 256
_MAX_LOADED_SAMPLES = 2_000_000


@dataclass(frozen=True, eq=False)
class ClassMedians:
    """Medians over a sample of the training series, with one row per reference class."""

    inputs: NDArray[np.float32]
    """One column per feature of the model, followed by one per side input."""
    signals: dict[str, NDArray[np.float32]]
    """By channel, resampled to even steps from start to end. NaN where there are too few series."""
    label_median: float | None

    @classmethod
    def from_training_data(
        cls,
        model: FittedModel,
        series: SeriesMetadata,
        load_inputs: Callable[[Indices], Floats],
        load_signals: Callable[[Indices], Signals],
    ) -> Self:
        """`load_inputs` and `load_signals` take ascending row indices of the training `series`."""
        explainer, labels = get_explainer(model), series.frame["label"].to_numpy()
        class_rows = explainer.find_reference_rows(model, labels)

        strided = [rows[:: len(rows) // _MAX_SERIES_PER_CLASS + 1] for rows in class_rows]
        loaded_rows = np.unique(np.concatenate(strided))
        inputs = load_inputs(loaded_rows)
        input_medians = [_compute_medians(inputs[loaded_rows.searchsorted(r)]) for r in strided]

        # Take the first series of each class, so that few partitions of a large input are reread.
        sample_count = series.lengths.to_numpy().sum(axis=1).mean() * len(class_rows)
        count = int(np.clip(_MAX_LOADED_SAMPLES / max(sample_count, 1), 1, _MAX_SERIES_PER_CLASS))
        loaded_rows = np.unique(np.concatenate([rows[:count] for rows in class_rows]))
        class_indices = [loaded_rows.searchsorted(rows[:count]) for rows in class_rows]
        signal_medians = {
            name: _compute_median_signals(channel, class_indices)
            for name, channel in load_signals(loaded_rows).channels.items()
        }
        return cls(np.array(input_medians), signal_medians, explainer.compute_label_median(labels))

    def to_state(self) -> dict[str, Any]:
        # Concatenate the channels, because each array becomes one entry of the model file.
        return {
            "inputs": self.inputs,
            "signals": np.hstack([self.inputs[:, :0], *self.signals.values()]),
            "points": [[name, medians.shape[1]] for name, medians in self.signals.items()],
            "middle": self.label_median,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        stops = np.cumsum([point_count for _, point_count in state["points"]], dtype=np.int64)
        signals = {
            name: state["signals"][:, stop - point_count : stop]
            for (name, point_count), stop in zip(state["points"], stops, strict=True)
        }
        return cls(state["inputs"], signals, state["middle"])


def _compute_medians(matrix: Floats) -> NDArray[np.float32]:
    """Return each column's median, ignoring NaN. `np.nanmedian` is much slower, and warns."""
    sorted_matrix = np.sort(np.vstack([matrix, np.full(matrix.shape[1], np.nan)]), axis=0)
    median_rows = (~np.isnan(sorted_matrix)).sum(axis=0) // 2
    with np.errstate(over="ignore"):
        return sorted_matrix[median_rows, np.arange(matrix.shape[1])].astype(np.float32)


def _compute_median_signals(channel: Channel, class_rows: list[Indices]) -> NDArray[np.float32]:
    lengths = channel.lengths
    fractions = np.linspace(0, 1, int(np.clip(lengths.max(initial=1), 1, _MAX_POINTS)))
    medians = []
    for candidate_rows in class_rows:
        rows = candidate_rows[lengths[candidate_rows] > 0]
        if len(rows) < _MIN_SERIES_PER_CLASS:
            rows = rows[:0]
        indices = channel.starts[rows, None] + np.rint(fractions * (lengths[rows, None] - 1))
        medians.append(_compute_medians(channel.values[indices.astype(np.int64)]))
    return np.array(medians)
