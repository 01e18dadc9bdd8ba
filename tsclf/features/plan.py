"""The plan: which features to compute, as data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import is_
from typing import Any, Self

import cloudpickle
import numpy as np

from tsclf.core.errors import InputError, format_option, format_suggestion, format_values, warn
from tsclf.core.signals import Floats, Signals
from tsclf.core.signals.steps import apply_steps
from tsclf.features import kernels, reference
from tsclf.features.definitions import (
    CHANGED_IN_TSFRESH_0_22,
    DEFAULT_TSFRESH_VERSION,
    get_tsfresh_version,
)
from tsclf.features.dispatch import CalculatorDispatcher
from tsclf.features.families import JOINT_COMPILERS, SINGLE_CHANNEL_COMPILERS
from tsclf.features.families.stack import ChannelCache
from tsclf.features.feature import Feature, pack, unpack
from tsclf.features.reference import Function

ENGINES = ("compiled", "tsfresh")


@dataclass(frozen=True, repr=False)
class Plan:
    """Features in column order, the preprocessing steps, and the user's calculators.

    `tsfresh_version` must be installed wherever one of tsfresh's Python functions is called.
    """

    features: tuple[Feature, ...]
    steps: tuple[str, ...] = ()
    engine: str = "compiled"
    custom: Mapping[str, Function] = field(default_factory=dict)
    tsfresh_version: str = DEFAULT_TSFRESH_VERSION

    def __post_init__(self) -> None:
        if self.engine not in ENGINES:
            hint = format_suggestion(self.engine, ENGINES)
            raise InputError(f"Unknown {format_option('engine', self.engine)}. {hint}")

    @classmethod
    def build(
        cls,
        settings_by_channel: Mapping[str, Mapping[Any, Any]],
        *,
        steps: Sequence[str] = (),
        engine: str = "compiled",
        timewise: bool = False,
    ) -> Self:
        """Build from tsfresh's settings. Calculators that need timestamps require `timewise`."""
        custom: dict[str, Function] = {}
        features: list[Feature] = []
        # Channels usually share their settings, which are then expanded only once.
        expanded: dict[tuple[Any, int], list[Feature]] = {}
        # The lists keep the parameters alive, so that `id(params)` stays unique.
        entries = {
            str(name): list(settings.items()) for name, settings in settings_by_channel.items()
        }
        for channel, settings in entries.items():
            for calculator, params in settings:
                if (entry_features := expanded.get((calculator, id(params)))) is None:
                    entry_features = _expand_entry(channel, calculator, params, timewise, custom)
                    entry_features = list(
                        {feature.key: feature for feature in entry_features}.values()
                    )
                    features += expanded.setdefault((calculator, id(params)), entry_features)
                else:
                    features += [Feature(channel, *feature[1:]) for feature in entry_features]
        if any(callable(calculator) for calculator, _ in expanded):
            # A calculator can be given twice, by its name and as a function.
            features = list({feature.name: feature for feature in features}.values())
        return cls(tuple(features), tuple(steps), engine, custom, get_tsfresh_version())

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], custom: Iterable[Function] = ()) -> Plan:
        functions_by_name = {function.__name__: function for function in custom}
        if missing := [name for name in stored["custom"] if name not in functions_by_name]:
            raise InputError(
                f"These features need the custom calculators {format_values(missing)}. "
                "Pass the functions again, as in tsclf.load(path, custom=[...])."
            )
        features = unpack(stored["features"])
        functions = {name: functions_by_name[name] for name in stored["custom"]}
        return _restore_plan(
            features,
            tuple(stored["steps"]),
            stored["engine"],
            functions,
            stored.get("tsfresh_version"),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return JSON-compatible data. A custom calculator is stored by name."""
        return {
            "features": pack(self.features),
            "steps": list(self.steps),
            "engine": self.engine,
            "custom": list(self.custom),
            "tsfresh_version": self.tsfresh_version,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle cannot send a calculator that was defined in a script or a notebook.
        fields = self.features, self.steps, self.engine, self.custom, self.tsfresh_version
        return _unpickle, (cloudpickle.dumps(fields),)

    def __repr__(self) -> str:
        return f"Plan({len(self.features):,} features of {self.channels})"

    def with_features(self, features: Iterable[Feature]) -> Self:
        """Return the plan with `features` appended."""
        return replace(self, features=(*self.features, *features))

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(name for feature in self.features for name in feature.channels))

    @cached_property
    def holds_gil(self) -> bool:
        """Whether some feature is computed in Python, so that threads give no speed-up."""
        return self._dispatcher.holds_gil

    def select_columns(self, columns: Iterable[str | int]) -> Self:
        """Return the plan of `columns`, which are names or indices, in the given order."""
        selected = tuple(
            self._by_name[c] if isinstance(c, str) else self.features[c] for c in columns
        )
        if len(selected) == len(self.features) and all(
            map(is_, selected, self.features, strict=True)
        ):
            return self  # keeps its compiled dispatcher
        used = {feature.calculator for feature in selected}
        custom = {name: function for name, function in self.custom.items() if name in used}
        return replace(self, features=selected, custom=custom)

    def sort_columns(self) -> Self:
        """Return the plan with its columns in alphabetical order, which is tsfresh's order."""
        return self._sorted

    def compute(self, signals: Signals, out: Floats | None = None) -> Floats:
        """Return a row per series and a column per feature, in `out` if that is given."""
        out = np.empty((len(signals), len(self.features))) if out is None else out
        out.fill(np.nan)
        if missing := [name for name in self.channels if name not in signals.channels]:
            raise InputError(
                f"The data has no channel {missing[0]!r}, only {format_values(signals.channels)}. "
                f"Give it the channels {format_values(self.channels)}."
            )
        channels = {name: apply_steps(signals.channels[name], self.steps) for name in self.channels}
        self._dispatcher.fill(ChannelCache(channels), out)
        return out

    @cached_property
    def _by_name(self) -> dict[str, Feature]:
        return dict(zip(self.names, self.features, strict=True))

    @cached_property
    def _dispatcher(self) -> CalculatorDispatcher:
        dispatcher = CalculatorDispatcher(self.features, self.engine, self.custom)
        _validate_tsfresh_features(dispatcher.tsfresh_features, self.tsfresh_version)
        return dispatcher

    @cached_property
    def _sorted(self) -> Self:
        return self.select_columns(sorted(range(len(self.names)), key=self.names.__getitem__))


def _unpickle(fields: bytes) -> Plan:
    return _restore_plan(*cloudpickle.loads(fields))


def _restore_plan(
    features: tuple[Feature, ...],
    steps: tuple[str, ...],
    engine: str,
    custom: Mapping[str, Function],
    tsfresh_version: str | None = None,
) -> Plan:
    """A plan without `tsfresh_version` was stored by tsclf 0.2.0 or earlier."""
    if tsfresh_version is None:
        _validate_unversioned_features([f for f in features if f.calculator not in custom], engine)
    return Plan(features, steps, engine, custom, tsfresh_version or DEFAULT_TSFRESH_VERSION)


def _validate_tsfresh_features(features: Sequence[Feature], required_version: str) -> None:
    if features and get_tsfresh_version() != required_version:
        raise InputError(
            f"The feature {features[0].name} was planned with tsfresh {required_version}, but "
            f"this process has tsfresh {get_tsfresh_version()}, whose values may differ. Install "
            f"tsfresh=={required_version}, on every worker too, or train again."
        )


def _validate_unversioned_features(features: Sequence[Feature], engine: str) -> None:
    """Reject features that only tsfresh 0.21 can compute, and warn where it is assumed."""
    changed = [feature for feature in features if feature.calculator in CHANGED_IN_TSFRESH_0_22]
    if invalid := [f.name for f in changed if not kernels.has_kernel(f.calculator, f.params)]:
        raise InputError(
            f"The features {format_values(invalid, 3)} need tsfresh 0.21, which tsclf no longer "
            "supports. Train again."
        )
    affected = {f.calculator for f in changed} - {"cwt_coefficients", "energy_ratio_by_chunks"}
    if engine == "tsfresh" and affected:
        calculators = format_values(sorted(affected))
        warn(
            "The model has engine='tsfresh' but records no tsfresh version, and tsfresh 0.22 "
            f"changed {calculators}. The definitions of 0.21 are used. If the model was trained "
            "with 0.22, train it again."
        )


def _expand_entry(
    channel: str, calculator: Any, params: Any, timewise: bool, custom: dict[str, Function]
) -> list[Feature]:
    """Return the features of one settings entry. A user's function is added to `custom`."""
    if calculator in JOINT_COMPILERS:
        raise InputError(
            f"A {calculator} is fitted to the training data, and cannot be given in settings. "
            "Use the model's plan_."
        )
    if calculator in SINGLE_CHANNEL_COMPILERS:
        return [Feature.from_params(channel, calculator, entry) for entry in params or [{}]]
    if calculator == "linear_trend_timewise" and not timewise:
        return []
    if calculator in kernels.FAMILIES_BY_CALCULATOR and (
        kernel_features := kernels.build_features(channel, calculator, params)
    ):
        return kernel_features
    function = (
        calculator
        if callable(calculator)
        else reference.find_calculator(calculator, SINGLE_CHANNEL_COMPILERS)
    )
    if reference.needs_timestamps(function) and not timewise:
        return []
    if reference.is_custom(function):
        custom[function.__name__] = function
    return reference.build_features(channel, function, params)
