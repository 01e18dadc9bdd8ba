"""tsfresh's settings objects, and their conversion to a plan."""

import ast
import pickle
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tsclf.core.errors import InputError
from tsclf.features import Plan, get_preset
from tsclf.features.exceptions import InputTypeError
from tsclf.features.kernels import FAMILIES_BY_CALCULATOR

Settings = Mapping[Any, Any]
"""`{calculator: None | [parameters, ...]}`, where a calculator is a name or a function."""


class ComprehensiveFCParameters(dict[Any, Any]):
    """All of tsfresh's calculators: 785 features for each channel.

    It is a dictionary from each calculator to its parameters, which you may edit.

    Examples
    --------
    >>> import numpy as np, tsclf
    >>> tsclf.extract_features(np.eye(3), tsclf.ComprehensiveFCParameters()).shape
    (3, 785)
    """

    def __init__(self) -> None:
        super().__init__(get_preset("comprehensive"))


class EfficientFCParameters(dict[Any, Any]):
    """All but the two entropies whose cost is quadratic in the length: 779 features.

    It is a dictionary from each calculator to its parameters, which you may edit.

    Examples
    --------
    >>> import numpy as np, tsclf
    >>> tsclf.extract_features(np.eye(3), tsclf.EfficientFCParameters()).shape
    (3, 779)
    """

    def __init__(self) -> None:
        super().__init__(get_preset("efficient"))


class MinimalFCParameters(dict[Any, Any]):
    """Ten basic statistics for each channel.

    It is a dictionary from each calculator to its parameters, which you may edit.

    Examples
    --------
    >>> import numpy as np, tsclf
    >>> tsclf.extract_features(np.eye(3), tsclf.MinimalFCParameters()).shape
    (3, 10)
    """

    def __init__(self) -> None:
        super().__init__(get_preset("minimal"))


def from_columns(
    columns: Iterable[str], columns_to_ignore: Iterable[str] | None = None
) -> dict[str, dict[str, Any]]:
    """The `kind_to_fc_parameters` that extract these columns again.

    Parameters
    ----------
    columns : iterable of str, or a frame
        The names of features.
    columns_to_ignore : iterable of str, optional
        Names among them that are not features.

    Returns
    -------
    dict
        The settings for each kind of signal.

    Examples
    --------
    >>> import tsclf
    >>> tsclf.from_columns(["x__mean", "x__quantile__q_0.9"])
    {'x': {'mean': None, 'quantile': [{'q': 0.9}]}}
    """
    ignored = set(() if columns_to_ignore is None else columns_to_ignore)
    by_kind: dict[str, dict[str, Any]] = {}
    for column in columns:
        if column in ignored:
            continue
        if not isinstance(column, str):
            raise InputTypeError(f"The column name {column!r} is not a string.")
        try:
            kind, calculator, *parts = column.split("__")
            pairs = (text.rsplit("_", 1) for text in parts)
            params = {name: _parse_literal(value) for name, value in pairs}
        except ValueError, SyntaxError:
            raise InputError(
                f"The column {column!r} is not named as a feature (kind__calculator__parameters). "
                "List it in columns_to_ignore."
            ) from None
        settings = by_kind.setdefault(kind, {})
        settings[calculator] = [*(settings.get(calculator) or []), params] if params else None
    Plan.build(by_kind)  # rejects an unknown calculator or parameter
    return by_kind


def _parse_literal(text: str) -> Any:
    return float(text) if text.lower() in ("nan", "inf", "-inf") else ast.literal_eval(text)


@dataclass(frozen=True)
class FeatureRequest:
    """The settings of one `extract_features` call, before its channels are known."""

    default: Settings
    by_kind: Mapping[str, Settings]
    engine: str

    @classmethod
    def from_arguments(
        cls, default: Any, by_kind: Mapping[Any, Any] | None, engine: str
    ) -> FeatureRequest:
        if default is None:
            default = "comprehensive" if by_kind is None else {}
        settings_by_kind = {
            str(kind): _resolve_settings(settings) for kind, settings in (by_kind or {}).items()
        }
        return cls(_resolve_settings(default), settings_by_kind, engine)

    @property
    def calls_python(self) -> bool:
        """Whether some calculator has no kernel, and so may need a series with its index."""
        calculators = (
            name for settings in (self.default, *self.by_kind.values()) for name in settings
        )
        return not all(name in FAMILIES_BY_CALCULATOR for name in calculators)

    def build_plan(self, channels: Iterable[str], timewise: bool) -> Plan:
        settings = {name: self.by_kind.get(name, self.default) for name in channels}
        # Building a plan costs more than computing a few short series. A plan with a user's
        # function is never cached, because the function may have been redefined under the same
        # name.
        if all(
            isinstance(key, str) for kind_settings in settings.values() for key in kind_settings
        ):
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                plan = _build_cached_plan(pickle.dumps(settings), self.engine, timewise)
                if not plan.custom:
                    return plan
        return Plan.build(settings, engine=self.engine, timewise=timewise)


def _resolve_settings(settings: Any) -> Settings:
    if isinstance(settings, str):
        return get_preset(settings)
    if not isinstance(settings, Mapping):
        raise InputError(
            f"Cannot use {settings!r} as feature settings. Give a dictionary such as "
            "MinimalFCParameters(), with its parentheses, or the name of a preset."
        )
    return dict(settings)


@lru_cache(maxsize=8)
def _build_cached_plan(settings: bytes, engine: str, timewise: bool) -> Plan:
    return Plan.build(pickle.loads(settings), engine=engine, timewise=timewise)
