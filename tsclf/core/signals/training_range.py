"""The lengths and value ranges that a model was trained on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_values, warn
from tsclf.core.signals.arrays import has_array_cells
from tsclf.core.signals.batch import Signals
from tsclf.core.signals.metadata import SeriesMetadata, compute_extremes

DriftWarnings = dict[str, NDArray[Any]]
"""For each type of drift, the ids of the affected series."""

_LENGTH_FACTOR = 1.25
_RANGE_MARGIN = 2.0  # in widths of the training range
_MIN_AMPLITUDE_DIVISOR = 10.0


class _Bounds(NamedTuple):
    shortest: int
    longest: int
    low: float
    high: float
    least_swing: float


@dataclass(frozen=True)
class TrainingRange:
    """Detects series whose length or scale is far from that of the training data."""

    bounds: dict[str, _Bounds]
    length_matters: bool = True
    scale_matters: bool = True

    @classmethod
    def from_metadata(cls, metadata: SeriesMetadata, steps: Sequence[str] = ()) -> Self:
        """`steps` are the model's preprocessing, which can make length or scale irrelevant."""
        bounds = {}
        for name, (lengths, low, high) in _measure_channels(metadata).items():
            finite = np.isfinite(low) & np.isfinite(high)
            low, high = (low[finite], high[finite]) if finite.any() else np.zeros((2, 1))
            # Quantiles, so that a few outliers in training do not widen the bounds.
            bounds[name] = _Bounds(
                int(lengths.min()),
                int(lengths.max()),
                float(np.quantile(low, 0.001, method="lower")),
                float(np.quantile(high, 0.999, method="higher")),
                float(np.quantile(high - low, 0.001, method="lower")),
            )
        names = {step.partition(":")[0] for step in steps}
        return cls(bounds, not names & {"resample", "trim_zeros"}, not names & {"zscore", "minmax"})

    def detect_drift(self, series: Signals | SeriesMetadata) -> DriftWarnings:
        drift_warnings: DriftWarnings = {}
        measures = _measure_channels(series)
        for name, trained in self.bounds.items():
            if name not in measures:
                continue
            lengths, lows, highs = measures[name]
            if self.length_matters:
                is_outside = (lengths * _LENGTH_FACTOR < trained.shortest) | (
                    lengths > trained.longest * _LENGTH_FACTOR
                )
                if is_outside.any():
                    span = " to ".join(map(str, sorted({trained.shortest, trained.longest})))
                    problem = f"a length far from the training length of {name!r} ({span} samples)"
                    drift_warnings[problem] = series.ids[is_outside]
            if self.scale_matters:
                margin = _RANGE_MARGIN * (trained.high - trained.low)
                is_outside = (lows < trained.low - margin) | (highs > trained.high + margin)
                if is_outside.any():
                    span = f"{trained.low:.3g} to {trained.high:.3g}"
                    problem = f"a scale far from the training range of {name!r} ({span})"
                    drift_warnings[problem] = series.ids[is_outside]
                if (is_small := highs < lows + trained.least_swing / _MIN_AMPLITUDE_DIVISOR).any():
                    problem = f"a scale far below the least training swing of {name!r}"
                    drift_warnings[problem] = series.ids[is_small]
        return drift_warnings

    def validate_width(self, X: Any, owner: str) -> None:
        """Reject an array whose width is far from the single training length."""
        lengths = {
            n for trained in self.bounds.values() for n in (trained.shortest, trained.longest)
        }
        shape: Sequence[int] = getattr(X, "shape", ())
        if self.length_matters and len(lengths) == 1 and len(shape) > 1 and not has_array_cells(X):
            [length], width = lengths, shape[-1]
            if max(length, width) > _LENGTH_FACTOR * min(length, width):
                # The first sentence is scikit-learn's.
                raise InputError(
                    f"X has {width} features, but {owner} is expecting {length} features as input. "
                    "Give a series a row, of the training length, or pass a list of arrays."
                )

    def check(self, series: Signals | SeriesMetadata) -> None:
        warn_about_drift([self.detect_drift(series)])

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"bounds": {name: b._asdict() for name, b in self.bounds.items()}}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        bounds = {name: _Bounds(**values) for name, values in stored["bounds"].items()}
        return cls(bounds, stored["length_matters"], stored["scale_matters"])


def _measure_channels(series: Signals | SeriesMetadata) -> dict[str, tuple[NDArray[Any], ...]]:
    """Return the length, minimum and maximum of each series, by channel."""
    if isinstance(series, Signals):
        return {name: (c.lengths, *compute_extremes(c)) for name, c in series.channels.items()}
    tables = (series.lengths, series.lows, series.highs)
    return {name: tuple(table[name].to_numpy() for table in tables) for name in tables[0]}


def warn_about_drift(batches: Iterable[DriftWarnings]) -> list[str]:
    """Warn once for each kind of drift in all the batches, and return the sentences."""
    merged: dict[str, list[NDArray[Any]]] = {}
    for drift in batches:
        for problem, ids in drift.items():
            merged.setdefault(problem, []).append(ids)
    sentences = []
    for problem, pieces in merged.items():
        ids = np.concatenate(pieces)
        sentences.append(
            f"{len(ids):,} series with {problem}: {format_values(ids, 3)}. Do not trust their "
            "predictions; check the units and the sampling rate."
        )
        warn(sentences[-1])
    return sentences
