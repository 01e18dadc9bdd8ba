"""Occlusion saliency: replace part of a series, predict again, and measure the drop in the score.

An occluded segment is cross-faded into the median signal of the alternative class. If that signal
has a very different level, it is shifted to the level of the series to avoid a discontinuity, and
the level is occluded separately. With many channels, entire channels are screened first, and only
the most salient ones are occluded segment by segment.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError
from tsclf.core.signals import Channel, Floats, Indices, Signals
from tsclf.execution import Executor, compute_features
from tsclf.execution.batches import iter_chunks
from tsclf.explain.protocols import FittedModel, get_explainer

_SEGMENT_COUNT = 16
_MAX_SEGMENTED_CHANNELS = 8
_MIN_SCREENING_BLOCKS = 16
_FADE_FRACTION = 0.25
"""The length of the cross-fade at each end of a segment, as a fraction of the segment."""
_MAX_BATCH_SAMPLES = 4_000_000
_SECONDS_PER_SAMPLE, _OVERHEAD_SAMPLES, _PYTHON_SLOWDOWN = 2e-8, 50, 100
_ENTIRE_CHANNEL, _LEVEL = -2, -1
"""Regions that can be occluded besides the segments, whose indices start at 0."""


def compute_saliency(
    model: FittedModel,
    signals: Signals,
    stretches: int,
    n_jobs: int | None,
    target: int | None = None,
) -> Floats:
    """Return an array (series, channel, time), padded with NaN past the end of each series."""
    if stretches < 1:
        raise InputError(f"stretches must be >= 1; got {stretches}.")
    targets = None if target is None else np.full(len(signals), target)
    effects = Occlusion(model, stretches, n_jobs=n_jobs).compute_effects(signals, targets)
    lengths = np.column_stack([channel.lengths for channel in signals.channels.values()])
    result = np.full((*lengths.shape, lengths.max(initial=0)), np.nan)
    segment_centers = (np.arange(stretches) + 0.5) / stretches
    for index, length in np.ndenumerate(lengths):
        sample_centers = (np.arange(length) + 0.5) / length
        result[index][:length] = np.interp(sample_centers, segment_centers, effects[index])
    return result


@dataclass(frozen=True)
class Occlusion:
    model: FittedModel
    segment_count: int = _SEGMENT_COUNT
    max_segmented_channels: int = _MAX_SEGMENTED_CHANNELS
    """How many channels of each series are occluded segment by segment."""
    n_jobs: int | None = -1

    def count_predictions(self, channel_count: int) -> int:
        """Estimate the predictions per series, if the model reads `channel_count` channels."""
        count = min(channel_count, self.max_segmented_channels) * (self.segment_count + 1)
        while channel_count > self.max_segmented_channels:
            count += min(channel_count, self._block_count)
            channel_count = self.max_segmented_channels * -(-channel_count // self._block_count)
        return count + 1

    def estimate_seconds(self, channel_lengths: Floats) -> float:
        """Estimate the CPU time per series. It is not measured, to keep reports deterministic."""
        plan = self.model.plan
        channel_count = max(len(plan.channels), 1)
        # Features share intermediate results, so the cost grows as the square root of their count.
        sample_count = channel_count * channel_lengths.mean() + _OVERHEAD_SAMPLES
        cost = sample_count * (1 + len(plan.names) / channel_count) ** 0.5
        slowdown = _PYTHON_SLOWDOWN if plan.holds_gil else 1
        return self.count_predictions(channel_count) * cost * _SECONDS_PER_SAMPLE * slowdown

    def compute_effects(self, signals: Signals, targets: Indices | None = None) -> Floats:
        """Return the drop in `TaskExplainer.score_targets`, as (series, channel, segment)."""
        effects = np.zeros((len(signals), len(signals.channels), self.segment_count))
        is_used = np.isin(list(signals.channels), self.model.plan.channels)
        if not is_used.any():
            return effects
        signals = replace(signals, channels=dict(compress(signals.channels.items(), is_used)))
        cost = self.count_predictions(len(signals.channels)) * int(signals.sizes.max(initial=1))
        batch_size = max(1, _MAX_BATCH_SAMPLES // cost)
        with Executor(self.n_jobs) as executor:
            for start in range(0, len(signals), batch_size):
                rows = slice(start, start + batch_size)
                batch_targets = None if targets is None else targets[rows]
                batch = _OcclusionBatch(
                    self.model, signals[rows], batch_targets, self.segment_count, executor
                )
                effects[rows, is_used] = self._compute_batch_effects(batch)
        return effects

    @property
    def _block_count(self) -> int:
        return max(_MIN_SCREENING_BLOCKS, 4 * self.max_segmented_channels)

    def _compute_batch_effects(self, batch: _OcclusionBatch) -> Floats:
        rows, channel_count = range(len(batch.signals)), len(batch.signals.channels)
        effects = np.zeros((len(rows), channel_count, self.segment_count))
        candidates = [np.arange(channel_count) for _ in rows]
        while pending := [r for r in rows if len(candidates[r]) > self.max_segmented_channels]:
            blocks = {
                row: np.array_split(candidates[row], min(self._block_count, len(candidates[row])))
                for row in pending
            }
            occlusions = [(row, block, _ENTIRE_CHANNEL) for row in pending for block in blocks[row]]
            drops = iter(batch.measure_drops(occlusions))
            for row in pending:
                block_drops = np.array([next(drops) for _ in blocks[row]])
                for block, drop in zip(blocks[row], block_drops, strict=True):
                    effects[row, block] = drop / len(block) / self.segment_count
                top = np.argsort(-abs(block_drops), kind="stable")[: self.max_segmented_channels]
                candidates[row] = np.concatenate([blocks[row][index] for index in top])

        pairs = [(row, channel) for row in rows for channel in candidates[row].tolist()]
        regions = range(_LEVEL, self.segment_count)
        region_drops = batch.measure_drops([(row, [c], r) for row, c in pairs for r in regions])
        level_drops, segment_drops = np.split(region_drops.reshape(len(pairs), -1), [1], axis=1)
        effects[tuple(np.array(pairs).T)] = segment_drops + level_drops / self.segment_count
        return effects


class _OcclusionBatch:
    """Predicts occluded copies of a few series. A *trace* is one channel of one series."""

    def __init__(
        self,
        model: FittedModel,
        signals: Signals,
        targets: Indices | None,
        segment_count: int,
        executor: Executor,
    ) -> None:
        self.model, self.explainer, self.signals = model, get_explainer(model), signals
        self.segment_count, self.executor = segment_count, executor
        outputs = self._predict(signals)
        self.targets, self.alternatives = self.explainer.select_contrast(model, outputs, targets)
        self.original_scores = self.explainer.score_targets(outputs, self.targets)
        # Channel-major order lets one vectorized pass process all channels.
        self.traces = Channel.concat([channel.pack() for channel in signals.channels.values()])
        self.replacements, self.level_shifts = self._compute_replacements()

    def measure_drops(self, occlusions: Sequence[tuple[int, Indices | list[int], int]]) -> Floats:
        """Return the drop in the score for each tuple (row, channel indices, region)."""
        rows, regions = (np.array([item[field] for item in occlusions]) for field in (0, 2))
        is_occluded = np.zeros((len(self.signals.channels), len(rows)), dtype=bool)
        for index, (_, channels, _) in enumerate(occlusions):
            is_occluded[channels, index] = True
        traces = (np.arange(len(is_occluded))[:, None] * len(self.signals) + rows).ravel()
        copies, occluded = self.traces.take(traces).pack(), np.flatnonzero(is_occluded)
        copies = replace(copies, values=copies.values.copy())
        self._apply_occlusion(
            copies.take(occluded), traces[occluded], regions[occluded % len(rows)]
        )
        starts = range(0, len(traces), len(rows))
        channels_by_name = {
            name: copies.take(slice(start, start + len(rows))).pack()
            for name, start in zip(self.signals.channels, starts, strict=True)
        }
        metadata = replace(self.signals, channels={})[rows]
        outputs = self._predict(replace(metadata, channels=channels_by_name))
        scores = self.explainer.score_targets(outputs, self.targets[rows])
        return self.original_scores[rows] - scores

    def _apply_occlusion(self, copies: Channel, traces: Indices, regions: Indices) -> None:
        """Occlude one of `regions` in each of the `copies` of `traces`, in place."""
        width = copies.lengths / self.segment_count
        center, fade = (regions + 0.5) * width, _FADE_FRACTION * width
        # A segment covers at least one sample, even in a very short series.
        radius = np.where(regions < 0, np.inf, np.maximum(width, 1) / 2 + fade)
        start, stop = np.clip([center - radius, center + radius + 1], 0, copies.lengths).astype(int)
        copy_indices = np.arange(len(traces)).repeat(stop - start)
        offsets = start[copy_indices] + _compute_offsets(stop - start)
        distances = abs(offsets + 0.5 - center[copy_indices])
        weights = np.clip((radius[copy_indices] - distances) / fade[copy_indices], 0, 1)
        weights *= (regions != _LEVEL)[copy_indices]
        source = self.traces.starts[traces][copy_indices] + offsets
        with np.errstate(invalid="ignore"):  # An infinite sample is left unchanged.
            changes = weights * (self.replacements[source] - self.traces.values[source])
        shifts = np.where(regions < 0, self.level_shifts[traces], 0)[copy_indices]
        copies.values[copies.starts[copy_indices] + offsets] += (
            np.nan_to_num(changes, posinf=0, neginf=0) + shifts
        )

    def _compute_replacements(self) -> tuple[Floats, Floats]:
        """Return the replacement of each sample of `traces`, and the level shift of each trace."""
        medians = self.model.class_medians.signals if self.model.class_medians else {}
        traces, row_count = self.traces, len(self.signals)
        trace_indices = np.arange(len(traces)).repeat(traces.lengths)
        last_offsets = np.maximum(traces.lengths - 1, 1)[trace_indices]
        fractions = _compute_offsets(traces.lengths) / last_offsets
        replacement_values = np.full(len(trace_indices), np.nan)
        for index, name in enumerate(self.signals.channels):
            if name in medians:
                first_trace = index * row_count
                span = slice(traces.starts[first_trace], traces.stops[first_trace + row_count - 1])
                points = np.rint(fractions[span] * (medians[name].shape[1] - 1)).astype(np.int64)
                alternatives = self.alternatives[trace_indices[span] % row_count]
                replacement_values[span] = medians[name][alternatives, points]
        samples = pd.DataFrame({"original": traces.values, "replacement": replacement_values})
        samples = samples.where(np.isfinite(samples))
        samples["is_equal"] = samples["original"] == samples["replacement"]
        by_trace = samples.groupby(trace_indices)
        statistics = by_trace[["original", "replacement"]].median()
        statistics["std"] = by_trace["original"].std(ddof=0)
        statistics["equal_count"] = by_trace["is_equal"].sum()
        statistics = statistics.reindex(range(len(traces)))
        level, replacement_level, std, equal_count = statistics.to_numpy(float).T
        # Equal samples, such as zero padding, imply that the two signals share their level.
        needs_shift = (abs(replacement_level - level) > std) & (equal_count == 0)
        shifts = np.where(needs_shift, replacement_level - level, 0)
        shifted = replacement_values - shifts[trace_indices]
        return np.where(np.isfinite(replacement_values), shifted, level[trace_indices]), shifts

    def _predict(self, signals: Signals) -> Floats:
        plan = self.model.plan
        outputs = [
            self.model.predict_features(compute_features(plan, chunk, self.executor), chunk.side)
            for chunk in iter_chunks(signals, plan)
        ]
        return np.concatenate(outputs)


def _compute_offsets(lengths: Indices) -> Indices:
    """Return each sample's index within its series, for concatenated series of `lengths`."""
    return np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
