"""The common part of the `Source` classes that read ECG records."""

import logging
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_values
from tsclf.core.files import ResolvedPath
from tsclf.core.signals import Schema
from tsclf.domains.ecg.calibration import find_standard_leads
from tsclf.domains.ecg.leads import LeadSelector
from tsclf.domains.ecg.records import Record, open_record
from tsclf.io import names
from tsclf.io.formats import File
from tsclf.io.formats.skipping import SkipCounts
from tsclf.io.formats.wfdb import drop_segment_headers
from tsclf.io.source import Mapper, Part, Source

log = logging.getLogger(__name__)

_RECORDS_PER_TASK = 32


class RecordSource:
    """A subclass sets `schema`, and partitions the records."""

    schema: Schema

    def __init__(
        self,
        inputs: Sequence[Any],
        options: DataConfig,
        lead_selector: LeadSelector,
        names_by_file: Mapping[File, str] = {},
    ) -> None:
        self.options = options
        self.skipped: dict[str, str] = {}
        self.records: dict[str, Record] = {}
        """The records by name. They can be read after `parts` has run."""
        self._parts: dict[str, list[Part]] = {}
        opened = []
        for name, origin in _assign_names(inputs, names_by_file, options.lead):
            title = origin.name if isinstance(origin, File) else f"Record {name}"
            opened.append(
                (title, _apply_or_skip(options, open_record, origin, name, options, lead_selector))
            )
        self._store_outcomes(opened)
        self._log_leads(lead_selector)

    @property
    def layout(self) -> str:
        return self.schema.layout

    def compute_fingerprint(self) -> str:
        settings = self.options.model_dump(exclude={"labels"})
        fingerprints = [record.compute_fingerprint() for record in self.records.values()]
        return sha256(
            repr((settings, self._get_fingerprint_values(), fingerprints)).encode()
        ).hexdigest()

    def get_parts(self, run: Mapper, scratch: str) -> list[Part]:
        if scratch not in self._parts:
            records = list(self.records.values())
            # Batch many short records into one task, and run a few long records in parallel.
            size = min(_RECORDS_PER_TASK, 1 + len(records) // _RECORDS_PER_TASK)
            tasks = [records[first : first + size] for first in range(0, len(records), size)]
            prepare = partial(_prepare_records, self.options, scratch, self._validate_record)
            results = run(prepare, tasks, stage="Opening records")
            self._store_outcomes([outcome for outcomes in results for outcome in outcomes])
            sum((record.skip_counts for record in self.records.values()), SkipCounts()).report()
            self._parts[scratch] = self._create_parts()
        return self._parts[scratch]

    @staticmethod
    def _validate_record(record: Record) -> None:
        """Raise InputError if the prepared `record` cannot give a series."""

    def _get_fingerprint_values(self) -> Any:
        """Return the other values that the series depend on."""
        raise NotImplementedError

    def _create_parts(self) -> list[Part]:
        raise NotImplementedError

    def _transform_records(self, transform: Callable[[Record], Record]) -> None:
        """Apply `transform` to each record. It may reject a record with InputError."""
        self._store_outcomes(
            [(r.title, _apply_or_skip(self.options, transform, r)) for r in self.records.values()]
        )

    def _store_outcomes(self, outcomes: list[tuple[str, Record | str]]) -> None:
        self.skipped |= {title: reason for title, reason in outcomes if isinstance(reason, str)}
        records = [record for _, record in outcomes if isinstance(record, Record)]
        if not records:
            raise InputError(f"No record can be read. {next(iter(self.skipped.values()))}")
        if duplicates := [
            name for name, count in Counter(r.name for r in records).items() if count > 1
        ]:
            raise InputError(
                f"Several records are named {format_values(duplicates)}. Rename or remove one."
            )
        self.records = {record.name: record for record in records}

    def _log_leads(self, lead_selector: LeadSelector) -> None:
        by_leads: dict[tuple[str, ...], list[str]] = {}
        for record in self.records.values():
            by_leads.setdefault(record.leads, []).append(record.name)
        for leads, record_names in by_leads.items():
            missing_leads = [
                lead for lead in lead_selector.trained if not names.find_column(lead, leads)
            ]
            replacement_note = (
                f", in place of {format_values(missing_leads)}" if missing_leads else ""
            )
            log.info(
                "Leads of %s: %s%s",
                format_values(record_names, 3),
                format_values(leads, 12),
                replacement_note,
            )


def get_records(source: Source) -> dict[str, Record]:
    """Return the records of `source`, or none if its series were read beforehand."""
    return source.records if isinstance(source, RecordSource) else {}


def _assign_names(
    inputs: Sequence[Any], names_by_file: Mapping[File, str], lead_names: Sequence[str]
) -> list[tuple[str, Any]]:
    """Name each record by its file, or by its index if it is in memory."""
    if all(isinstance(origin, File) for origin in inputs):
        headers = [file for file in inputs if file.suffix == ".hea"]
        segments = {*headers} - {*drop_segment_headers(headers)}
        return [(names_by_file.get(f, f.path.stem), f) for f in inputs if f not in segments]
    if len(inputs) == 1 and isinstance(inputs[0], np.ndarray | list | tuple):
        [block] = inputs
        arrays = [block] if not len(block) or np.isscalar(block[0]) else block
        inputs = [_convert_to_frame(np.atleast_2d(np.asarray(a)), lead_names) for a in arrays]
    return [(str(index), origin) for index, origin in enumerate(inputs)]


def _convert_to_frame(leads: np.ndarray, lead_names: Sequence[str]) -> pd.DataFrame:
    """`lead_names` names the rows, if it has a standard lead for each."""
    if leads.ndim > 2 or len(leads) > leads.shape[1]:
        raise InputError("Give each ECG as its samples, or as an array of (lead, sample).")
    if len(find_standard_leads(lead_names)) == len(lead_names) == len(leads):
        return pd.DataFrame(leads.T, columns=list(lead_names))
    return pd.DataFrame({f"ECG{index}": lead for index, lead in enumerate(leads, 1)})


def _apply_or_skip(
    options: DataConfig, transform: Callable[..., Record], *arguments: Any
) -> Record | str:
    """Return the result of `transform`, or the error message if the record is skipped."""
    try:
        return transform(*arguments)
    except InputError as error:
        if not options.skip_bad_files:
            raise
        return str(error)


def _prepare_records(
    options: DataConfig, scratch: str, check: Callable[[Record], None], records: list[Record]
) -> list[tuple[str, Record | str]]:
    def prepare_record(record: Record) -> Record:
        record = record.prepare(
            options, str(ResolvedPath.from_location(scratch) / f"ecg-{uuid.uuid4().hex}")
        )
        record.check_rate()
        check(record)
        return record

    return [(record.title, _apply_or_skip(options, prepare_record, record)) for record in records]
