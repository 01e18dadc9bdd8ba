"""The `TaskReporter` of multilabel classification."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import NDArray

from tsclf.core.label_sets import build_indicators, join_indicators, list_labels
from tsclf.core.records import Predictions
from tsclf.metrics.labels import format_labels
from tsclf.tasks.categorical.decision import build_probability_columns, read_probabilities
from tsclf.tasks.multilabel.explainer import MultilabelExplainer
from tsclf.tasks.multilabel.outcomes import MultilabelOutcomes, parse_prediction_tables
from tsclf.tasks.multilabel.rule import LabelRule
from tsclf.tasks.multilabel.scores import METRICS
from tsclf.tasks.reporting import TaskReporter

if TYPE_CHECKING:
    from tsclf.report.inputs import ReportInputs
    from tsclf.report.profile.protocols import LabelProfiler
    from tsclf.report.results import TaskResults

_MAX_LOGGED_LABELS = 10


class MultilabelReporter:
    metrics = METRICS
    default_metrics = ("roc_auc", "macro_f1", "accuracy", "log_loss")
    tuning_metric = "log_loss"
    explainer = MultilabelExplainer()

    def describe_labels(self, labels: NDArray[Any]) -> str:
        set_counts = pd.Series(labels).value_counts()
        sets = set_counts.index.to_numpy()
        names = list_labels(sets)
        counts = pd.Series(set_counts.to_numpy() @ build_indicators(sets, names), names)
        items = [f"{name} ({n:,})" for name, n in counts.nlargest(_MAX_LOGGED_LABELS).items()]
        items += ["..."] * (len(names) > _MAX_LOGGED_LABELS)
        empty_count = set_counts.get("", 0)
        return f"{len(names):,} label(s): {', '.join(items)}; {empty_count:,} series have none"

    def to_columns(self, predictions: Predictions) -> dict[str, NDArray[Any]]:
        names, proba = format_labels(predictions.classes), predictions.values
        predicted = join_indicators(LabelRule().predict_indicators(proba), names)
        return {"prediction": predicted} | build_probability_columns(proba, names)

    def from_columns(self, table: pd.DataFrame, classes: Sequence[str] | None) -> NDArray[Any]:
        return read_probabilities(table, classes or ())

    def build_outcomes(self, predictions: Predictions) -> MultilabelOutcomes:
        return MultilabelOutcomes.from_predictions(predictions)

    def parse_outcomes(self, tables: Sequence[pd.DataFrame]) -> list[MultilabelOutcomes]:
        return parse_prediction_tables(tables)

    def build_results(self, inputs: ReportInputs) -> TaskResults:
        from tsclf.tasks.multilabel.results import build_model_results

        return build_model_results(inputs)

    def create_profiler(self) -> LabelProfiler:
        from tsclf.tasks.multilabel.profiler import MultilabelProfiler

        return MultilabelProfiler()


REPORTER: TaskReporter = MultilabelReporter()
