"""One column of a plan: its name, and its form in JSON."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from tsclf.core.errors import InputError
from tsclf.features.definitions import get_latest_version

JOINT_CALCULATORS = ("fitted_convolution", "channel_correlation")
_SCALAR_TYPES = {type(None), bool, int, float, str}


class Feature(NamedTuple):
    """`key` is the part of the column's name that follows the calculator.

    For a feature of several channels, `channel` is a name such as `x+y-z`. `version` is that of
    the calculator's definition.
    """

    channel: str
    calculator: str
    key: str
    params: dict[str, Any]
    version: int = 1

    @classmethod
    def from_params(cls, channel: str, calculator: str, params: Mapping[str, Any]) -> Self:
        """Return the latest version of a feature, with tsfresh's column name."""
        values = params.values()
        key = _build_key_template(tuple(params), tuple(map(type, values))).format(*values)
        return cls(channel, calculator, key, dict(params), get_latest_version(calculator))

    @property
    def name(self) -> str:
        return "__".join(self[:3] if self.key else self[:2])

    @property
    def channels(self) -> list[str]:
        """The input channels."""
        return self.params["channels"] if self.calculator in JOINT_CALCULATORS else [self.channel]

    def to_json(self) -> list[Any]:
        """Version 1 is omitted, so a feature stored without a version keeps its checksum."""
        version = [] if self.version == 1 else [self.version]
        try:
            return [self.channel, self.calculator, self.key, _to_json(self.params), *version]
        except TypeError as error:
            raise InputError(
                f"The feature {self.name} cannot be stored: {error}. "
                "Give its parameters as numbers, text, lists or arrays."
            ) from None

    @classmethod
    def from_json(cls, stored: list[Any]) -> Self:
        channel, calculator, key, params, *version = stored
        return cls(channel, calculator, key, _from_json(params), *version)


@lru_cache(maxsize=256)
def _build_key_template(names: tuple[str, ...], types: tuple[type, ...]) -> str:
    """Return a format string with the parameters sorted by name and strings quoted."""
    parts = []
    for index, name in sorted(enumerate(names), key=itemgetter(1)):
        quote = '"' * issubclass(types[index], str)
        name = str(name).replace("{", "{{").replace("}", "}}")
        parts.append(f"{name}_{quote}{{{index}!s}}{quote}")
    return "__".join(parts)


def pack(features: Iterable[Feature]) -> list[Any]:
    """Encode for JSON. A feature that differs from the previous only in threshold is a number."""
    packed: list[Any] = []
    previous: Feature | None = None
    for feature in features:
        threshold = feature.params.get("threshold")
        is_delta = (
            previous is not None
            and type(threshold) is float
            and feature == _with_threshold(previous, threshold)
        )
        packed.append(threshold if is_delta else feature.to_json())
        previous = feature if feature.calculator == "fitted_convolution" else None
    return packed


def unpack(packed: Iterable[Any]) -> tuple[Feature, ...]:
    features: list[Feature] = []
    for entry in packed:
        features.append(
            Feature.from_json(entry)
            if type(entry) is list
            else _with_threshold(features[-1], entry)
        )
    return tuple(features)


def _with_threshold(feature: Feature, threshold: float) -> Feature:
    channel, calculator, key, params, version = feature
    key = f"{key.rpartition('_')[0]}_{threshold}"
    return Feature(channel, calculator, key, params | {"threshold": threshold}, version)


def _to_json(value: Any) -> Any:
    """Tuples and arrays are tagged, because a calculator may distinguish them from lists."""
    match value:
        case np.generic():
            return _to_json(value.item())
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_to_json(item) for item in value]
        case tuple() | range():
            return {"()": _to_json(list(value))}
        case np.ndarray():
            return {"[]": _to_json(value.tolist())}
        case dict() if all(isinstance(name, str) for name in value):
            return {k: v if type(v) in _SCALAR_TYPES else _to_json(v) for k, v in value.items()}
    raise TypeError(f"a parameter is a {type(value).__name__}")


def _from_json(value: Any) -> Any:
    match value:
        case list():
            return [_from_json(item) for item in value]
        case {"()": items}:
            return tuple(_from_json(items))
        case {"[]": items}:
            return np.array(items)
        case dict():
            return {k: v if type(v) in _SCALAR_TYPES else _from_json(v) for k, v in value.items()}
    return value
