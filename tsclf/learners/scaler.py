"""Robust standardization of features to float32."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tsclf.core.jit import kernel
from tsclf.core.signals import Floats, Indices

Scaled = NDArray[np.float32]

MAX_FIT_ROWS = 2_000
CLIP_LIMIT = 4.0
"""The magnitude at which scaled values are clipped, for learners that sum their inputs."""

_WINSORIZED_FRACTION = 0.01
_MAX_MAGNITUDE = 1e30
_BLOCK_CELLS = 250_000


@dataclass(frozen=True, eq=False)
class Scaler:
    """Selects `columns`, subtracts their median and divides by their winsorized deviation.

    LightGBM reads a NaN as 0 in a feature that had none in training, and float32 loses small
    differences on a large offset. Centering makes that 0 the median, and removes the offset.
    """

    columns: Indices
    centers: Floats
    scales: Floats

    @classmethod
    def fit(cls, block: Floats, columns: Indices) -> Self:
        """`block` holds only `columns`."""
        rows = block[:: -(-len(block) // MAX_FIT_ROWS)]
        centers, scales = np.zeros(len(columns)), np.ones(len(columns))
        step = _BLOCK_CELLS // len(rows)
        for start in range(0, len(columns), step):
            span = slice(start, start + step)
            sorted_columns = np.array(rows[:, span].T, np.float64, order="C")
            sorted_columns.sort()
            _estimate_centers_and_scales(sorted_columns, centers[span], scales[span])
        return cls(columns, centers, scales)

    def take(self, indices: Indices) -> Self:
        return type(self)(self.columns[indices], self.centers[indices], self.scales[indices])

    def remap_columns(self, columns: Indices) -> Self:
        """Return the same scaler for blocks that hold only `columns`."""
        return type(self)(columns.searchsorted(self.columns), self.centers, self.scales)

    def transform(self, block: Floats, rows: Indices | None = None, clip: bool = False) -> Scaled:
        """With `clip`, NaN becomes 0. Without it NaN stays, and an infinity becomes finite."""
        rows = np.arange(len(block)) if rows is None else np.ascontiguousarray(rows)
        if (last_column := self.columns.max(initial=-1)) >= block.shape[1]:
            raise IndexError(f"column={last_column} is outside block.shape={block.shape}.")
        output = np.empty((len(rows), len(self.columns)), np.float32)
        block = np.ascontiguousarray(block, None if block.dtype == np.float32 else np.float64)
        _scale_rows(block, rows, self.columns, self.centers, self.scales, clip, output)
        return output

    def to_state(self) -> dict[str, Any]:
        return {"columns": self.columns, "centres": self.centers, "spreads": self.scales}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        columns, centers, scales = state["columns"], state["centres"], state["spreads"]
        # The kernel checks no bounds.
        if not columns.shape == centers.shape == scales.shape or (columns < 0).any():
            raise ValueError(
                f"scaler columns must be >= 0 and match centers.shape={centers.shape} and "
                f"scales.shape={scales.shape}; got columns.shape={columns.shape}"
            )
        return cls(columns, centers, scales)


def clip_scaled(scaled: Scaled) -> Scaled:
    """Return what `Scaler.transform` gives with `clip=True`."""
    clipped = scaled.clip(-CLIP_LIMIT, CLIP_LIMIT)
    clipped[np.isnan(clipped)] = 0
    return clipped


@kernel
def _estimate_centers_and_scales(sorted_columns: Floats, centers: Floats, scales: Floats) -> None:
    for column in range(len(sorted_columns)):
        start, stop = 0, sorted_columns.shape[1]
        while stop > 0 and not sorted_columns[column, stop - 1] < np.inf:
            stop -= 1
        while start < stop and sorted_columns[column, start] == -np.inf:
            start += 1
        if start == stop:
            continue
        values, last = sorted_columns[column, start:stop], stop - start - 1
        # Winsorize, so that one outlier does not compress all other values.
        tail, center, squares = int(last * _WINSORIZED_FRACTION), values[last // 2], 0.0
        low, high = values[tail], values[last - tail]
        for value in values:
            squares += (min(max(value, low), high) - center) ** 2
        scale = np.sqrt(squares / len(values)) if squares > 0 else values[last] - values[0]
        centers[column], scales[column] = center, scale if 0 < scale < np.inf else 1.0


@kernel
def _scale_rows(
    block: Floats,
    rows: Indices,
    columns: Indices,
    centers: Floats,
    scales: Floats,
    clip: bool,
    output: Scaled,
) -> None:
    limit, missing = (CLIP_LIMIT, 0.0) if clip else (_MAX_MAGNITUDE, np.nan)
    gathered = np.empty(len(columns))
    for i in range(len(rows)):
        row, scaled = block[rows[i]], output[i]
        for j in range(len(columns)):
            gathered[j] = row[np.uint64(columns[j])]
        for j in range(len(columns)):
            value = (gathered[j] - centers[j]) / scales[j]
            scaled[j] = missing if np.isnan(value) else min(max(value, -limit), limit)
