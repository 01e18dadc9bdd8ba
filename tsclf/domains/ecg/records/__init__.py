"""One recording in any form: a WFDB record, a table of samples, or an array."""

from typing import Any

from tsclf.core.config.data import DataConfig
from tsclf.domains.ecg.leads import LeadSelector
from tsclf.domains.ecg.records.base import Record
from tsclf.domains.ecg.records.table_record import TableRecord
from tsclf.domains.ecg.records.wfdb_record import WfdbRecord
from tsclf.io.formats import File

__all__ = ["Record", "WfdbRecord", "open_record"]


def open_record(origin: Any, name: str, options: DataConfig, lead_selector: LeadSelector) -> Record:
    if isinstance(origin, File) and origin.suffix == ".hea":
        return WfdbRecord.open(origin, name, options, lead_selector)
    return TableRecord.open(origin, name, options, lead_selector)
