"""Multilabel classification. Targets are indicators, and scores are each label's log odds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.model import ModelConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.label_sets import build_indicators, list_labels
from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, Indices, Schema, SeriesMetadata
from tsclf.learners.folds import TrainingSet
from tsclf.learners.objective import Targets
from tsclf.learners.scaler import Scaled
from tsclf.metrics.labels import format_labels
from tsclf.tasks.base import Task, get_complete_labels
from tsclf.tasks.categorical.class_weights import WEIGHT_EXPONENTS, resolve_class_weights
from tsclf.tasks.multilabel.decision import LabelDecision
from tsclf.tasks.multilabel.rule import LabelRule

if TYPE_CHECKING:
    from tsclf.selection.table import ColumnReader

_MAX_LOG_ODDS = 20.0
_INDICATOR_SCALE = 2.0  # converts a fitted, standardized indicator to approximate log odds
_PROBABILITY_SMOOTHING = 0.005  # Forests and nearest neighbors give probabilities of exactly 0.
_MAX_SINGLETON_LABELS = 10


@dataclass(eq=False)
class Multilabel(Task):
    classes: NDArray[Any]
    frequencies: Floats
    """The fraction of the training series that have each label."""
    positive_weights: Any = 1.0
    """The weight in the loss of a series that has a label, relative to one that lacks it."""

    name = "multilabel"
    score_name = "roc_auc"
    has_discrete_strata = True
    has_ranking_score = True
    has_independent_outputs = True

    def __post_init__(self) -> None:
        self.output_count = len(self.classes)

    @classmethod
    def fit(
        cls, series: SeriesMetadata, config: ModelConfig, is_explicit: bool, classes: Sequence[Any]
    ) -> Self:
        for name, default in (("sampler", "none"), ("distributed", False)):
            if (value := getattr(config, name)) != default:
                option = format_option(name, value)
                raise InputError(f"{option} does not apply to {cls.name}. Leave it out.")
        texts = get_complete_labels(series)
        labels = np.array(classes) if classes else np.array(list_labels(texts), dtype=object)
        indicators = build_indicators(texts, format_labels(labels))
        _validate_indicators(indicators, labels)
        if not isinstance(config.class_weight, str):
            resolve_class_weights(config.class_weight, labels)
        return cls(labels, indicators.mean(axis=0))

    def encode_labels(self, labels: NDArray[Any]) -> Targets:
        return build_indicators(labels, format_labels(self.classes))

    def compute_strata(self, targets: Targets) -> Indices:
        """Return the rank of each series' rarest label. The empty set is the last stratum."""
        ordered = targets[:, self.frequencies.argsort(kind="stable")]
        return np.where(ordered.any(axis=1), ordered.argmax(axis=1), self.output_count)

    def get_label_indicators(self, targets: Targets) -> NDArray[np.bool_]:
        return targets

    def compute_relevance(
        self, read: ColumnReader, names: Sequence[str], targets: Targets, **options: Any
    ) -> pd.DataFrame:
        from tsclf.selection import compute_class_relevance

        return compute_class_relevance(read, names, targets, self.classes, **options)

    def rebalance(self, data: TrainingSet, config: ModelConfig) -> TrainingSet:
        """Weight each label's terms of the loss. A row's weight would distort its other labels."""
        if isinstance(config.class_weight, str):
            priors = self.compute_priors(data.targets, data.weights, smoothing=0.5)
            weights = ((1 - priors) / priors) ** WEIGHT_EXPONENTS[config.class_weight]
        else:
            weights = resolve_class_weights(config.class_weight, self.classes)
        return replace(data, objective=replace(self, positive_weights=weights))

    @property
    def lightgbm_parameters(self) -> dict[str, Any]:
        return {"objective": "custom", "num_class": self.output_count}

    def compute_ideal_scores(self, targets: Targets) -> Floats:
        """Return standardized indicators, centered on the log odds of the weighted priors."""
        frequencies = self.frequencies
        deviations = np.sqrt(np.maximum(frequencies * (1 - frequencies), 1e-12))
        centers = self.invert_link(frequencies) + np.log(self.positive_weights)
        return centers + _INDICATOR_SCALE * (targets - frequencies) / deviations

    def compute_initial_scores(self, priors: Floats) -> Floats:
        return self.invert_link(priors)

    def compute_loss(self, scores: Floats, targets: Targets) -> tuple[Floats, Floats]:
        weights = self._get_term_weights(targets)
        losses = np.maximum(scores, 0) - scores * targets + np.log1p(np.exp(-np.abs(scores)))
        return (weights * losses).sum(axis=1), weights * (self.apply_link(scores) - targets)

    def compute_derivatives(self, scores: Floats, targets: Targets) -> tuple[Floats, Floats]:
        proba, weights = self.apply_link(scores), self._get_term_weights(targets)
        return weights * (proba - targets), weights * proba * (1 - proba)

    def compute_errors(self, scores: Floats, targets: Targets) -> Floats:
        """Return the Brier score, which penalizes miscalibration less than log loss does."""
        squares = np.square(self.apply_link(scores) - targets)
        return (self._get_term_weights(targets) * squares).sum(axis=1)

    def compute_priors(self, targets: Targets, weights: Floats, smoothing: float = 0.0) -> Floats:
        # A matrix product would convert all of `targets` to floats.
        positives, negatives = (np.einsum("s,sc->c", weights, t) for t in (targets, ~targets))
        positives = (positives + smoothing) * self.positive_weights
        return positives / (positives + negatives + smoothing)

    def compute_evidence(self, scores: Floats, priors: Floats) -> Floats:
        """The evidence is 0 for a label that was constant in the learner's training rows."""
        evidence = np.clip(scores, -_MAX_LOG_ODDS, _MAX_LOG_ODDS) - self.invert_link(priors)
        return evidence * ((priors > 0) & (priors < 1))

    def supports_estimator(self, estimator: Any) -> bool:
        from sklearn.utils import get_tags

        if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
            return False
        if not hasattr(estimator, "__sklearn_tags__"):
            return True
        tags = get_tags(estimator)
        return tags.target_tags.multi_output or getattr(tags.classifier_tags, "multi_label", False)

    def predict_estimator_scores(self, estimator: Any, points: Scaled) -> Floats:
        if not hasattr(estimator, "predict_proba"):
            return estimator.decision_function(points).reshape(len(points), -1).astype(np.float64)
        proba = estimator.predict_proba(points)
        if isinstance(proba, list):  # One array per label, whose last column is the label's.
            proba = np.column_stack([each[:, -1] for each in proba])
        proba = proba[:, -self.output_count :].astype(np.float64)
        return np.log((proba + _PROBABILITY_SMOOTHING) / (1 - proba + _PROBABILITY_SMOOTHING))

    def apply_link(self, scores: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.maximum(scores, -80)))  # The limit keeps float32 finite.

    def invert_link(self, estimates: Floats) -> Floats:
        minimum = np.exp(-_MAX_LOG_ODDS)
        return np.log(np.maximum(estimates, minimum) / np.maximum(1 - estimates, minimum))

    def score_estimates(self, estimates: Floats, targets: Targets) -> float:
        """Return the macro ROC AUC, or that of chance if no label varies."""
        from tsclf.tasks.categorical.outcomes import compute_curve_areas

        varying = np.flatnonzero(targets.any(axis=0) & ~targets.all(axis=0))
        areas = [compute_curve_areas(estimates[:, i], targets[:, i])[0] for i in varying]
        return float(np.mean(areas or 0.5))

    def compute_skill(self, estimates: Floats, targets: Targets) -> float:
        """Return the fourth power of the score, as the CAWPE ensemble does."""
        return self.score_estimates(estimates, targets) ** 4 + 1e-12

    def compute_direction(self, estimates: Floats, targets: Indices | None) -> Floats:
        """`targets` are as in `MultilabelExplainer`, and by default the most probable label."""
        targets = estimates.argmax(axis=1) if targets is None else targets
        is_absence, labels = np.divmod(targets, self.output_count)
        return (1.0 - 2 * is_absence[:, None]) * (labels[:, None] == np.arange(self.output_count))

    def count_targets(self, targets: Targets) -> list[int]:
        return targets.sum(axis=0).tolist()

    def find_warnings(self, targets: Targets, training_targets: Targets) -> list[str]:
        names, counts = np.array(format_labels(self.classes)), targets.sum(axis=0)
        problems = {
            "occurs in two series or fewer, too few to score it reliably. Add more, or merge it "
            "with another": counts <= 2,
            "occurs in every series, so the model always predicts it": counts == len(targets),
            "occurs only in held-out rows, so the model has not learned it. Add earlier series "
            "with it, or choose another validation": (counts > 0) & ~training_targets.any(axis=0),
        }
        return [
            f"The label {format_values(names[mask])} {problem}."
            for problem, mask in problems.items()
            if mask.any()
        ]

    def mask_predictions(self, values: Floats, is_unusable: NDArray[np.bool_]) -> None:
        values[is_unusable] = self.frequencies

    def fit_decision(
        self, held_out: Predictions, training: SeriesMetadata, schema: Schema
    ) -> LabelDecision:
        return LabelDecision(self.classes, schema, LabelRule())

    def load_decision(self, state: Mapping[str, Any], schema: Schema) -> LabelDecision:
        return LabelDecision(self.classes, schema, LabelRule.from_dict(state["rule"]))

    def to_state(self) -> dict[str, Any]:
        classes = {"classes": self.classes.tolist(), "class_type": self.classes.dtype.str}
        return classes | {"frequencies": self.frequencies}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(np.array(state["classes"], dtype=state["class_type"]), state["frequencies"])

    def _get_term_weights(self, targets: Targets) -> Any:
        if np.all(self.positive_weights == 1):
            return 1.0
        return 1 + targets * (self.positive_weights - 1).astype(np.float32)


def _validate_indicators(indicators: NDArray[np.bool_], labels: NDArray[Any]) -> None:
    series_count, counts = len(indicators), indicators.sum(axis=0)
    if not ((counts > 0) & (counts < series_count)).any():
        label_set = f"{{{format_values(labels[counts > 0])}}}" if counts.any() else "empty"
        raise InputError(
            f"The label set of all {series_count:,} series is {label_set}, so there is nothing to "
            f"learn. Add other series, or name the column of labels with {format_option('label')}."
        )
    singletons = labels[counts == 1]
    if len(singletons) > max(_MAX_SINGLETON_LABELS, series_count / 2):
        raise InputError(
            f"{len(singletons):,} labels occur in only one of the {series_count:,} series, and "
            f"look like ids or a continuous value ({format_values(singletons, 3)}). Name the "
            f"column of labels with {format_option('label')}, and separate them with ';'."
        )
