"""The result of inference: everything that reading needs, fixed for the entire input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import tee
from typing import Any, Self

import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.signals import Schema
from tsclf.core.task_registry import has_label_sets
from tsclf.io import names
from tsclf.io.infer.channels import choose_channels
from tsclf.io.infer.fields import Field
from tsclf.io.infer.inputs import Input, take_first_rows
from tsclf.io.infer.keys import encode_recordings
from tsclf.io.infer.label_file import LabelFile
from tsclf.io.infer.sampling import collect_times, infer_sampling, infer_windowing
from tsclf.io.infer.time_detection import is_ordered

type Sensors = dict[str | None, dict[str, str]]
"""For each kind, or for None without kinds, the sample column of each channel."""


@dataclass(frozen=True)
class ReadPlan:
    """`schema` describes this input, and `model` is a model's schema, or else empty.

    `sensors` and the sampling depend on the kinds and times of the rows, and are set last.
    """

    name: str
    options: DataConfig
    schema: Schema
    model: Schema
    fields: dict[str, Field]
    labels: LabelFile | None
    evidence: dict[str, str]
    """The reason for each inferred part of the schema."""
    sensors: Sensors = field(default_factory=dict)

    @property
    def is_long(self) -> bool:
        return self.schema.layout == "long"

    @property
    def has_label_sets(self) -> bool:
        return has_label_sets(self.schema.task)

    @property
    def zone(self) -> str | None:
        return self.fields["time"].format.zone if "time" in self.fields else None

    def infer_time_axis(
        self, input: Input, tables: Iterable[pa.Table], kinds: Sequence[str] = ()
    ) -> Self:
        """Infer the sensors and sampling from `tables`, which are consumed only as far as needed.

        `kinds` are expected even if `tables` do not contain them yet.
        """
        times: dict[str | None, list[Any]] = {kind: [] for kind in kinds}
        times |= self._collect_times(input, tables)
        sensors = self._infer_sensors(input, [kind for kind in times if kind is not None])
        times = {kind: recordings for kind, recordings in times.items() if kind in sensors}
        rate = self.options.rate or input.get_declared_rate("time" in self.fields)
        sampling, evidence = infer_sampling(times, rate, self.options, self.schema, self.model)
        windowing = infer_windowing(self.options, sampling, self.name)
        channels = tuple(channel for columns in sensors.values() for channel in columns)
        schema = replace(
            self.schema,
            channels=self.model.channels or channels,
            length=windowing.size or self.schema.length,
            units=input.get_declared_units(channels, self.model.units),
            roles=replace(self.schema.roles, kinds=tuple(k for k in sensors if k is not None)),
            sampling=sampling,
            windowing=windowing,
        )
        return replace(self, schema=schema, sensors=sensors, evidence=self.evidence | evidence)

    def _collect_times(
        self, input: Input, tables: Iterable[pa.Table]
    ) -> dict[str | None, list[Any]]:
        if "kind" in self.fields:
            return collect_times(tables)
        if "time" not in self.fields:
            return {}
        head, all_tables = tee(tables)
        preview = take_first_rows(head, input.preview_row_count)
        del head  # otherwise it would retain every table that `all_tables` yields
        times, recordings = preview["time"].to_numpy(), encode_recordings(preview)
        return collect_times([preview] if is_ordered(times, recordings) else all_tables)

    def _infer_sensors(self, input: Input, kinds: list[str]) -> Sensors:
        columns = [name.partition(":")[2] for name in self.fields if name.startswith("samples:")]
        if "kind" not in self.fields:
            return {None: {column: column for column in columns}}
        available: dict[str, tuple[str, str]] = {}
        for kind in kinds:
            member = next(m for m in input.members if m.path.get("kind", kind) == kind)
            for column in columns:
                if member.has_column(self.fields[f"samples:{column}"].columns[0]):
                    available[kind if len(columns) == 1 else f"{kind}_{column}"] = kind, column
        selected = names.expand_wildcards(self.options.channels, available)
        owner = f"Every id of {self.name}"
        chosen = choose_channels(available, selected, self.model.channels, owner)
        sensors: Sensors = {}
        for channel, (kind, column) in chosen.items():
            sensors.setdefault(kind, {})[channel] = column
        return sensors
