"""Relevance selection against tsfresh's."""

import os

import pandas as pd
import tsfresh

import tsclf
from scripts.benchmarks.common import BenchmarkContext, TableRows, measure_min_seconds


def measure(context: BenchmarkContext) -> TableRows:
    samples, labels = context.load_beats()
    features, labels = tsclf.impute(tsclf.extract_features(samples)), pd.Series(labels)
    selected = {}
    seconds = measure_min_seconds(
        lambda: selected.update(tsclf=set(tsclf.select_features(features, labels)))
    )
    options = {"ml_task": "classification", "n_jobs": os.cpu_count()}
    tsfresh_seconds = measure_min_seconds(
        lambda: selected.update(tsfresh=set(tsfresh.select_features(features, labels, **options))),
        1,
    )
    yield {
        "Features": "{:,} x {}".format(*features.shape),
        "tsfresh": f"{tsfresh_seconds:.1f} s",
        "tsclf": f"{seconds:.2f} s",
        "Ratio": f"{tsfresh_seconds / seconds:.0f}",
        "The same kept": selected["tsclf"] == selected["tsfresh"],
    }
