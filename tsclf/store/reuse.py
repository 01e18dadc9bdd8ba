"""Reuse of features that were stored under another `READER_VERSION`.

The input's fingerprint does not prove that such a table holds the same series, so each partition
is read again and compared by the digests of its samples.
"""

import json
import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from tsclf.core.signals import Floats, SeriesMetadata, Signals
from tsclf.execution import Executor, compute_features
from tsclf.features import Plan
from tsclf.features.feature import Feature
from tsclf.store.directory import TableDirectory
from tsclf.store.versions import READER_VERSION

_USES_TIMESTAMPS = "linear_trend_timewise"  # The digests do not cover timestamps.

ReusableTable = tuple[TableDirectory, list[int]]
"""A table, and the columns of a plan that it holds under the same definitions."""


def compute_definition_checksum(feature: Feature) -> int:
    """Unlike the name, this covers the definition's version and any fitted weights."""
    return zlib.crc32(repr(feature.to_json()).encode())


def find_reusable_tables(
    tables: Iterable[TableDirectory], plan: Plan, dtype: str
) -> list[ReusableTable]:
    expected_origin = {"steps": list(plan.steps), "engine": "compiled", "custom": {}}
    reusable = []
    for table in tables:
        origin = table.manifest.get("origin", {})
        if (
            origin.get("reader") != READER_VERSION
            and all(origin.get(key) == value for key, value in expected_origin.items())
            and table.manifest.get("dtype", "float64") in (dtype, "float64")
            and not plan.holds_gil
        ):
            definitions = get_definitions(table)
            columns = [
                column
                for column, feature in enumerate(plan.features)
                if (feature.name, compute_definition_checksum(feature)) in definitions
                and feature.calculator != _USES_TIMESTAMPS
            ]
            if columns:
                reusable.append((table, columns))
    return sorted(reusable, key=lambda pair: -len(pair[1]))


def get_definitions(table: TableDirectory) -> set[tuple[str, int]]:
    """Return the name and the definition checksum of each feature in `table`."""
    if table.manifest["format"] > 1:
        return set(zip(table.manifest["names"], table.manifest["definitions"], strict=True))
    features = (Feature.from_json(json.loads(text)) for text in table.manifest["features"])
    return {(feature.name, compute_definition_checksum(feature)) for feature in features}


def reuse_features(
    tables: Sequence[ReusableTable],
    index: int,
    plan: Plan,
    signals: Signals,
    series: SeriesMetadata,
    executor: Executor,
    dtype: DTypeLike,
) -> Floats | None:
    """Return the features of partition `index`, or None if no table holds the same series."""
    for table, columns in tables:
        if table.verify(index) and _has_same_samples(table.read_metadata(index)[0], series):
            values = np.empty((len(series), len(plan.features)), dtype)
            with np.errstate(over="ignore"):
                values[:, columns] = table.read(index, [plan.names[c] for c in columns])
            if len(changed := np.setdiff1d(range(len(plan.features)), columns)):
                changed_plan = plan.select_columns(changed)
                values[:, changed] = compute_features(changed_plan, signals, executor, dtype=dtype)
            return values
    return None


def _has_same_samples(first: SeriesMetadata, second: SeriesMetadata) -> bool:
    return set(first.lengths) == set(second.lengths) and np.array_equal(
        first.digests, second.digests
    )
