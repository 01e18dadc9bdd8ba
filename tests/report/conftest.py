import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from tsclf.core.records import FitRecord, Predictions
from tsclf.core.signals import Channel, SeriesMetadata, Signals
from tsclf.report.assessment import Assessment
from tsclf.report.build import build_report
from tsclf.report.inputs import ReportInputs
from tsclf.selection import compute_class_relevance
from tsclf.tasks.categorical.rule import DecisionRule
from tsclf.tasks.classification.results import build_rule_results
from tsclf.tasks.classification.threshold_report import build_threshold_report

OFFLINE_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)


class SimulatedCase:
    """Labelled series, with the probabilities of a model whose accuracy increases with `skill`."""

    def __init__(self, classes, count=600, skill=3.0, channels=("value",), ids=None, groups=None):
        rng = np.random.default_rng(0)
        self.classes = np.array(classes, dtype=object)
        weights = 1 / np.arange(1, len(classes) + 1)
        self.codes = rng.choice(len(classes), count, p=weights / weights.sum())
        logits = rng.normal(size=(count, len(classes))) + skill * np.eye(len(classes))[self.codes]
        waves = np.sin(np.linspace(0, 3, 60) * (1 + self.codes[:, None]))
        self.signals = Signals(
            np.arange(count) if ids is None else np.resize(np.array(ids, dtype=object), count),
            {c: Channel.from_matrix(rng.normal(waves, 0.1)) for c in channels},
            self.classes[self.codes],
            None if groups is None else np.resize(np.array(groups, dtype=object), count),
        )
        self.proba = softmax(skill * logits + np.log(weights), axis=1)
        self.predictions = Predictions(
            SeriesMetadata.from_signals(self.signals),
            self.classes,
            self.proba,
            task="classification",
        )

    def build_fit_record(self, training_accuracy=0.99):
        channel = next(iter(self.signals.channels))
        names = [f"{channel}__{name}" for name in ("mean", "maximum", "autocorrelation__lag_2")]
        values = self.signals.channels[channel].values.reshape(len(self.codes), -1)
        rounds = np.arange(1, 51)
        curves = pd.concat(
            pd.DataFrame({"round": rounds, "part": part, "loss": floor + 1 / rounds})
            for part, floor in (("training", 0.0), ("validation", 0.2))
        )
        return FitRecord(
            split="5-fold cross-validation",
            series_count=len(self.codes),
            class_counts=np.bincount(self.codes, minlength=len(self.classes)),
            held_out_rows=np.arange(len(self.codes)),
            held_out=self.predictions,
            held_out_duplicates=0,
            training_score=training_accuracy,
            curves=curves,
            importance=pd.DataFrame({"feature": names, "importance": [0.6, 0.3, 0.1]}),
            relevance=compute_class_relevance(
                lambda columns: values[:, 9 * columns], names, self.codes, self.classes
            ),
            notes=(),
        )

    def build_inputs(self, **fields):
        inputs = ReportInputs(
            predictions=self.predictions,
            data_name="beats.csv",
            split="a test file",
            load_signals=self.signals.__getitem__,
        )
        return replace(inputs, **fields)

    def build_report(self, rule=None, sections=(), **fields):
        inputs, assessment = self.build_inputs(**fields), Assessment(sections=sections)
        results, _ = build_rule_results(inputs, rule or DecisionRule(), assessment)
        return build_report(inputs, results)

    def build_threshold_report(self, tuning, **fields):
        return build_threshold_report(self.build_inputs(**fields), tuning)


@pytest.fixture(scope="session")
def simulate_case():
    return SimulatedCase


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs a browser: put chromium on PATH")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)
        yield launched
        launched.close()
