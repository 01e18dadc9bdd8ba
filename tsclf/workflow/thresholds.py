"""The `thresholds` command, which tunes the decision rule of a trained model."""

import copy
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from tsclf.core.domain import get_domain
from tsclf.core.errors import InputError, format_option, format_suggestion
from tsclf.core.files import Location, check_output
from tsclf.core.records import Predictions
from tsclf.estimators import SignalClassifier, load
from tsclf.metrics.labels import format_labels
from tsclf.report.build import Report
from tsclf.report.inputs import ReportInputs
from tsclf.tasks.categorical.outcomes import get_class_index
from tsclf.tasks.categorical.rule import DecisionRule, Target
from tsclf.tasks.categorical.thresholds.goals import Goal, Objective
from tsclf.tasks.categorical.tuning_report import build_rule_report
from tsclf.workflow.costs import read_costs
from tsclf.workflow.runs import (
    HELD_OUT,
    MODEL,
    Run,
    get_companion_directory,
    lock_output_directory,
    read_run,
    write_report,
)

ClassValues = Mapping[Any, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class TunedModel(Run):
    """A run with the tuned estimator. Where nothing was written, `model` is that estimator too."""

    folder: Any
    model: Any
    estimator: SignalClassifier

    def __fspath__(self) -> str:
        return str(self.report.parent)

    def __repr__(self) -> str:
        return self.summary()

    @property
    def report(self) -> Path:
        if self.folder is None:
            raise InputError("This tuned model was not written. Give tune_thresholds an `out`.")
        return super().report


@dataclass(frozen=True, eq=False)
class _TuningInput:
    """The model to tune, with its held-out predictions if it has any."""

    model: Any
    location: Location | None = None
    held_out: Predictions | None = None
    data: str = "the data in memory"
    split: str = ""
    file: Location | None = None


def tune_thresholds(
    run: Location | SignalClassifier,
    *,
    out: Location | None = None,
    precision: ClassValues = None,
    recall: ClassValues = None,
    threshold: ClassValues = None,
    maximize: str | None = None,
    beta: float = 1.0,
    costs: Location | pd.DataFrame | None = None,
    abstain: float | None = None,
    confidence: float = 0.9,
) -> TunedModel:
    """Give a copy of a classifier a new decision rule, tuned on its held-out predictions.

    The targets `precision`, `recall` and `abstain` all hold at once on new data, at `confidence`.
    If that cannot be guaranteed, an `InputError` names the best that can. A multilabel model gets a
    threshold for each label, and takes neither `costs` nor `abstain`.

    Parameters
    ----------
    run : path, Run or SignalClassifier
        A directory that `train` wrote, or a classifier on which `fit` was called. A model file
        suffices for `threshold` and `costs`, which need no held-out predictions.
    out : path, optional
        The file for the tuned model. Its report goes into a directory next to it.
    precision, recall : dict, optional
        The minimum precision or recall for each of some classes, such as `{"V": 0.9}`.
    threshold : dict, optional
        Manual thresholds. They guarantee nothing.
    maximize : {"macro_f1", "f_beta", "balanced_accuracy"}, optional
        The score to maximize. Any targets are then constraints.
    beta : float, default 1
        The weight of recall in "f_beta".
    costs : path or DataFrame, optional
        The cost of each confusion, with true classes as rows and predicted classes as columns.
    abstain : float, optional
        The accuracy to reach by marking low-confidence series for review.
    confidence : float, default 0.9
        The confidence level at which the targets must hold.

    Returns
    -------
    TunedModel
        It has the tuned `estimator`, the paths `model` and `report`, and `metrics`, `figures` and
        `summary()`. Without `out`, nothing is written and `model` is the estimator.

    Examples
    --------
    >>> import numpy as np, tsclf
    >>> y = np.arange(120) % 2
    >>> X = np.random.default_rng(0).normal(5 * y[:, None], 1, (120, 20))
    >>> model = tsclf.SignalClassifier(features="minimal").fit(X, y)
    >>> tuned = tsclf.tune_thresholds(model, recall={1: 0.9})
    >>> tuned.estimator.predict(X[:4]).tolist()
    [0, 1, 0, 1]
    """
    source = _load_tuning_input(run)
    if out is not None:
        check_output(out, "model", [source.file, costs])
    classes = format_labels(source.model.classes_)
    targets = [
        Target("precision", p, c) for c, p in _parse_class_values(precision, "precision", classes)
    ]
    targets += [Target("recall", r, c) for c, r in _parse_class_values(recall, "recall", classes)]
    manual_thresholds = _parse_class_values(threshold, "threshold", classes)
    if manual_thresholds and (targets or maximize or costs is not None):
        raise InputError(
            f"{format_option('threshold')} sets the rule manually, and can be combined only with "
            f"{format_option('abstain')}."
        )
    if maximize and costs is not None:
        options = f"{format_option('maximize', maximize)} and {format_option('costs')}"
        raise InputError(f"{options} both set the objective. Give one of them.")
    if abstain is not None:
        targets.append(Target("accuracy", _validate_rate(abstain, format_option("abstain"))))
    if not (targets or manual_thresholds or maximize or costs is not None):
        names = ("precision", "recall", "maximize", "costs", "abstain", "threshold")
        raise InputError(f"Set at least one of {', '.join(map(format_option, names))}.")
    if not 0.5 <= confidence < 1:
        raise InputError(f"{format_option('confidence', confidence)} must be >= 0.5 and < 1.")
    base_rule = DecisionRule(
        manual_thresholds, costs=() if costs is None else read_costs(costs, classes)
    )
    goal = Goal(tuple(targets), confidence, _parse_objective(maximize, beta), beta, base_rule)

    tuned = copy.copy(source.model)
    tuned.rule_, report = _tune_rule(source, goal)
    if out is None:
        return TunedModel(None, tuned, report, tuned)
    with lock_output_directory(
        get_companion_directory(out, "report"), "report", [costs]
    ) as directory:
        tuned.save(out)
        write_report(directory, report, out)
    return TunedModel(directory, Path(out).expanduser(), report, tuned)


def _load_tuning_input(run: Location | SignalClassifier) -> _TuningInput:
    if not isinstance(run, str | os.PathLike):
        if not hasattr(run, "model_"):
            raise InputError("Give tune_thresholds a run, or a model on which fit was called.")
        source = _TuningInput(run)
        if record := getattr(run, "record_", None):
            source = _TuningInput(run, held_out=record.held_out, split=record.split)
    elif (path := Path(run).expanduser()).is_file() and not (
        path.name == MODEL and path.with_name(HELD_OUT).is_file()
    ):
        source = _TuningInput(load(run), run, file=run)
    else:
        saved = read_run(path.parent if path.is_file() else run)
        source = _TuningInput(
            load(saved.model), run, saved.held_out, saved.data, saved.split, saved.model
        )
    if not hasattr(source.model, "rule_"):
        raise InputError(
            f"A {source.model.model_.task.name} model has no decision rule to tune. For bounds "
            f"on a predicted number, predict with {format_option('interval', 0.9)}."
        )
    if source.held_out and format_labels(source.held_out.classes) != format_labels(
        source.model.classes_
    ):
        raise InputError(f"{source.file} is not the model that this run trained. Train again.")
    return source


def _tune_rule(source: _TuningInput, goal: Goal) -> tuple[Any, Report]:
    decision, notes = source.model.model_.decision, [get_domain(source.model.schema_).disclaimer]
    if source.held_out is None:
        if goal.targets or goal.maximize:
            raise InputError(
                "A model file holds no held-out predictions to tune on. Give the directory that "
                "`tsclf train` wrote, or in Python a model on which fit was just called."
            )
        rule = decision.create_manual_rule(goal)
        return rule, build_rule_report(rule.describe(format_labels(decision.classes)), notes)
    groups = source.held_out.series.groups
    if goal.targets and groups is not None and len(set(groups)) == 1:
        notes.append("The held-out series are of one group, so nothing is guaranteed for others.")
    inputs = ReportInputs(
        predictions=source.held_out,
        data_name=source.data,
        split=source.split,
        run_path=source.location,
        notes=notes,
    )
    return decision.tune_rule(inputs, goal)


def _parse_class_values(
    values: ClassValues, name: str, classes: Sequence[str]
) -> tuple[tuple[int, float], ...]:
    if values is not None and not isinstance(values, Mapping):
        raise InputError(f"Give {name} by class, as in {name}={{{classes[-1]!r}: 0.9}}.")
    option, values_by_index = format_option(name), dict[int, float]()
    for label, value in (values or {}).items():
        index = get_class_index(label, classes, option)
        if index in values_by_index:
            raise InputError(f"{option} names the class {classes[index]!r} twice. Give it once.")
        values_by_index[index] = _validate_rate(
            value, f"{option} for class {label}", allows_zero=name == "threshold"
        )
    return tuple(values_by_index.items())


def _validate_rate(value: float, name: str, *, allows_zero: bool = False) -> float:
    if not (0 < value <= 1 or (allows_zero and value == 0)):
        raise InputError(f"{name} must be between 0 and 1, such as 0.9; got {value:g}.")
    return float(value)


def _parse_objective(maximize: str | None, beta: float) -> Any:
    name = maximize.lower().replace("-", "_") if maximize else None
    if name not in (None, *get_args(Objective)):
        option = format_option("maximize", maximize)
        raise InputError(
            f"{option} is not an objective. {format_suggestion(name, get_args(Objective))}"
        )
    if not 0 < beta < math.inf or (beta != 1 and name != "f_beta"):
        raise InputError(
            f"{format_option('beta', beta)} must be positive, and needs "
            f"{format_option('maximize', 'f_beta')}."
        )
    return name
