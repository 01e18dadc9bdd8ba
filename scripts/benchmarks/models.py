"""The errors and time of each example config on the heartbeats, and the time of a tuning trial."""

import re
from pathlib import Path
from statistics import median

from scripts.benchmarks.common import TSCLF, BenchmarkContext, TableRows, run_measured

CONFIGS = Path(__file__).parents[2] / "configs"
CHOICES = ["--features comprehensive", "--members lightgbm"]


def measure(context: BenchmarkContext) -> TableRows:
    cases = {"The default": []}
    cases |= {f"configs/{path.name}": ["--config", path] for path in sorted(CONFIGS.iterdir())}
    cases |= {f"`{choice}`": choice.split() for choice in CHOICES}
    for title, options in cases.items():
        seconds, errors = context.run_train_and_predict(*options)
        yield {"Model": title, **errors, "Seconds": round(seconds)}
    yield {
        "Model": "A trial of `tune`",
        **dict.fromkeys(errors, ""),
        "Seconds": _measure_trial_seconds(context),
    }


def _measure_trial_seconds(context: BenchmarkContext) -> float:
    """Return the median of the durations that the study records."""
    run_measured(
        [
            *TSCLF,
            "tune",
            context.train_path,
            "--trials",
            3,
            "--out",
            context.scratch_directory / "t.toml",
        ]
    )
    journal = next(context.scratch_directory.rglob("study.log")).read_text()
    return round(median(map(float, re.findall(r'"seconds": ?([\d.]+)', journal))), 1)
