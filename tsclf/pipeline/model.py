"""A fitted model: everything that a model file stores, and the step from features to values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from tsclf.core.domain import get_domain
from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Floats, Indices, Schema
from tsclf.core.signals.training_range import TrainingRange
from tsclf.core.task_registry import get_task_type
from tsclf.explain import ClassMedians
from tsclf.features import Plan
from tsclf.learners.side_columns import SideEncoder
from tsclf.pipeline.ensemble import Ensemble
from tsclf.tasks.base import Decision, Task
from tsclf.validation.fingerprint import TrainingFingerprint


@dataclass(frozen=True, eq=False)
class Model:
    """`features` is always what `plan` computed, and `side` holds the same series' side columns.

    The optional fields are None in model files of formats that did not store them.
    """

    schema: Schema
    plan: Plan
    side_encoder: SideEncoder
    ensemble: Ensemble
    decision: Decision
    training_range: TrainingRange
    importance: Floats | None
    """The fraction of each of `input_names`."""
    fingerprint: TrainingFingerprint | None
    class_medians: ClassMedians | None
    held_out_summary: Mapping[str, float] | None
    """The number of held-out `series`, and their score under its name."""
    versions: Mapping[str, str] | None
    """Of the packages that trained the model."""

    @property
    def task(self) -> Task:
        return self.ensemble.task

    @property
    def input_names(self) -> list[str]:
        return [*self.plan.names, *self.side_encoder.names]

    @cached_property
    def input_schema(self) -> Schema:
        """The schema with the channels of the training series, which a domain may have derived."""
        return replace(self.schema, channels=tuple(self.training_range.bounds))

    def predict_features(
        self, features: Floats, side: pd.DataFrame | None = None, keys: pd.DataFrame | None = None
    ) -> Floats:
        """Return each series' probabilities or number. `keys` identify the unusable series."""
        block = self.side_encoder.append_side_columns(features, side)
        values = self.task.decode_estimates(self.ensemble.predict_estimates(block))
        self.task.mask_predictions(
            values, get_domain(self.schema).find_unusable_series(keys, len(values))
        )
        return values

    def compute_contributions(
        self, features: Floats, side: pd.DataFrame | None = None, targets: Indices | None = None
    ) -> Floats:
        """Return what each input added to a number, or to the log odds of `targets`."""
        block = self.side_encoder.append_side_columns(features, side)
        return self.ensemble.compute_contributions(block, targets)

    def validate_output_options(self, *, explain: int = 0, **options: Any) -> dict[str, Any]:
        """Return the options of `predict_frame` that are set."""
        if explain < 0:
            raise InputError(f"{format_option('explain', explain)} must be >= 0.")
        return self.decision.validate_options(**options) | {"explain": explain}

    def to_state(self) -> dict[str, Any]:
        return {
            "task": self.task.name,
            **self.task.to_state(),
            **self.decision.to_state(),
            "schema": self.schema.to_dict(),
            "plan": self.plan.to_dict(),
            "side": self.side_encoder.inputs,
            "ensemble": self.ensemble.to_state(),
            "training_range": self.training_range.to_dict(),
            "importance": self.importance,
            "fingerprint": self.fingerprint and self.fingerprint.to_state(),
            "typical": self.class_medians and self.class_medians.to_state(),
            "held_out": self.held_out_summary,
            "versions": self.versions,
        }

    @classmethod
    def from_state(
        cls,
        state: Mapping[str, Any],
        custom: Iterable[Callable[..., Any]] = (),
        trusted_types: Sequence[str] = (),
    ) -> Self:
        task, schema = (
            get_task_type(state["task"]).from_state(state),
            Schema.from_dict(state["schema"]),
        )
        return cls(
            schema=schema,
            plan=Plan.from_dict(state["plan"], custom),
            side_encoder=SideEncoder([(name, category) for name, category in state["side"]]),
            ensemble=Ensemble.from_state(task, state["ensemble"], trusted_types),
            decision=task.load_decision(state, schema),
            training_range=TrainingRange.from_dict(state["training_range"]),
            importance=state["importance"],
            fingerprint=state["fingerprint"]
            and TrainingFingerprint.from_state(state["fingerprint"]),
            class_medians=state["typical"] and ClassMedians.from_state(state["typical"]),
            held_out_summary=state["held_out"],
            versions=state["versions"],
        )
