"""The `TaskReporter` of classification."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import NDArray

from tsclf.core.records import Predictions
from tsclf.metrics.labels import format_labels
from tsclf.tasks.categorical.decision import build_probability_columns, read_probabilities
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.classification.comparison import METRICS, parse_prediction_tables
from tsclf.tasks.classification.explainer import ClassificationExplainer
from tsclf.tasks.reporting import TaskReporter

if TYPE_CHECKING:
    from tsclf.report.inputs import ReportInputs
    from tsclf.report.profile.protocols import LabelProfiler
    from tsclf.report.results import TaskResults

_MAX_LOGGED_CLASSES = 10


class ClassificationReporter:
    default_metrics = ("accuracy", "balanced_accuracy", "macro_f1", "log_loss")
    tuning_metric = "log_loss"

    def __init__(self) -> None:
        self.metrics = {metric.name: metric for metric in METRICS}
        self.explainer = ClassificationExplainer()

    def describe_labels(self, labels: NDArray[Any]) -> str:
        counts = pd.Series(labels).value_counts()
        items = [f"{label} ({n:,})" for label, n in counts.head(_MAX_LOGGED_CLASSES).items()]
        ellipsis = ", ..." if len(counts) > _MAX_LOGGED_CLASSES else ""
        classes = "1 class" if len(counts) == 1 else f"{len(counts):,} classes"
        return f"{classes}: {', '.join(items)}{ellipsis}"

    def to_columns(self, predictions: Predictions) -> dict[str, NDArray[Any]]:
        proba = build_probability_columns(predictions.values, format_labels(predictions.classes))
        predicted = predictions.classes[predictions.values.argmax(axis=1)]
        return {"prediction": predicted} | proba

    def from_columns(self, table: pd.DataFrame, classes: Sequence[str] | None) -> NDArray[Any]:
        return read_probabilities(table, classes or ())

    def build_outcomes(self, predictions: Predictions) -> ClassificationOutcomes:
        return ClassificationOutcomes.from_predictions(predictions)

    def parse_outcomes(self, tables: Sequence[pd.DataFrame]) -> list[ClassificationOutcomes]:
        return parse_prediction_tables(tables)

    def build_results(self, inputs: ReportInputs) -> TaskResults:
        from tsclf.tasks.classification.results import build_model_results

        return build_model_results(inputs)

    def create_profiler(self) -> LabelProfiler:
        from tsclf.tasks.classification.profiler import ClassificationProfiler

        return ClassificationProfiler()


REPORTER: TaskReporter = ClassificationReporter()
