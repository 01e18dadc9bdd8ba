"""An ECG in a table with a column for each lead: a text file, an EDF file or a frame."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.files import ResolvedPath, open_atomic
from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg.calibration import is_calibrated
from tsclf.domains.ecg.leads import LeadSelector
from tsclf.domains.ecg.records.base import Record
from tsclf.domains.ecg.records.time_column import TimeColumn, is_non_decreasing
from tsclf.io import names
from tsclf.io.formats import InputTable, compute_stamp, open_table
from tsclf.io.formats.cells import classify_column
from tsclf.io.formats.skipping import SkipCounts, convert_rows
from tsclf.io.infer.fields import Field
from tsclf.io.source import PART_SAMPLES

_RATE_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class TableRecord(Record):
    """Text has no random access, so `prepare` copies the samples to the file `cache_path`."""

    time_column: TimeColumn | None
    cache_path: str = ""
    runs: Indices | None = None
    """For each run of rows without an outage: its first row, first sample and length."""

    @classmethod
    def open(cls, origin: Any, name: str, options: DataConfig, lead_selector: LeadSelector) -> Self:
        table = _open_record_table(origin, options)
        if table.channels:  # such a format has a rate for each signal
            signal_units = [table.units.get(signal, "") for signal in table.channels]
            selected = [
                table.channels[index]
                for index in lead_selector.select_indices(table.channels, signal_units, table.name)
            ]
            options = options.model_copy(update={"channels": tuple(selected)})
            table = _open_record_table(origin, options)
            if "kind" in table.head and "kind" not in selected:
                raise InputError(
                    f"The leads {format_values(selected)} of {table.name} differ in rate. Name "
                    "leads of "
                    f"one rate with {format_option('lead')}."
                )
            lead_selector = LeadSelector(selected)
        if options.rate and table.rate and not np.isclose(options.rate, table.rate):
            raise InputError(
                f"{table.name} states its rate, {table.rate:g} Hz. Omit {format_option('rate')}."
            )
        time_column = TimeColumn.find(table, options)
        rate = table.rate or options.rate or (time_column and time_column.rate)
        if not rate:
            raise InputError(
                f"{table.name} has no column of times, and does not state its sampling rate. Give "
                f"it in Hz, as in {format_option('rate', 250)}, or name the "
                ".hea file of a WFDB record."
            )
        columns = list(table.head)
        if len(columns) == 1:
            lead_selector = LeadSelector()
        elif not lead_selector.requested:
            keys = names.match_column_names(columns, names.SAVED_INDEX, *names.TIME)
            cells = {name: head for name, head in table.head.items() if name not in keys}
            numeric = [name for name, head in cells.items() if classify_column(head) == "number"]
            # A standard lead that is flat is non-decreasing too.
            keeps_all = lead_selector.prefers_standard_leads and is_calibrated(numeric, ())
            signals = [name for name in numeric if keeps_all or not is_non_decreasing(cells[name])]
            columns = signals or columns
        leads = tuple(
            columns[index] for index in lead_selector.select_indices(columns, (), table.name)
        )
        units = tuple(table.units.get(lead, "") for lead in leads)
        return cls(origin, name, table.name, rate, 0, leads, units, time_column)

    def compute_fingerprint(self) -> str:
        return str([self.name, self.leads, compute_stamp(self.origin)])

    def prepare(self, options: DataConfig, scratch_path: str) -> Self:
        # An EDF file is read at the rate of the signals that are requested.
        table = _open_record_table(self.origin, options.model_copy(update={"channels": self.leads}))
        types = dict.fromkeys(self.leads, pa.float64())
        types |= {self.time_column.name: pa.string()} if self.time_column else {}

        def convert_cells(cells: pa.Table) -> pa.Table:
            columns = [
                Field((lead,), "number").convert(cells, table.decimal) for lead in self.leads
            ]
            columns += [self.time_column.convert_to_seconds(cells)] if self.time_column else []
            return pa.table(columns, [str(index) for index in range(len(columns))])

        row_count, times, skip_counts = 0, [], SkipCounts()
        with open_atomic(scratch_path) as stream:
            for chunk in table.chunks(PART_SAMPLES):
                cells = chunk.fetch(types, False)
                rows = convert_rows(cells, convert_cells, chunk.locate_row, options.skip_bad_rows)
                skip_counts += replace(SkipCounts.from_table(rows), non_data_lines=0)
                columns = [column.to_numpy() for column in rows.columns]
                times += columns[len(self.leads) :]
                block = np.column_stack(columns[: len(self.leads)])
                block[np.isin(block, options.numeric_sentinels)] = np.nan
                stream.write(block.tobytes())
                row_count += len(block)
        rate, runs = table.rate or self.rate, np.array([[0, 0, row_count]])
        if self.time_column:
            measured_rate, runs = self.time_column.split_runs(
                np.concatenate(times), options.outage, self.title
            )
            if options.rate and abs(measured_rate / options.rate - 1) > _RATE_TOLERANCE:
                raise InputError(
                    f"The column {self.time_column.name!r} of {self.title} gives a rate of "
                    f"{measured_rate:.4g} Hz. Omit {format_option('rate')}, or give "
                    f"{format_option('time', 'none')} if the column is wrong."
                )
            rate = options.rate or measured_rate
        return replace(
            self,
            rate=rate,
            length=int(runs[-1, 1:].sum()),
            cache_path=scratch_path,
            runs=runs,
            skip_counts=skip_counts,
        )

    def read(self, start: int, stop: int) -> Floats:
        assert self.runs is not None
        samples = np.full((stop - start, len(self.leads)), np.nan)
        _, firsts, lengths = self.runs.T
        with ResolvedPath.from_location(self.cache_path).open() as stream:
            for row, first, length in self.runs[(firsts < stop) & (firsts + lengths > start)]:
                low, high = max(start, first), min(stop, first + length)
                target = samples[low - start : high - start]
                stream.seek(int(row + low - first) * samples.strides[0])
                target[:] = np.frombuffer(stream.read(target.nbytes)).reshape(target.shape)
        return np.ascontiguousarray(samples.T)


def _open_record_table(origin: Any, options: DataConfig) -> InputTable:
    table = open_table(origin, options)
    assert table is not None  # only a frame's partition can be absent
    return table
