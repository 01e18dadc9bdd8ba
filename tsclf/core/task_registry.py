"""The tasks by name. Entries are import paths, so that a command imports only its own task."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple


class TaskSpec(NamedTuple):
    path: str
    """Of the `tasks.base.Task` subclass."""
    has_numeric_labels: bool
    """Whether the reader parses labels as numbers, as opposed to categories."""
    has_label_sets: bool = False
    """Whether each series has a set of labels, as `core.label_sets` writes it."""
    model_defaults: Mapping[str, Any] = {}
    """Model settings that apply where the user chose nothing."""


DEFAULT_TASK = "classification"
TASKS = {
    "classification": TaskSpec("tsclf.tasks.classification.task:Classification", False),
    "regression": TaskSpec("tsclf.tasks.regression.task:Regression", True),
    # Weights lower the ROC AUC of rare labels, and thresholds serve their purpose better.
    "multilabel": TaskSpec(
        "tsclf.tasks.multilabel.task:Multilabel",
        False,
        has_label_sets=True,
        model_defaults={"class_weight": "none"},
    ),
}


def get_task_type(name: str) -> Any:
    return resolve_name(TASKS[name].path)


def get_task_defaults(name: str | None) -> Mapping[str, Any]:
    return TASKS[name or DEFAULT_TASK].model_defaults


def has_numeric_labels(name: str | None) -> bool:
    return TASKS[name or DEFAULT_TASK].has_numeric_labels


def has_label_sets(name: str | None) -> bool:
    return TASKS[name or DEFAULT_TASK].has_label_sets
