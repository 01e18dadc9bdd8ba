"""Accuracy and time of the default model on UCR and UEA sets, with published figures.

aeon's MiniRocket runs side by side where aeon is installed, here or for the Python that the
environment variable AEON_PYTHON names.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import tsclf
from scripts.benchmarks.common import BenchmarkContext, TableRows

SEED_COUNT = 3

_MINIROCKET = """
import pickle, sys, time
from aeon.classification.convolution_based import MiniRocketClassifier
sets = pickle.load(sys.stdin.buffer)
for X, y, new, truth in [sets[0], *sets]:  # the first fit compiles
    start = time.perf_counter()
    accuracy = MiniRocketClassifier(random_state=0).fit(X, y).score(new, truth)
    print(accuracy, time.perf_counter() - start)
"""


def measure(context: BenchmarkContext) -> TableRows:
    for title, directories in (("UCR", ["ucr", "ucr-more"]), ("UEA", ["uea"])):
        paths = [
            context.data_directory / directory / "published_accuracy.csv"
            for directory in directories
        ]
        published = pd.concat(pd.read_csv(path, index_col="dataset") for path in paths).sort_index()
        sets = {name: tuple(_load_splits(context.data_directory, name)) for name in published.index}
        _score(*next(iter(sets.values())), seed=0)  # the first fit compiles
        results = [
            np.mean([_score(*splits, seed) for seed in range(SEED_COUNT)], 0)
            for splits in sets.values()
        ]
        table = pd.DataFrame(results, list(sets), ["tsclf", "Seconds"])
        table[["aeon's MiniRocket", "Its seconds"]] = _run_minirocket(list(sets.values()))
        table["Published MiniRocket or ROCKET"] = published.filter(like="ROCKET").iloc[:, 0]
        table["Published HC2"] = published["HC2"]
        table.loc[f"Mean of {len(sets)} {title} sets"] = table.mean()
        formatted = table.map("{:.3f}".format).replace("nan", "")
        yield from formatted.reset_index(names="Set").to_dict("records")


def _load_splits(data_directory: Path, name: str) -> Iterator[np.ndarray]:
    for split in ("TRAIN", "TEST"):
        path = next(data_directory.rglob(f"{name}_{split}.*"))
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                yield from (arrays["X"], arrays["y"])
        else:
            signals = tsclf.read(path)
            yield from (np.array(list(signals)), signals.labels)


def _score(
    X: np.ndarray, y: np.ndarray, new: np.ndarray, truth: np.ndarray, seed: int
) -> tuple[float, float]:
    start = time.perf_counter()
    accuracy = tsclf.SignalClassifier(random_state=seed).fit(X, y).score(new, truth)
    return accuracy, time.perf_counter() - start


def _run_minirocket(sets: list[tuple[np.ndarray, ...]]) -> np.ndarray:
    command = [os.environ.get("AEON_PYTHON", sys.executable), "-c", _MINIROCKET]
    process = subprocess.run(command, input=pickle.dumps(sets), capture_output=True)
    if process.returncode:
        print(
            "MiniRocket did not run:", *process.stderr.decode().splitlines()[-1:], file=sys.stderr
        )
        return np.full((len(sets), 2), np.nan)
    return np.loadtxt(process.stdout.decode().splitlines())[1:]
