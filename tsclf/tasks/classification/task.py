"""Classification. Scores are log odds, and evidence is a log likelihood ratio.

Subtracting a learner's priors from its scores undoes class weights and resampling. Stacking then
adds the true priors, by Bayes' rule.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.model import ModelConfig
from tsclf.core.errors import format_values
from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, Indices, Schema, SeriesMetadata
from tsclf.learners.folds import TrainingSet
from tsclf.learners.objective import Targets
from tsclf.learners.scaler import Scaled
from tsclf.metrics.labels import format_labels
from tsclf.tasks.base import Task
from tsclf.tasks.categorical.class_weights import resolve_class_weights
from tsclf.tasks.classification.decision import ClassDecision
from tsclf.tasks.classification.imbalance import rebalance_classes
from tsclf.tasks.classification.labels import find_classes

if TYPE_CHECKING:
    from tsclf.selection.table import ColumnReader

_MIN_LOG_PROBABILITY = -20.0
_INDICATOR_SCALE = 6.0  # converts fitted class indicators to approximate log odds
_MIN_PRIOR_ROWS, _SIGNIFICANCE_LEVEL = 50, 0.05
_PROBABILITY_SMOOTHING = 0.01  # Forests and nearest neighbors give probabilities of exactly 0.


def compute_log_softmax(scores: Floats) -> Floats:
    # SciPy's takes five times as long on one series.
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@dataclass(eq=False)
class Classification(Task):
    classes: NDArray[Any]

    name = "classification"
    score_name = "accuracy"
    has_discrete_strata = True
    hard_row_focus = 0.5

    def __post_init__(self) -> None:
        self.output_count = len(self.classes)

    @classmethod
    def fit(
        cls, series: SeriesMetadata, config: ModelConfig, is_explicit: bool, classes: Sequence[Any]
    ) -> Self:
        task = cls(find_classes(series, is_explicit))
        if not isinstance(config.class_weight, str):
            resolve_class_weights(config.class_weight, task.classes)
        return task

    def encode_labels(self, labels: NDArray[Any]) -> Targets:
        return self.classes.searchsorted(labels)

    def compute_strata(self, targets: Targets) -> Indices:
        return targets

    def compute_relevance(
        self, read: ColumnReader, names: Sequence[str], targets: Targets, **options: Any
    ) -> pd.DataFrame:
        from tsclf.selection import compute_class_relevance

        return compute_class_relevance(read, names, targets, self.classes, **options)

    def compute_default_weights(self, targets: Targets) -> Floats:
        """Balance the classes of a small sample whose imbalance is not significant.

        Stratified folds repeat a chance imbalance, so the majority class would score above chance.
        """
        from scipy.special import chdtrc

        counts, expected = np.bincount(targets), len(targets) / self.output_count
        p_value = chdtrc(self.output_count - 1, np.sum((counts - expected) ** 2 / expected))
        is_chance = len(targets) < _MIN_PRIOR_ROWS and p_value > _SIGNIFICANCE_LEVEL
        return expected / counts[targets] if is_chance else np.ones(len(targets))

    def rebalance(self, data: TrainingSet, config: ModelConfig) -> TrainingSet:
        return rebalance_classes(data, self.classes, config)

    @property
    def lightgbm_parameters(self) -> dict[str, Any]:
        if self.output_count == 2:
            return {"objective": "binary"}
        return {"objective": "multiclass", "num_class": self.output_count}

    def compute_ideal_scores(self, targets: Targets) -> Floats:
        return _INDICATOR_SCALE * np.eye(self.output_count)[targets]

    def compute_loss(self, scores: Floats, targets: Targets) -> tuple[Floats, Floats]:
        log_proba, true_cells = compute_log_softmax(scores), (np.arange(len(targets)), targets)
        gradient = np.exp(log_proba)
        gradient[true_cells] -= 1
        return -log_proba[true_cells], gradient

    def compute_errors(self, scores: Floats, targets: Targets) -> Floats:
        """Return the Brier score, which penalizes miscalibration less than log loss does."""
        return np.square(self.compute_loss(scores, targets)[1]).sum(axis=1)

    def compute_priors(self, targets: Targets, weights: Floats, smoothing: float = 0.0) -> Floats:
        counts = np.bincount(targets, weights, self.output_count) + smoothing
        return counts / counts.sum()

    def compute_evidence(self, scores: Floats, priors: Floats) -> Floats:
        """The evidence is 0 for a class that was absent from the learner's training rows."""
        is_present = priors > 0
        log_proba = np.maximum(compute_log_softmax(scores), _MIN_LOG_PROBABILITY)
        log_priors = np.log(priors, out=np.zeros_like(priors), where=is_present)
        return (log_proba - log_priors) * is_present

    def supports_estimator(self, estimator: Any) -> bool:
        return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")

    def predict_estimator_scores(self, estimator: Any, points: Scaled) -> Floats:
        if hasattr(estimator, "predict_proba"):
            smoothing = _PROBABILITY_SMOOTHING / self.output_count
            values = np.log(estimator.predict_proba(points) + smoothing)
        elif (values := estimator.decision_function(points)).ndim == 1:
            values = np.column_stack([-values, values])
        scores = np.full(
            (len(points), self.output_count),
            values.min(axis=1, keepdims=True) + _MIN_LOG_PROBABILITY,
            np.float64,
        )
        scores[:, estimator.classes_] = values
        return scores

    def apply_link(self, scores: Floats) -> Floats:
        return np.exp(compute_log_softmax(scores))

    def invert_link(self, estimates: Floats) -> Floats:
        return np.log(np.maximum(estimates, np.exp(_MIN_LOG_PROBABILITY)))

    def score_estimates(self, estimates: Floats, targets: Targets) -> float:
        return float(np.mean(estimates.argmax(axis=1) == targets))

    def compute_skill(self, estimates: Floats, targets: Targets) -> float:
        """Return the fourth power of the accuracy, as the CAWPE ensemble does."""
        return self.score_estimates(estimates, targets) ** 4 + 1e-12

    def compute_direction(self, estimates: Floats, targets: Indices | None) -> Floats:
        """Contrast `targets`, by default the most probable class, with the best other class."""
        indicators = np.eye(self.output_count)
        positive = indicators[estimates.argmax(axis=1) if targets is None else targets]
        return positive - indicators[(estimates - 2 * positive).argmax(axis=1)]

    def count_targets(self, targets: Targets) -> list[int]:
        return np.bincount(targets, minlength=self.output_count).tolist()

    def find_warnings(self, targets: Targets, training_targets: Targets) -> list[str]:
        names, messages = np.array(format_labels(self.classes)), []
        if len(rare := names[np.less_equal(self.count_targets(targets), 2)]):
            messages.append(
                f"The class {format_values(rare)} has only one or two series, too few to score it "
                "reliably. Add more, or merge it with another."
            )
        if len(absent := names[np.equal(self.count_targets(training_targets), 0)]):
            messages.append(
                f"The class {format_values(absent)} occurs only in held-out rows, so the model "
                "has not "
                "learned it. Add earlier series of it, or choose another validation."
            )
        return messages

    def mask_predictions(self, values: Floats, is_unusable: NDArray[np.bool_]) -> None:
        values[is_unusable] = 1 / self.output_count

    def fit_decision(
        self, held_out: Predictions, training: SeriesMetadata, schema: Schema
    ) -> ClassDecision:
        return ClassDecision.fit(self.classes, training, schema)

    def load_decision(self, state: Mapping[str, Any], schema: Schema) -> ClassDecision:
        return ClassDecision.from_state(self.classes, state, schema)

    def to_state(self) -> dict[str, Any]:
        classes = [_convert_to_json(label) for label in self.classes.tolist()]
        return {"classes": classes, "class_type": self.classes.dtype.str}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(np.array(state["classes"], dtype=state["class_type"]))


def _convert_to_json(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)
