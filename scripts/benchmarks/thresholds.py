"""How often a target that was set on a sample holds on new beats, and what that costs.

The plain method takes the threshold that just meets the target on the sample.
"""

import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_curve

import tsclf
from scripts.benchmarks.common import BenchmarkContext, TableRows
from tsclf.core.records import Predictions
from tsclf.core.signals import SeriesMetadata
from tsclf.metrics.rates import divide_or_zero
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import DecisionRule, Target
from tsclf.tasks.categorical.thresholds.goals import Goal
from tsclf.tasks.categorical.thresholds.guarantees import fit_thresholds
from tsclf.tasks.multilabel.outcomes import PRESENT, MultilabelOutcomes
from tsclf.tasks.multilabel.thresholds import tune_label_rule
from tsclf.workflow.runs import read_run

TargetSpecs = list[tuple[str, str, float]]
"""Targets, each a measure, an AAMI class and a value."""

SAMPLE_COUNT, REFIT_COUNT = 200, 40
AAMI = "NSVFQ"
BY_SAMPLE_SIZE: dict[int, list[TargetSpecs]] = {
    2_000: [[("precision", "S", 0.9)], [("recall", "V", 0.95)], [("recall", "S", 0.9)]],
    8_000: [
        [("precision", "S", 0.9)],
        [("precision", "S", 0.95)],
        [("precision", "F", 0.8)],
        [("precision", "V", 0.99)],
        [("recall", "V", 0.95)],
        [("recall", "V", 0.99)],
        [("recall", "V", 0.95), ("precision", "S", 0.9)],
    ],
}
REFIT_SIZE = 1_500
REFIT_TARGETS: list[TargetSpecs] = [
    [("precision", "V", 0.9)],
    [("precision", "S", 0.7)],
    [("recall", "V", 0.8)],
    [("recall", "V", 0.95)],
    [("recall", "S", 0.6)],
]
SET_LABELS, SET_SAMPLE_SIZE = "SVF", 4_000
SET_TARGETS: list[TargetSpecs] = [
    [("recall", "V", 0.95)],
    [("precision", "S", 0.8)],
    [("recall", "F", 0.7), ("recall", "S", 0.8), ("recall", "V", 0.9)],
    [("recall", "S", 0.8), ("precision", "V", 0.9)],
]
SET_REFIT_TARGETS: list[TargetSpecs] = [
    [("precision", "V", 0.8)],
    [("recall", "S", 0.6), ("recall", "V", 0.8)],
]
PATIENT_TARGETS: list[TargetSpecs] = [[("recall", "V", 0.7)], [("precision", "V", 0.7)]]


def find_plain_rule(sample: ClassificationOutcomes, targets: Iterable[Target]) -> DecisionRule:
    thresholds = []
    for target in targets:
        is_positive, proba = sample.truth == target.position, sample.proba[:, target.position]
        precision, recall, candidates = precision_recall_curve(is_positive, proba)
        if target.measure == "recall":
            threshold = candidates[recall[:-1] >= target.value].max()
        else:
            threshold = candidates[precision[:-1] >= target.value].min(initial=candidates[-1])
        thresholds.append((target.position, threshold))
    return DecisionRule(tuple(thresholds))


def score_on_pool(
    rule: DecisionRule, pool: ClassificationOutcomes, targets: list[Target]
) -> list[float]:
    """Return whether all targets hold, and the precision and recall of the last class."""
    decisions, holds = rule.predict_classes(pool.proba), True
    for target in targets:
        predicted, is_positive = decisions == target.position, pool.truth == target.position
        precision, recall = divide_or_zero(
            (predicted & is_positive).sum(), np.array([predicted.sum(), is_positive.sum()])
        )
        holds &= (precision if target.measure == "precision" else recall) >= target.value
    return [holds, precision, recall]


def compare_methods(
    specs: TargetSpecs,
    cases: list[tuple[ClassificationOutcomes, ClassificationOutcomes]],
    sample: str,
) -> dict[str, str]:
    """Return a table row. Each case is a sample to tune on, and a pool that represents new data."""
    classes = cases[0][0].classes
    targets = [
        Target(measure, value, classes.index(name) if name in classes else AAMI.index(name))
        for measure, name, value in specs
    ]
    plain, guaranteed = [], []
    for tuned_on, pool in cases:
        plain.append(score_on_pool(find_plain_rule(tuned_on, targets), pool, targets))
        rule, is_feasible = fit_thresholds(tuned_on, Goal(tuple(targets)), DecisionRule())
        if is_feasible:
            guaranteed.append(score_on_pool(rule, pool, targets))
    return format_row(specs, sample, plain, guaranteed)


def compare_label_methods(
    specs: TargetSpecs, cases: list[tuple[MultilabelOutcomes, MultilabelOutcomes]], sample: str
) -> dict[str, str]:
    """As `compare_methods`, for sets of labels. Each target must name another label."""
    targets = tuple(Target(m, value, SET_LABELS.index(name)) for m, name, value in specs)
    binary_targets = {t.position: [replace(t, position=PRESENT)] for t in targets}

    def score_thresholds(thresholds: dict[int, float], pool: MultilabelOutcomes) -> list[float]:
        scores = [
            score_on_pool(DecisionRule(((PRESENT, thresholds[i]),)), pool.select_label(i), each)
            for i, each in binary_targets.items()
        ]
        return [all(holds for holds, *_ in scores), *scores[-1][1:]]

    plain, guaranteed = [], []
    for tuned_on, pool in cases:
        rules = {i: find_plain_rule(tuned_on.select_label(i), t) for i, t in binary_targets.items()}
        plain.append(score_thresholds({i: r.thresholds[0][1] for i, r in rules.items()}, pool))
        with suppress(tsclf.InputError):  # The targets are infeasible on this sample.
            rule = tune_label_rule(tuned_on, Goal(targets)).rule
            guaranteed.append(score_thresholds(dict(rule.thresholds), pool))
    return format_row(specs, sample, plain, guaranteed)


