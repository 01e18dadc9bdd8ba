"""The leads that a rhythm model takes, and the checks that each record has them."""

import logging
from collections.abc import Collection, Sequence

import numpy as np

from tsclf.core.errors import InputError, format_option, format_values, warn
from tsclf.domains.ecg.calibration import (
    find_standard_leads,
    get_unit_factors,
    is_calibrated,
    list_derivable_leads,
    select_independent_leads,
)
from tsclf.domains.ecg.records import Record

log = logging.getLogger(__name__)


def find_calibrated_leads(records: Collection[Record]) -> list[str]:
    """Return the standard leads common to all records, or none unless all are calibrated."""
    forms = {(record.leads, record.units): record for record in records}
    lead_sets = [{*find_standard_leads(lead_names)} for lead_names, _ in forms]
    leads = select_independent_leads(set.intersection(*lead_sets))
    others = [record for form, record in forms.items() if not is_calibrated(*form)]
    if len(others) == len(forms):
        return []
    if others or len(leads) < len(select_independent_leads(set.union(*lead_sets))):
        record = min(others or forms.values(), key=lambda record: len(record.leads))
        warn(
            f"{record.title} has only the leads {format_values(record.leads, 12)}, so the "
            "model cannot use all calibrated leads of the other records. Omit such records, "
            f"or name the leads with {format_option('lead')}."
        )
    return [] if others or len(leads) < 2 else leads


def find_common_leads(records: Collection[Record]) -> list[str]:
    """Return the leads common to all records, or else up to 2 leads of the first record."""
    lead_sets = [record.leads for record in records]
    shared = [lead for lead in lead_sets[0] if all(lead in leads for leads in lead_sets)]
    return shared or list(lead_sets[0][: min(2, *map(len, lead_sets))])


def log_calibration(records: Collection[Record], leads: Sequence[str]) -> None:
    log.info("The leads %s keep their amplitude and sign", format_values(leads, 12))
    forms = {(record.leads, record.units): record for record in records}
    if titles := [r.title for form, r in forms.items() if np.isnan(get_unit_factors(*form)).any()]:
        warn(
            f"Records such as {titles[0]} state no unit of voltage, so their amplitude decides "
            "between V, mV and uV. Convert any other unit, and name it as in 'V1 (mV)'."
        )


def validate_standard_leads(record: Record, leads: Sequence[str]) -> Record:
    available = list_derivable_leads(find_standard_leads(record.leads))
    if missing := [lead for lead in leads if lead not in available]:
        raise InputError(
            f"{record.title} lacks the lead {format_values(missing, 12)}. It has "
            f"{format_values(record.leads, 12)}, and the model matches its leads by name. Rename "
            f"the leads, or train a model on fewer with {format_option('lead')}."
        )
    return record


def validate_lead_count(record: Record, leads: Sequence[str]) -> Record:
    if len(record.leads) < len(leads):
        raise InputError(
            f"{record.title} has the lead {format_values(record.leads)}, and the model needs "
            f"{format_values(leads, 12)}. Give those, or train a model on fewer with "
            f"{format_option('lead')}."
        )
    return record
