"""Helpers for timing, peak memory and Markdown tables."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import tsclf

TableRows = Iterator[dict[str, object]]
TSCLF = [sys.executable, "-m", "tsclf"]


@dataclass(frozen=True)
class BenchmarkContext:
    """The input directories, an empty scratch directory, and an optional older checkout."""

    beats_directory: Path
    data_directory: Path | None
    scratch_directory: Path
    baseline: Path | None = None

    @property
    def train_path(self) -> Path:
        return self.beats_directory / "train.csv"

    @property
    def test_path(self) -> Path:
        return self.beats_directory / "test.csv"

    def load_beats(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the training beats as a matrix, and their labels."""
        signals = tsclf.read(self.train_path)
        return np.array(list(signals)), signals.labels

    def score_predictions(self, predictions: Path) -> dict[str, object]:
        from sklearn.metrics import f1_score

        truth, predicted = (
            pd.read_csv(self.test_path)["label"],
            pd.read_csv(predictions)["prediction"],
        )
        macro_f1 = f1_score(truth, predicted, average="macro")
        return {"Errors": (truth != predicted).sum(), "Macro-F1": f"{macro_f1:.3f}"}

    def run_train_and_predict(self, *options: object) -> tuple[float, dict[str, object]]:
        """Run both commands as processes, and return their seconds and the test scores."""
        with TemporaryDirectory(dir=self.scratch_directory) as run:
            out = Path(run, "predictions.csv")
            training, _ = run_measured([*TSCLF, "train", self.train_path, "--out", run, *options])
            predict = [*TSCLF, "predict", Path(run, "model.tsclf"), self.test_path, "--out", out]
            return training + run_measured(predict)[0], self.score_predictions(out)


def to_long_frame(series: Sequence[np.ndarray]) -> pd.DataFrame:
    """Convert series that are each (time,) or (channel, time)."""
    lengths = [samples.shape[-1] for samples in series]
    values = np.concatenate([np.atleast_2d(samples) for samples in series], axis=1)
    keys = {
        "id": np.repeat(np.arange(len(series)), lengths),
        "time": np.concatenate([np.arange(length) for length in lengths]),
    }
    return pd.DataFrame(keys | {f"lead{chr(97 + i)}": row for i, row in enumerate(values)})


def format_markdown_table(rows: Sequence[Mapping[str, object]]) -> str:
    """All `rows` must have the same keys, which become the headings."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def describe_hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor()
    return f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}"


def measure_min_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum wall time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def run_measured(argv: Sequence[object], **environment: str) -> tuple[float, int]:
    """Run a command, and return its wall time in seconds and its peak memory in bytes."""
    command = [sys.executable, "-c", _LAUNCHER_SCRIPT, *map(str, argv)]
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if process.returncode:
        raise RuntimeError(process.stderr)
    seconds, peak = process.stdout.split()
    return float(seconds), int(peak) * (1 if platform.system() == "Darwin" else 1024)


# A child's peak memory includes its parent's, so a small process launches the command.
_LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
