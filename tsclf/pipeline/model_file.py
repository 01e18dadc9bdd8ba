"""The fields of a model file, and the migrations from earlier formats."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from tsclf.core.errors import InputError
from tsclf.core.files import Location
from tsclf.pipeline.archive import PARSE_ERRORS, create_damage_error, read_archive, write_archive
from tsclf.pipeline.model import Model


class ModelFile(NamedTuple):
    model: Model
    settings: dict[str, Any]
    """The parameters of the estimator."""
    input_columns: list[str]
    input_count: int


def write_model_file(path: Location, content: ModelFile) -> None:
    fields = content._asdict() | {"settings": _convert_to_json(content.settings)}
    write_archive(fields.pop("model").to_state() | fields, path)


def read_model_file(
    path: Location, custom: Iterable[Callable[..., Any]], trusted_types: Sequence[str]
) -> ModelFile:
    state = read_model_state(path)
    with _report_damage(path):
        model = Model.from_state(state, custom, trusted_types)
        return ModelFile(model, state["settings"], state["input_columns"], state["input_count"])


def read_model_state(path: Location) -> dict[str, Any]:
    """Return the stored fields, migrated to the current format."""
    state = read_archive(path)
    with _report_damage(path):
        for migrate in (_migrate_format_1, _migrate_format_2)[state["format"] - 1 :]:
            state = migrate(state)
    return state


@contextmanager
def _report_damage(path: Location) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except PARSE_ERRORS as error:
        raise create_damage_error(path, error) from None


def _migrate_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had only classification, and listed its predictors and priors by fold."""
    ensemble = state["ensemble"]
    objective = "binary" if ensemble["shares"].shape[1] == 2 else "multiclass"
    folds = [
        [predictor | {"priors": priors, "objective": objective} for predictor in fold]
        for fold, priors in zip(ensemble["folds"], ensemble["shares"], strict=True)
    ]
    return state | {
        "task": "classification",
        "ensemble": ensemble | {"learners": list(zip(*folds, strict=True))},
        "schema": state["schema"] or {},
        "input_count": state["length"],
        "input_columns": [],
        "training_range": state["envelope"],
        **dict.fromkeys(("importance", "typical", "transitions")),
    }


def _migrate_format_2(state: dict[str, Any]) -> dict[str, Any]:
    learners = [
        [predictor | {"kind": "trees" if "trees" in predictor else "dense"} for predictor in group]
        for group in state["ensemble"]["learners"]
    ]
    absent = dict.fromkeys(("fingerprint", "held_out", "versions"))
    return state | absent | {"ensemble": state["ensemble"] | {"learners": learners}}


def _convert_to_json(value: Any) -> Any:
    """Convert settings to JSON values. A function or another object becomes its name."""
    if isinstance(value, Mapping):
        return {str(_convert_to_json(key)): _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_convert_to_json(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", type(value).__name__)
