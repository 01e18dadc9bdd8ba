"""Excerpts of a record, which the report plots around a misclassified series."""

from collections.abc import Sequence
from dataclasses import replace

from tsclf.domains.ecg.calibration import STANDARD_LEADS, convert_to_millivolts, derive_limb_leads
from tsclf.domains.ecg.records import Record
from tsclf.domains.ecg.rolling import compute_row_medians
from tsclf.report.assessment import LeadPanel, Strip

_ROW_MILLIVOLTS = 2.5


def find_sample_range(record: Record, center_time: float, seconds: float) -> tuple[int, int]:
    """Return the sample range of `seconds` around `center_time`, shifted into the record."""
    length = round(seconds * record.rate)
    start = max(0, min(round(center_time * record.rate) - length // 2, record.length - length))
    return start, min(start + length, record.length)


def build_strip(
    record: Record,
    center_time: float,
    seconds: float,
    marks: Sequence[tuple[float, str]],
    focus: tuple[float, float] | None = None,
) -> Strip | None:
    """Return `seconds` of the unfiltered first lead around `center_time`."""
    start, stop = find_sample_range(record, center_time, seconds)
    if stop <= start:
        return None
    first, last = start / record.rate, stop / record.rate
    visible_marks = [(round(time, 3), text) for time, text in marks if first <= time < last]
    samples = record.read(start, stop)[0]
    return Strip(
        samples, record.rate, first, record.leads[0], record.units[0], visible_marks, focus
    )


def add_lead_panels(strip: Strip, record: Record) -> Strip:
    """Add the standard leads of `record`, with twelve in the clinical layout.

    That has 4 consecutive columns of 3 leads, above lead II at full length.
    """
    start, length = round(strip.start * record.rate), len(strip.samples)
    samples = record.read(start, start + length)
    leads = derive_limb_leads(convert_to_millivolts(samples, record.leads, record.units))
    rows: list[Sequence[str]] = [[lead] for lead in leads]
    if len(leads) == len(STANDARD_LEADS):
        rows = [*(STANDARD_LEADS[row::3] for row in range(3)), ["II"]]
    panels = []
    for row, row_leads in enumerate(rows):
        for column, lead in enumerate(row_leads):
            first, last = (length * index // len(row_leads) for index in (column, column + 1))
            excerpt = leads[lead][first:last]
            centered = excerpt - compute_row_medians(excerpt[None]) if len(excerpt) else excerpt
            time = strip.start + first / record.rate
            panels.append(LeadPanel(lead, centered, time, -_ROW_MILLIVOLTS * row))
    return replace(strip, panels=panels)
