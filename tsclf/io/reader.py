"""Reading tables as inferred, at once or as a `Source` of parts."""

import json
import uuid
from dataclasses import replace
from hashlib import sha256
from typing import Any

import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.files import ResolvedPath
from tsclf.core.signals import Schema, Signals
from tsclf.io.assembly import Assembler, add_row_ids
from tsclf.io.formats import compute_stamp
from tsclf.io.formats.skipping import SkipCounts
from tsclf.io.infer.keys import KEYS, KeyStatistics, encode_keys, unify_key_dictionaries
from tsclf.io.infer.plan import ReadPlan
from tsclf.io.infer.steps import Inference, infer_schema
from tsclf.io.memory import split_signals
from tsclf.io.source import Mapper, Part

_DIALECT = {"separator", "decimal", "header", "encoding", "day_first", "columns", "channels"}


def read_signals(inference: Inference) -> Signals:
    """Read all rows into memory, which needs no key scan and no scratch files."""
    input, plan, tables = inference
    tables = tables or input.load(plan.fields)
    sum(map(SkipCounts.from_table, tables), SkipCounts()).report()
    rows = unify_key_dictionaries(pa.concat_tables(tables))
    if _has_ids_per_kind(plan):
        kinds = pa.array(encode_keys(rows["kind"])[0]).to_pandas()
        rows = rows.append_column("id", pa.array(kinds.groupby(kinds).cumcount()))
    is_windowed = plan.schema.windowing.size
    keys = rows if is_windowed else rows.select([c for c in KEYS if c in rows.column_names])
    assembler = Assembler.from_plan(plan, KeyStatistics.from_table(keys))
    if not is_windowed:
        return assembler.build_series(add_row_ids(rows))
    from tsclf.io.windows.recordings import align_windows, make_empty_error, split_recordings

    windows, losses = split_recordings(add_row_ids(rows), assembler)
    assembler, axis = align_windows(input, assembler, losses, len(windows))
    signals = windows.to_signals(assembler)
    if not len(signals):
        raise make_empty_error(assembler.plan, axis)
    return replace(signals, notes=signals.notes + losses.notes)


class TableSource:
    def __init__(
        self, origins: list[Any], options: DataConfig, model: Schema, need_labels: bool
    ) -> None:
        self._inference = infer_schema(origins, options, model, need_labels)
        self._input, self._plan, _ = self._inference
        self._parts: dict[str, list[Part]] = {}
        self.schema: Schema = self._plan.schema
        self.layout, self.evidence = self.schema.layout, self._plan.evidence
        self.skipped = self._input.skipped

    def compute_fingerprint(self) -> str:
        dependencies = [
            [(compute_stamp(member.origin), member.path) for member in self._input.members],
            self._plan.labels and self._plan.labels.stamp,
            repr(self._plan.fields),
            self.schema.to_dict(),
            self._plan.model.windowing.has_last_window,
            self._plan.options.model_dump(include={*_DIALECT, "skip_bad_rows"}),
        ]
        return sha256(json.dumps(dependencies, sort_keys=True).encode()).hexdigest()

    def read(self) -> Signals:
        return read_signals(self._inference)

    def get_parts(self, run: Mapper, scratch: str) -> list[Part]:
        from tsclf.io.partitions.parts import build_parts

        if scratch not in self._parts and _has_ids_per_kind(self._plan):
            self._parts[scratch] = split_signals(self.read())
        elif scratch not in self._parts:
            directory = ResolvedPath.from_location(scratch) / uuid.uuid4().hex
            self._parts[scratch] = build_parts(self._input, self._plan, run, directory)
        return self._parts[scratch]


def _has_ids_per_kind(plan: ReadPlan) -> bool:
    """Return whether each file has one channel of all series, so that a row index is the id."""
    return "id" not in plan.fields and "kind" in plan.fields and not plan.fields["kind"].columns
