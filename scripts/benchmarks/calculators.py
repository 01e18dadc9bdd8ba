"""The cost of each calculator in isolation, on one core. In a plan they share sorts and FFTs."""

from functools import partial

import numpy as np

from scripts.benchmarks.common import BenchmarkContext, TableRows, measure_min_seconds
from tsclf.core.config import ModelConfig
from tsclf.features import get_preset
from tsclf.features.defaults import build_candidate_plan
from tsclf.io import to_signals


def measure(context: BenchmarkContext) -> TableRows:
    beats, _ = context.load_beats()
    inputs = {"A beat, µs": beats[:1000], "5,000 samples, µs": beats[beats != 0][:50_000]}
    batches = {
        title: to_signals(x.reshape(-1, 5000) if x.ndim == 1 else x) for title, x in inputs.items()
    }
    plan = build_candidate_plan(ModelConfig(), to_signals(beats))
    calculators = np.array([feature.calculator for feature in plan.features])
    masks = {"All of tsfresh": np.isin(calculators, list(get_preset("comprehensive")))}
    masks |= {name: calculators == name for name in dict.fromkeys(calculators)}
    rows = []
    for name, mask in masks.items():
        compute = plan.select_columns(np.flatnonzero(mask)).compute
        costs = {
            title: round(1e6 * measure_min_seconds(partial(compute, batch)) / len(batch), 1)
            for title, batch in batches.items()
        }
        rows.append({"Calculator": name, "Columns": mask.sum(), **costs})
    yield from sorted(rows, key=lambda row: -row["A beat, µs"])
