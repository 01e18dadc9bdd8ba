"""Logs a summary of the series that were read."""

import logging
from collections import Counter

import pandas as pd

from tsclf.core.errors import format_values
from tsclf.core.signals import SeriesMetadata
from tsclf.tasks.reporting import load_reporter

log = logging.getLogger(__name__)


def log_series(series: SeriesMetadata, notes: Counter[str], task: str) -> None:
    lengths = series.lengths
    extremes = sorted({lengths.min(axis=None), lengths.max(axis=None)})
    length_range = " to ".join(f"{length:,}" for length in extremes)
    parts = [
        f"{len(series):,} series of {length_range} samples",
        f"channels {format_values(lengths, 6)}",
    ]
    if series.side is not None:
        parts.append(f"side columns {format_values(series.side, 4)}")
    if series.groups is not None:
        parts.append(f"{len(pd.unique(series.groups)):,} group(s)")
    parts += [f"{note}: {count:,}" for note, count in notes.items()]
    log.info("%s", "; ".join(parts))
    if series.labels is not None:
        log.info("%s", load_reporter(task).describe_labels(series.labels))
