"""The one prediction path, which the command, the estimators, streams and `evaluate` share."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, Signals
from tsclf.execution import Executor, compute_features
from tsclf.execution.batches import MAX_BLOCK_CELLS, iter_chunks
from tsclf.explain import explain
from tsclf.learners.inputs import InputMatrix
from tsclf.learners.side_columns import SideEncoder
from tsclf.pipeline.model import Model
from tsclf.store import FeatureTable


class PredictedBatch(NamedTuple):
    model: Model
    signals: Signals
    features: Floats
    values: Floats

    def to_frame(self, options: Mapping[str, Any]) -> pd.DataFrame:
        """Return the table of predictions, given `Model.validate_output_options`."""
        keys = self.signals.keys
        key_columns = {} if keys is None else {name: column.array for name, column in keys.items()}
        columns = self.model.decision.build_columns(self.values, keys, options)
        frame = pd.DataFrame({"id": self.signals.ids} | key_columns | columns, copy=False)
        return frame.join(self.explain(options["explain"])) if options["explain"] else frame

    def explain(self, count: int, target: int | None = None) -> pd.DataFrame:
        targets = None if target is None else np.full(len(self.signals), target)
        return explain(self.model, self.features, self.signals.side, count, targets)


def predict_batch(
    model: Model, signals: Signals, executor: Executor | None = None
) -> PredictedBatch:
    """Predict `signals`, which conform to `model.input_schema`, inline or on `executor`."""
    plan = model.plan
    features = (
        plan.compute(signals) if executor is None else compute_features(plan, signals, executor)
    )
    values = model.predict_features(features, signals.side, signals.keys)
    return PredictedBatch(model, signals, features, values)


def iter_predictions(
    model: Model, signals: Signals, executor: Executor, max_cells: int = MAX_BLOCK_CELLS
) -> Iterator[PredictedBatch]:
    """Predict `signals` in batches of at most `max_cells` feature values."""
    return (predict_batch(model, b, executor) for b in iter_chunks(signals, model.plan, max_cells))


def predict_table(model: Model, table: FeatureTable) -> Predictions:
    """Predict from a table of the features of `model.plan`."""
    series, start, values = table.series, 0, []
    columns, rows = np.arange(len(table.names)), np.arange(len(table))
    for features in InputMatrix(table, SideEncoder([])).iter_batches(columns, rows):
        batch = series.take(slice(start, start := start + len(features)))
        values.append(model.predict_features(features, batch.side, batch.keys))
    return Predictions(series, model.task.classes, np.concatenate(values), task=model.task.name)
