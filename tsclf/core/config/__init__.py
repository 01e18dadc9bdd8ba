"""Settings: an option overrides the config file, which overrides the default."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from tsclf.core.config.data import DataConfig
from tsclf.core.config.model import ModelConfig
from tsclf.core.config.run import RunConfig
from tsclf.core.config.section import ConfigSection
from tsclf.core.errors import InputError, format_suggestion

__all__ = [
    "SECTIONS",
    "Config",
    "ConfigLike",
    "DataConfig",
    "ModelConfig",
    "RunConfig",
    "resolve_config",
]

SECTIONS: dict[str, type[ConfigSection]] = {
    "data": DataConfig,
    "model": ModelConfig,
    "run": RunConfig,
}
_SECTION_BY_KEY = {key: name for name, section in SECTIONS.items() for key in section.model_fields}


@dataclass(frozen=True)
class Config:
    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    run: RunConfig = field(default_factory=RunConfig)

    def to_toml(self) -> str:
        """The settings that decide the result, as a file that `--config` takes."""
        data = self.data.get_explicit_values()
        if not isinstance(self.data.labels, str):  # labels in memory are data, not a setting
            data.pop("labels", None)
        tables = {
            name: {key: _convert_to_toml(value) for key, value in settings if value is not None}
            for name, settings in (("data", data.items()), ("model", self.model))
        }
        return tomli_w.dumps(tables)


ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str] | None


def resolve_config(config: ConfigLike = None, options: Mapping[str, Any] | None = None) -> Config:
    """Merge a config (a TOML file, or its tables) with flat options. None means "not given"."""
    source_name = "the config"
    if isinstance(config, Config):
        config = {name: getattr(config, name).get_explicit_values() for name in SECTIONS}
    elif isinstance(config, str | os.PathLike):
        source_name, config = os.fspath(config), _read_toml(Path(config))
    tables: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
    for name, table in (config or {}).items():
        if name not in SECTIONS or not isinstance(table, Mapping):
            raise InputError(
                f"Unknown table {name!r} in {source_name}. {_suggest_location(name, SECTIONS)}"
            )
        for key in table:
            if _SECTION_BY_KEY.get(key) != name:
                hint = _suggest_location(key, SECTIONS[name].model_fields)
                raise InputError(f"Unknown setting {key!r} under [{name}] in {source_name}. {hint}")
        tables[name] = dict(table)
    for key, value in (options or {}).items():
        if key not in _SECTION_BY_KEY:
            raise InputError(f"Unknown option {key!r}. {format_suggestion(key, _SECTION_BY_KEY)}")
        if value is not None:
            tables[_SECTION_BY_KEY[key]][key] = value
    origin = f"{source_name} or the options" if config else "the options"
    return Config(
        DataConfig.from_values(tables["data"], origin),
        ModelConfig.from_values(tables["model"], origin),
        RunConfig.from_values(tables["run"], origin),
    )


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot open the config {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"The config {path} is not TOML in UTF-8: {error}.") from None


def _suggest_location(key: str, known: Mapping[str, Any]) -> str:
    if key in _SECTION_BY_KEY:
        return f"Put it under [{_SECTION_BY_KEY[key]}]."
    return format_suggestion(key, known)


def _convert_to_toml(value: Any) -> Any:
    """TOML holds no Python object, so an object is written as its name."""
    if value is None:  # a calculator without parameters
        return []
    if isinstance(value, Mapping):
        return {str(_convert_to_toml(key)): _convert_to_toml(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_toml(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", type(value).__name__)
