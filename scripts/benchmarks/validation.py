"""Reported scores, intervals and guarantees, beside fresh data from the same process.

Each cell trains many models. It passes if no figure is optimistic by more than its sampling error.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import tsclf
from tsclf import Signals

UNIT_COUNTS = (2, 3, 5, 10, 40)
MODELS = {"small": ({"features": ["minimal", "summaries"]}, 40), "default": ({}, 4)}
"""The settings and the number of trainings per cell. The small model makes many affordable."""
PRECISION, CONFIDENCE = 0.7, 0.9

_FRESH_UNITS = 150
_LENGTH = 20
_TOP_CLASS = 2
_RAMP = np.linspace(-1, 1, _LENGTH)


def simulate_independent(count: int, size: int, rng: np.random.Generator) -> Signals:
    """Each unit contributes 10 unrelated series."""
    slopes = rng.normal(size=10 * count)
    samples = rng.normal(slopes[:, None] * _RAMP, 1)
    return replace(tsclf.read(samples), labels=rng.normal(slopes, 0.4))


def simulate_duplicated(count: int, size: int, rng: np.random.Generator) -> Signals:
    """Each independent series has a rounded copy."""
    originals = simulate_independent(count, size, rng)
    samples = np.array(list(originals))
    return replace(
        tsclf.read(np.vstack([samples, samples.round(4)])), labels=np.tile(originals.labels, 2)
    )


def simulate_grouped(count: int, size: int, rng: np.random.Generator) -> Signals:
    """A group has its own signal level, and an offset in the target that no signal shows."""
    groups = np.arange(count).repeat(size)
    slopes, (levels, offsets) = rng.normal(size=len(groups)), rng.normal(size=(2, count))
    samples = rng.normal(slopes[:, None] * _RAMP + levels[groups, None], 0.5)
    targets = rng.normal(slopes + 0.5 * offsets[groups], 0.3)
    return replace(tsclf.read(samples), labels=targets, groups=groups)


def simulate_trending(count: int, size: int, rng: np.random.Generator) -> Signals:
    """Machines wear out: the target rises through each recording, and the noise grows with it."""
    wear = np.tile(np.linspace(-1.5, 1.5, _count_samples(size)), (count, 1))
    samples = rng.normal(0, (2 + wear) * rng.lognormal(0, 0.1, (count, 1)))
    return _read_windows(samples, rng.normal(wear, 0.1))


def simulate_staged(count: int, size: int, rng: np.random.Generator) -> Signals:
    """Each recording passes through three stages, and has its own sensor offset."""
    progress = np.linspace(0, 1, _count_samples(size))
    changes = rng.uniform([0.15, 0.55], [0.45, 0.85], (count, 2))
    stages = (progress[:, None] > changes[:, None]).sum(axis=2) - 1.0
    samples = rng.normal(stages + rng.normal(0, 0.4, (count, 1)), 1)
    return _read_windows(samples, rng.normal(stages, 0.2))


def simulate_overlapping(count: int, size: int, rng: np.random.Generator) -> Signals:
    """Windows of random walks, already cut and shuffled, with nothing that names their walk."""
    targets = rng.normal(0, 0.8 / size**0.5, (count, size)).cumsum(axis=1)
    targets += rng.normal(0, 0.5, (count, 1))
    drifts = 0.3 * targets.repeat(5, axis=1)
    steps = rng.normal(np.pad(drifts, ((0, 0), (8, 7)), "edge"), 1)
    walks = steps.cumsum(axis=1) + rng.normal(0, 30, (count, 1))
    windows = np.lib.stride_tricks.sliding_window_view(walks, _LENGTH, axis=1)[:, ::5]
    order = rng.permutation(targets.size)
    return replace(tsclf.read(windows.reshape(-1, _LENGTH)[order]), labels=targets.ravel()[order])


PROCESSES: dict[str, Callable[[int, int, np.random.Generator], Signals]] = {
    "independent": simulate_independent,
    "grouped": simulate_grouped,
    "trending": simulate_trending,
    "staged": simulate_staged,
    "duplicated": simulate_duplicated,
    "overlapping": simulate_overlapping,
}


def _count_samples(window_count: int) -> int:
    return (window_count + 1) * _LENGTH // 2


def _read_windows(samples: np.ndarray, targets: np.ndarray) -> Signals:
    ids = np.arange(len(samples)).repeat(samples.shape[1])
    frame = pd.DataFrame({"id": ids, "x": samples.ravel(), "label": targets.ravel()})
    return tsclf.read(frame, window=_LENGTH, step=_LENGTH // 2, task="regression")


def _discretize(signals: Signals) -> Signals:
    return replace(signals, labels=np.digitize(signals.labels, [-0.5, 0.5]))


@dataclass(frozen=True)
class Cell:
    """A column per training. `losses` has the reported loss and then the loss on fresh data."""

    losses: np.ndarray
    promises: np.ndarray
    """Interval coverage, or whether the guarantee held or was refused as infeasible."""
    feasible_count: int | None = None

    @property
    def optimism(self) -> tuple[float, float]:
        """How much lower the reported loss is, and the standard error of that."""
        differences = self.losses[1] - self.losses[0]
        return differences.mean(), differences.std(ddof=1) / np.sqrt(len(differences))


def _iter_samples(process: str, unit_count: int, count: int) -> Iterator[tuple[Signals, Signals]]:
    size = max(15, 200 // unit_count)
    fresh = PROCESSES[process](_FRESH_UNITS, size, np.random.default_rng([0, unit_count]))
    for seed in range(1, count + 1):
        yield PROCESSES[process](unit_count, size, np.random.default_rng([seed, unit_count])), fresh


def run_regression(process: str, unit_count: int, count: int, **settings: Any) -> Cell:
    """The loss is the mean absolute error."""
    results = []
    for training, fresh in _iter_samples(process, unit_count, count):
        model = tsclf.SignalRegressor(**settings).fit(training)
        record, frame = model.record_, model.predict_frame(fresh, interval=CONFIDENCE)
        reported = np.abs(record.held_out_predictions - training.labels[record.held_out_rows])
        is_covered = (frame["lower"] <= fresh.labels) & (fresh.labels <= frame["upper"])
        actual = np.abs(frame["prediction"] - fresh.labels)
        results.append([reported.mean(), actual.mean(), is_covered.mean()])
    return Cell(np.array(results).T[:2], np.array(results)[:, 2])


def run_classification(process: str, unit_count: int, count: int, **settings: Any) -> Cell:
    """The loss is the error rate. A sample that cannot be validated at all is left out."""
    results, feasible_count = [], 0
    for sample in _iter_samples(process, unit_count, count):
        training, fresh = map(_discretize, sample)
        try:
            with warnings.catch_warnings(action="ignore", category=tsclf.TsclfWarning):
                model = tsclf.SignalClassifier(**settings).fit(training)
        except tsclf.InputError:
            continue
        record, is_kept = model.record_, True
        predicted = model.classes_[record.held_out_predictions.argmax(axis=1)]
        reported = np.mean(predicted != training.labels[record.held_out_rows])
        actual = 1 - model.score(fresh)
        try:
            tuned = tsclf.tune_thresholds(model, precision={_TOP_CLASS: PRECISION})
        except tsclf.InputError:
            pass
        else:
            feasible_count += 1
            is_correct = fresh.labels[tuned.estimator.predict(fresh) == _TOP_CLASS] == _TOP_CLASS
            is_kept = is_correct.sum() >= PRECISION * len(is_correct)
        results.append([reported, actual, is_kept])
    return Cell(np.array(results).T[:2], np.array(results)[:, 2], feasible_count)


def measure(bench: object) -> Iterator[dict[str, object]]:
    for (name, (settings, count)), process, unit_count in product(
        MODELS.items(), PROCESSES, UNIT_COUNTS
    ):
        numbers = run_regression(process, unit_count, count, **settings)
        classes = run_classification(process, unit_count, count, **settings)
        yield {
            "Model": name,
            "Data": process,
            "Units": unit_count,
            "MAE": f"{numbers.losses[1].mean():.2f}",
            "MAE optimism": "{:+.3f} ± {:.3f}".format(*numbers.optimism),
            "Coverage": f"{numbers.promises.mean():.1%}",
            "Error rate": f"{classes.losses[1].mean():.2f}",
            "Error optimism": "{:+.3f} ± {:.3f}".format(*classes.optimism),
            "Feasible": f"{classes.feasible_count} of {len(classes.promises)}",
            "Held or infeasible": f"{classes.promises.mean():.0%}",
        }
