"""Flags generated from the config's fields, so that both have one name and one description."""

import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import typer

from tsclf.core.errors import InputError

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

_CONFIG_FLAG = Annotated[
    str | None, typer.Option(metavar="FILE", help="A TOML config. Flags override its settings.")
]

_METAVARS = (
    dict.fromkeys(("id", "time", "label", "group", "kind"), "COLUMN")
    | dict.fromkeys(("window", "step"), "ROWS|TIME")
    | dict.fromkeys(("features", "members"), "A,B")
    | {"labels": "FILE", "path_pattern": "PATTERN", "rate": "HZ", "store": "DIR"}
    | {"scheduler": "ADDRESS", "label_pattern": "PATTERN", "label_map": "FILE"}
)

DATA, MODEL = "data", "model"
"""Each stands for the keys of a whole table of the config."""
WORKERS = ("jobs", "scheduler")
_TABLES = ("lightgbm", "network")
"""The learners' settings are tables, which only a config can hold."""

_ADD_FLAGS: dict[str, Callable[[], None]] = {}


def with_settings[Command: Callable[..., None]](
    *names: str, **defaults: str
) -> Callable[[Command], Command]:
    """Give a command's `**settings` a flag for each of these keys, and `--config`.

    `defaults` are those in which the command differs from the config. The flags appear only with
    `add_flags`, since importing the config would double the time that `tsclf --help` takes.
    """

    def wrap(command: Command) -> Command:
        declared = list(inspect.signature(command).parameters.values())[:-1]

        def set_signature(flags: dict[str, Any]) -> None:
            kind = inspect.Parameter.KEYWORD_ONLY
            added = [inspect.Parameter(k, kind, default=None, annotation=flags[k]) for k in flags]
            command.__signature__ = inspect.Signature([*declared, *added])  # type: ignore[attr-defined]

        set_signature({})
        _ADD_FLAGS[command.__name__] = lambda: set_signature(_build_flags(names, defaults))
        return command

    return wrap


def add_flags(arguments: Sequence[str]) -> None:
    """Add the flags of the commands that `arguments` name."""
    for name in _ADD_FLAGS.keys() & arguments:
        _ADD_FLAGS[name]()


def parse_class_values(pairs: Sequence[str] | None, flag: str) -> dict[str, float]:
    """Parse repeated `CLASS=NUMBER` values. A class's name may hold an equals sign."""
    targets: dict[str, float] = {}
    for pair in pairs or ():
        name, _, number = pair.rpartition("=")
        if name in targets:
            raise InputError(f"{flag} names the class {name!r} twice. Give it once.")
        try:
            targets[name] = float(number if name else "")
        except ValueError:
            raise InputError(f"Cannot use {flag} {pair}. Write CLASS=NUMBER: V=0.9.") from None
    return targets


def _build_flags(names: Sequence[str], defaults: dict[str, str]) -> dict[str, Any]:
    from tsclf.core.config import SECTIONS

    fields = {key: f for section in SECTIONS.values() for key, f in section.model_fields.items()}
    return {"config": _CONFIG_FLAG} | {
        key: _build_flag(key, fields[key], defaults.get(key, fields[key].default))
        for name in names
        for key in (SECTIONS[name].model_fields if name in SECTIONS else [name])
        if key not in _TABLES
    }


def _build_flag(key: str, field: "FieldInfo", default: Any) -> Any:
    """Values stay text here: the config checks them, with the same messages as in Python."""
    kinds = (field.annotation, *get_args(field.annotation))
    text = field.description
    if bool in kinds:
        return Annotated[bool | None, typer.Option(help=text)]
    if isinstance(default, str | int | float):
        text = f"{text}  [default: {default}]"
    if get_origin(field.annotation) in (tuple, list):
        return Annotated[list[str] | None, typer.Option(metavar="A,B", help=text)]
    choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    metavar = "|".join(choices) or ("NUMBER" if int in kinds or float in kinds else "TEXT")
    return Annotated[str | None, typer.Option(metavar=_METAVARS.get(key, metavar), help=text)]
