"""A fitted LightGBM model. LightGBM itself is imported only for explanations and unusual trees."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.learners.base import LoadContext, Predictor
from tsclf.learners.lightgbm.forest import Forest
from tsclf.learners.scaler import Scaled

if TYPE_CHECKING:
    import lightgbm


@dataclass(frozen=True, eq=False)
class TreePredictor(Predictor):
    model_text: str
    split_features: Indices
    """The booster's features that occur in a split. The scaler gives only these."""
    loss: str
    """LightGBM's `objective`."""

    kind = "trees"
    clips_inputs = False

    @cached_property
    def forest(self) -> Forest | None:
        """None for trees that only LightGBM can evaluate."""
        return Forest.from_text(self.model_text, self.split_features)

    @cached_property
    def booster(self) -> "lightgbm.Booster":
        from tsclf.learners.lightgbm.internals import parse_booster

        return parse_booster(self.model_text)

    def predict_scaled(self, points: Scaled) -> Floats:
        if self.forest is not None:
            return convert_raw_scores(self.forest.predict_raw(points), self.loss)
        raw = self.booster.predict(self._expand_columns(points), raw_score=True, num_threads=1)
        return convert_raw_scores(raw, self.loss)

    def compute_contributions(self, block: Floats, direction: Floats) -> Floats:
        """Return SHAP values."""
        points = self._expand_columns(self.scaler.transform(block))
        values = np.asarray(self.booster.predict(points, pred_contrib=True))
        values = values.reshape(len(block), -1, self.booster.num_feature() + 1)
        if self.loss == "poisson":
            # Convert from the log scale to the target's unit, keeping the proportions.
            total = values[..., :-1].sum(axis=2)
            factor = np.divide(np.expm1(total), total, out=np.ones_like(total), where=total != 0)
            direction = direction * np.exp(values[..., -1]) * factor
        direction = direction[:, -values.shape[1] :]
        return np.einsum("sc,scf->sf", direction, values[..., self.split_features])

    def compute_importance(self, block: Floats, direction: Floats) -> Floats:
        return self.booster.feature_importance("gain")[self.split_features]

    def to_state(self) -> dict[str, Any]:
        text = self.model_text.encode()
        return {"trees": text, "slots": self.split_features, "objective": self.loss}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], context: LoadContext) -> Self:
        scaler, slots = context.scaler, state["slots"]
        if len(slots) != len(scaler.columns):
            raise ValueError(f"{len(slots)=} does not match {len(scaler.columns)=}")
        predictor = cls(scaler, context.priors, state["trees"].decode(), slots, state["objective"])
        _ = predictor.forest or predictor.booster  # Damaged text must fail now.
        return predictor

    def _expand_columns(self, points: Scaled) -> Scaled:
        expanded = np.zeros((len(points), self.booster.num_feature()), dtype=np.float32)
        expanded[:, self.split_features] = points
        return expanded


def convert_raw_scores(raw: Any, loss: str) -> Floats:
    """Return one column per output. A binary score is that of class 1, against 0 for class 0."""
    if raw.ndim == 2:
        return raw
    if loss == "binary":
        return np.column_stack([np.zeros(len(raw)), raw])
    return (np.exp(raw) if loss == "poisson" else raw)[:, None]
