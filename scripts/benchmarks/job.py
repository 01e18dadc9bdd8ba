"""Training and prediction as processes, against the baseline pipeline."""

import sys
from pathlib import Path
from statistics import median

from scripts.benchmarks.common import BenchmarkContext, TableRows, run_measured

REPEATS = 3
"""tsclf's run is short, so its median over several runs is taken to reduce noise."""


def measure(context: BenchmarkContext) -> TableRows:
    runs = [context.run_train_and_predict() for _ in range(REPEATS)]
    median_seconds, scores = median(seconds for seconds, _ in runs), runs[0][1]
    out = context.scratch_directory / "baseline.csv"
    script = Path(__file__).with_name("baseline_pipeline.py")
    baseline_seconds, _ = run_measured(
        [sys.executable, script, context.train_path, context.test_path, out]
    )
    yield {
        "Pipeline": "The usual recipe",
        **context.score_predictions(out),
        "Seconds": round(baseline_seconds),
        "Ratio": 1,
    }
    yield {
        "Pipeline": "tsclf",
        **scores,
        "Seconds": f"{median_seconds:.1f}",
        "Ratio": f"{baseline_seconds / median_seconds:.1f}",
    }
