"""Groups the features of a plan into the few calls that fill their columns."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from tsclf.core.errors import InputError
from tsclf.core.signals import Floats, Indices
from tsclf.features import kernels, reference
from tsclf.features.definitions import get_latest_version
from tsclf.features.families import JOINT_COMPILERS, SINGLE_CHANNEL_COMPILERS
from tsclf.features.families.stack import ChannelCache, JointColumnWriter
from tsclf.features.families.views import ColumnWriter
from tsclf.features.feature import Feature

Columns = Mapping[int, Feature]
Compiler = Callable[[Columns], ColumnWriter]

# Below this many samples in a channel, the call overhead exceeds the computation.
_MIN_SAMPLES_PER_CALL = 400


class CalculatorDispatcher:
    """Assigns each feature to a tsfresh kernel, another family, or a Python function."""

    def __init__(
        self, features: Sequence[Feature], engine: str, custom: Mapping[str, reference.Function]
    ) -> None:
        self._custom = custom
        self._compiled: dict[bool, list[JointColumnWriter]] = {}
        self._compile_lock = threading.Lock()
        self._kernel_features: dict[int, Feature] = {}
        self._family_features: dict[str, dict[int, Feature]] = defaultdict(dict)
        self._python_features: dict[str, dict[int, Feature]] = defaultdict(dict)
        has_kernel: dict[tuple[str, str, int], bool] = {}
        for column, feature in enumerate(features):
            _, name, key, params, version = feature
            if version > (latest_version := get_latest_version(name)):
                raise InputError(
                    f"The feature {feature.name} has definition version {version}, and this tsclf "
                    f"implements versions up to {latest_version}. Upgrade tsclf, on workers too."
                )
            if name not in custom and (name in JOINT_COMPILERS or name in SINGLE_CHANNEL_COMPILERS):
                self._family_features[name][column] = feature
                continue
            if (identity := (name, key, version)) not in has_kernel:
                # tsfresh has only the latest definition, so an earlier one needs its kernel.
                prefers_kernel = engine == "compiled" or version < latest_version
                may_compile = prefers_kernel and name not in custom
                has_kernel[identity] = may_compile and kernels.has_kernel(name, params)
            group = self._kernel_features if has_kernel[identity] else self._python_features[name]
            group[column] = feature

    @property
    def tsfresh_features(self) -> list[Feature]:
        """The features that the installed tsfresh computes."""
        return [
            feature
            for calculator, features in self._python_features.items()
            if calculator not in self._custom
            for feature in features.values()
        ]

    @property
    def holds_gil(self) -> bool:
        return bool(self._python_features)

    def fill(self, channels: ChannelCache, out: Floats) -> None:
        """`out` must be initialized to NaN."""
        merge_all = len(channels) > 1 and all(
            channel.lengths.sum() < _MIN_SAMPLES_PER_CALL for channel in channels.values()
        )
        with self._compile_lock:  # Otherwise every thread would compile for its first batch.
            if merge_all not in self._compiled:
                self._compiled[merge_all] = self._compile(merge_all)
        for fill in self._compiled[merge_all]:
            fill(channels, out)

    def _compile(self, merge_all: bool) -> list[JointColumnWriter]:
        writers = _compile_channels(self._kernel_features, kernels.compile_kernels, merge_all)
        for name, features in self._family_features.items():
            if name in JOINT_COMPILERS:
                writers.append(JOINT_COMPILERS[name](features))
            else:
                writers += _compile_channels(features, SINGLE_CHANNEL_COMPILERS[name], merge_all)
        for name, features in self._python_features.items():
            function = self._custom.get(name) or reference.find_calculator(name)
            writers += [
                partial(_fill_channel, reference.compile_calls(function, channel_features), channel)
                for channel, channel_features in _group_by_channel(features).items()
            ]
        return writers


def _group_by_channel(features: Columns) -> dict[str, dict[int, Feature]]:
    groups: dict[str, dict[int, Feature]] = defaultdict(dict)
    for column, feature in features.items():
        groups[feature.channel][column] = feature
    return groups


def _compile_channels(
    features: Columns, compile_writer: Compiler, merge_all: bool
) -> list[JointColumnWriter]:
    """Channels with the same features are concatenated and computed in one call.

    With `merge_all`, all channels are, for the union of their features.
    """
    by_channel = _group_by_channel(features)
    channel_groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, channel_features in by_channel.items():
        is_compared = len(by_channel) > 1 and not merge_all
        key = tuple(map(_get_definition_key, channel_features.values())) if is_compared else ()
        channel_groups[key].append(name)

    def build_writer(names: list[str]) -> JointColumnWriter:
        if len(names) == 1:
            return partial(_fill_channel, compile_writer(by_channel[names[0]]), names[0])
        indices_by_key: dict[str, int] = {}
        union, cells = {}, []
        for channel, name in enumerate(names):
            for column, feature in by_channel[name].items():
                union_index = indices_by_key.setdefault(
                    _get_definition_key(feature), len(indices_by_key)
                )
                union[union_index] = feature
                cells += [column, channel, union_index]
        indices = np.reshape(cells, (-1, 3)).T.copy()
        return partial(
            _fill_merged_channels, compile_writer(union), tuple(names), len(union), indices
        )

    return [build_writer(names) for names in channel_groups.values()]


def _get_definition_key(feature: Feature) -> str:
    return f"{feature.calculator}__{feature.key}__{feature.version}"


def _fill_channel(fill: ColumnWriter, name: str, channels: ChannelCache, out: Floats) -> None:
    fill(channels[name], out)


def _fill_merged_channels(
    fill: ColumnWriter,
    names: tuple[str, ...],
    width: int,
    cells: Indices,
    channels: ChannelCache,
    out: Floats,
) -> None:
    columns, channel, union_index = cells
    block = np.full((len(names), len(out), width), np.nan)
    fill(channels.concatenate(names), block.reshape(-1, width))
    out[:, columns] = block[channel, :, union_index].T
