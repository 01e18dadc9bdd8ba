"""Lead selection. Leads are selected by name, because their order varies between records."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tsclf.core.errors import InputError, format_option, format_suggestion, format_values
from tsclf.domains.ecg.calibration import find_standard_leads, is_calibrated, parse_lead_name
from tsclf.io import names

_PREFERRED_LEADS = ("mlii", "ii", "v1")
_LEAD_NAME = r"(ml|lead)?(i{1,3}|av[rlf]|v\d?)|(mcl|cm|cc|cs|d)\d|e[ck]g.*"


def is_lead(name: str) -> bool:
    return re.fullmatch(_LEAD_NAME, _strip_prefix(name)) is not None


def _strip_prefix(name: str) -> str:
    """Return `ii` for "ECG Lead II", and `ecg` for "Chest ECG"."""
    from_ecg = re.sub(r"^.*(?=e[ck]g)", "", names.normalize_name(name))
    return re.sub(r"^(e[ck]g)?(lead)?(?=(ii|v1)$)", "", from_ecg)


@dataclass(frozen=True)
class LeadSelector:
    requested: Sequence[str] = ()
    """The leads in the `lead` option, which every record must have."""
    trained: Sequence[str] = ()
    """The leads that the model was trained on. Other leads replace those that a record lacks."""
    max_count: int = 2
    """The number of leads to read if none are named."""
    strips_prefixes: bool = True
    """Whether "ECG II" matches lead II. False for beat models with feature version 1."""
    prefers_standard_leads: bool = False
    """Whether to read all standard leads of a calibrated record, and no others."""

    def select_indices(
        self, available: Sequence[str], units: Sequence[str], file_name: str
    ) -> tuple[int, ...]:
        """Return the indices of the selected leads in `available`."""
        if self.requested:
            return _find_indices(self.requested, available, file_name)
        if self.prefers_standard_leads and is_calibrated(available, units):
            indices = find_standard_leads(available)
            return tuple(indices[lead] for lead in sorted(indices, key=lambda n: n != "II"))
        if self.trained and all(names.find_column(lead, available) for lead in self.trained):
            return _find_indices(self.trained, available, file_name)
        normalized = list(
            map(_strip_prefix if self.strips_prefixes else names.normalize_name, available)
        )
        leads = [normalized.index(name) for name in _PREFERRED_LEADS if name in normalized]
        leads += [index for index, name in enumerate(normalized) if re.fullmatch(_LEAD_NAME, name)]
        leads = leads or [index for index, unit in enumerate(units) if unit == "mV"]
        if not leads and len(available) > 1:
            raise InputError(
                f"No signal of {file_name} is named like an ECG lead. Name one or more of "
                f"{format_values(available)} with {format_option('lead')}, or give "
                f"{format_option('layout', 'long')} if it is not an ECG."
            )
        return tuple(dict.fromkeys(leads or [0]))[: len(self.trained) or self.max_count]


def _find_indices(
    leads: Sequence[str], available: Sequence[str], file_name: str
) -> tuple[int, ...]:
    standard_names = {lead: available[i] for lead, i in find_standard_leads(available).items()}
    matches = {
        lead: names.find_column(lead, available) or standard_names.get(parse_lead_name(lead)[0])
        for lead in leads
    }
    for lead, name in matches.items():
        if name is None:
            raise InputError(
                f"{file_name} has no lead {lead!r}. {format_suggestion(lead, available)}"
            )
    return tuple(dict.fromkeys(available.index(str(name)) for name in matches.values()))
