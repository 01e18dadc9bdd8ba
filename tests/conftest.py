import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from scipy.special import softmax

import tsclf
from scripts.benchmarks.loopback import LoopbackCluster
from tsclf.core.signals import SeriesMetadata
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.workflow.simulation import simulate_beats, to_packed_frame

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The directory of public data sets, which are not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get("TSCLF_DATA", default))
    if not directory.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs the public data sets: set TSCLF_DATA to their directory")
    return directory


@pytest.fixture(scope="session")
def waves():
    """Makes noisy sines, a row each, whose class is their frequency."""

    def make(count=90, length=40, classes=3, noise=0.5, seed=0):
        rng = np.random.default_rng(seed)
        labels = np.arange(count) % classes
        phases = np.linspace(0, 6, length) * (1 + labels[:, None]) + 6 * rng.random((count, 1))
        return rng.normal(np.sin(phases), noise), labels

    return make


@pytest.fixture(scope="session")
def beats(tmp_path_factory):
    """A directory with train.csv and test.csv: simulated beats in the competition's layout."""
    directory = tmp_path_factory.mktemp("beats")
    frame = to_packed_frame(*simulate_beats(700))
    frame[:500].to_csv(directory / "train.csv", index=False)
    frame[500:].to_csv(directory / "test.csv", index=False)
    return directory


@pytest.fixture(scope="session")
def run(beats, tmp_path_factory):
    """A finished run on those beats. Tests only read it."""
    out = tmp_path_factory.mktemp("run")
    return tsclf.train(beats / "train.csv", test=beats / "test.csv", out=out, features="efficient")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LoopbackCluster(tmp_path_factory.mktemp("cluster"), workers=2) as started:
        yield started


@pytest.fixture(scope="session")
def metadata():
    """Builds series metadata from `label`, `group`, `id`, and the `start` and `end` of windows."""

    def build(count, **columns):
        names = {"start": "key:start", "end": "key:end"}
        return SeriesMetadata(
            pd.DataFrame({"id": np.arange(count)} | columns).rename(columns=names)
        )

    return build


@pytest.fixture(scope="session")
def simulate():
    """Draws calibrated predictions of classes N, S and V. Groups differ in how hard they are."""

    def draw(count, seed=0, shares=(0.8, 0.08, 0.12), signal=2.5, groups=None):
        rng = np.random.default_rng(seed)
        truth = rng.choice(len(shares), count, p=shares)
        clusters = None if groups is None else rng.integers(groups, size=count)
        strength = signal if groups is None else signal * rng.beta(4, 1, groups)[clusters]
        evidence = rng.normal(size=(count, len(shares)))
        evidence[np.arange(count), truth] += strength
        proba = softmax(signal * evidence + np.log(shares), axis=1)
        return ClassificationOutcomes(
            list("NSV")[: len(shares)], truth, proba.argmax(axis=1), proba, clusters
        )

    return draw