def format_row(
    specs: TargetSpecs, sample: str, plain: list[list[float]], guaranteed: list[list[float]]
) -> dict[str, str]:
    def format_columns(name: str, results: list[list[float]]) -> dict[str, str]:
        held_count, precision, recall = np.reshape(results, (-1, 3)).sum(axis=0)
        count = max(len(results), 1)
        return {
            f"{name}: held": f"{held_count:.0f} of {len(results)}",
            f"{name}: precision, recall": f"{precision / count:.3f}, {recall / count:.3f}",
        }

    title = " and ".join(f"{measure} {name} {value}" for measure, name, value in specs)
    return {
        "Target": title,
        "Sample": sample,
        **format_columns("Plain", plain),
        **format_columns("tsclf", guaranteed),
    }


def load_held_out_pool(data: Path, **options: object) -> ClassificationOutcomes:
    with tempfile.TemporaryDirectory() as directory:
        return ClassificationOutcomes.from_predictions(
            read_run(tsclf.train(data, out=directory, **options)).held_out
        )


def resample_beats(pool: ClassificationOutcomes, samples: int) -> list[dict[str, str]]:
    rows = []
    for size, all_specs in BY_SAMPLE_SIZE.items():
        draws = (
            np.random.default_rng(s).integers(len(pool.truth), size=size) for s in range(samples)
        )
        cases = [(pool.take(drawn), pool) for drawn in draws]
        rows += [compare_methods(specs, cases, f"{size:,} beats") for specs in all_specs]
    return rows


def resample_patients(
    pool: ClassificationOutcomes, samples: int, patients: int = 40
) -> list[dict[str, str]]:
    """Resample entire patients. Their beats are subsampled, to keep the samples small."""
    pool = pool.take(np.arange(0, len(pool.truth), 3))
    patient_rows = [
        np.flatnonzero(pool.clusters == patient) for patient in np.unique(pool.clusters)
    ]
    cases = []
    for seed in range(samples):
        drawn = [
            patient_rows[i]
            for i in np.random.default_rng(seed).integers(len(patient_rows), size=patients)
        ]
        beats = pool.take(np.concatenate(drawn))
        clusters = np.arange(patients).repeat([len(rows) for rows in drawn])
        cases.append(
            (
                ClassificationOutcomes(
                    pool.classes, beats.truth, beats.predicted, beats.proba, clusters
                ),
                pool,
            )
        )
    return [compare_methods(specs, cases, f"{patients} patients") for specs in PATIENT_TARGETS]


def measure_refits(data: Path, refits: int) -> list[dict[str, str]]:
    """The rule comes from held-out predictions, and is scored with the saved model."""
    signals = tsclf.read(data)[:40_000]
    new, others = signals[:20_000], signals[20_000:]
    series, cases = SeriesMetadata.from_signals(new), []
    for seed in range(refits):
        rows = np.random.default_rng(seed).choice(len(others), REFIT_SIZE, replace=False)
        model = tsclf.SignalClassifier(features="samples").fit(others[rows])
        pool = Predictions(series, model.classes_, model.predict_proba(new), task="classification")
        cases.append(
            (
                ClassificationOutcomes.from_predictions(model.record_.held_out),
                ClassificationOutcomes.from_predictions(pool),
            )
        )
    return [
        compare_methods(specs, cases, f"a model of {REFIT_SIZE:,} beats") for specs in REFIT_TARGETS
    ]


def measure_label_sets(beats: np.ndarray, labels: np.ndarray) -> TableRows:
    """Each series has two beats as its channels, and the set of their abnormal classes."""
    rows = np.random.default_rng(0).permutation(len(beats)).reshape(-1, 2)
    X, codes = beats[rows], labels[rows].astype(np.int64)
    y = np.column_stack([(codes == AAMI.index(name)).any(axis=1) for name in SET_LABELS])

    model = tsclf.SignalClassifier(features="samples", holdout=0.75).fit(X, y)
    pool, cases = MultilabelOutcomes.from_predictions(model.record_.held_out), []
    for seed in range(SAMPLE_COUNT):
        drawn = np.random.default_rng(seed).integers(len(pool), size=SET_SAMPLE_SIZE)
        cases.append((pool.take(drawn), pool))
    for specs in SET_TARGETS:
        yield compare_label_methods(specs, cases, f"{SET_SAMPLE_SIZE:,} label sets")

    new, cases = slice(half := len(X) // 2, None), []
    for seed in range(REFIT_COUNT):
        drawn = np.random.default_rng(seed).choice(half, REFIT_SIZE, replace=False)
        model = tsclf.SignalClassifier(features="samples").fit(X[drawn], y[drawn])
        proba = model.predict_proba(X[new])
        pool = MultilabelOutcomes(list(SET_LABELS), y[new], proba >= 0.5, proba)
        cases.append((MultilabelOutcomes.from_predictions(model.record_.held_out), pool))
    for specs in SET_REFIT_TARGETS:
        yield compare_label_methods(specs, cases, f"a model of {REFIT_SIZE:,} label sets")


def measure(context: BenchmarkContext) -> TableRows:
    yield from resample_beats(load_held_out_pool(context.train_path, holdout=0.75), SAMPLE_COUNT)
    yield from measure_refits(context.train_path, REFIT_COUNT)
    yield from measure_label_sets(*context.load_beats())
    if context.data_directory:
        yield from resample_patients(
            load_held_out_pool(context.data_directory / "mitdb"), SAMPLE_COUNT
        )
