"""The standard leads in millivolts, for models that use amplitude and sign."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import numpy as np

from tsclf.core.signals import Floats
from tsclf.io import names

STANDARD_LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
LIMB_COEFFICIENTS = {
    "III": (-1, 1),
    "aVR": (-0.5, -0.5),
    "aVL": (1, -0.5),
    "aVF": (-0.5, 1),
}
"""The limb leads that are linear combinations of I and II."""

_LEAD_BY_KEY = {lead.casefold(): lead for lead in STANDARD_LEADS}
_MILLIVOLTS_PER_UNIT = {"v": 1e3, "mv": 1.0, "uv": 1e-3, "\u03bcv": 1e-3, "nv": 1e-6}
_LEAD_PATTERN = re.compile(rf"(?:.*e[ck]g)?(?:lead)?({'|'.join(_LEAD_BY_KEY)})([mun\u03bc]?v)?")
_MIN_LEADS, _MIN_LEADS_WITHOUT_UNIT = 2, 8
_TYPICAL_MILLIVOLTS = 1.0


@lru_cache(maxsize=1024)
def parse_lead_name(name: str) -> tuple[str, str]:
    """Return the standard lead and unit in a name such as `ECG AVR` or `V1 (uV)`, or ""."""
    is_numeral = name.casefold().endswith("iv")  # "IV" is not lead I in volts
    match = None if is_numeral else _LEAD_PATTERN.fullmatch(names.normalize_name(name))
    return (_LEAD_BY_KEY[match[1]], match[2] or "") if match else ("", "")


def find_standard_leads(lead_names: Sequence[str]) -> dict[str, int]:
    """Map each standard lead to its first index in `lead_names`."""
    leads = [parse_lead_name(name)[0] for name in lead_names]
    return {lead: leads.index(lead) for lead in STANDARD_LEADS if lead in leads}


def select_independent_leads(leads: Collection[str]) -> list[str]:
    """Return `leads` without those that follow from I and II. The best for rhythm come first."""
    derived = LIMB_COEFFICIENTS if "I" in leads and "II" in leads else ()
    ordered = dict.fromkeys(("II", "V1", *STANDARD_LEADS))
    return [lead for lead in ordered if lead in leads and lead not in derived]


def list_derivable_leads(leads: Collection[str]) -> list[str]:
    return list(derive_limb_leads(dict.fromkeys(leads, np.zeros(0))))


def derive_limb_leads(leads: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return `leads` and those that follow from I and II, in the standard order."""
    if "I" in leads and "II" in leads:
        derived = {n: a * leads["I"] + b * leads["II"] for n, (a, b) in LIMB_COEFFICIENTS.items()}
        leads = derived | dict(leads)
    return {lead: leads[lead] for lead in STANDARD_LEADS if lead in leads}


def get_unit_factors(lead_names: Sequence[str], units: Sequence[str]) -> Floats:
    """Return the millivolts per unit of each lead, or NaN if it states no unit of voltage."""
    keys = (
        names.normalize_name(unit) or parse_lead_name(name)[1]
        for name, unit in zip(lead_names, units or [""] * len(lead_names), strict=True)
    )
    return np.array([_MILLIVOLTS_PER_UNIT.get(key, np.nan) for key in keys])


def is_calibrated(lead_names: Sequence[str], units: Sequence[str]) -> bool:
    """Whether these are standard leads with a unit, or so many that they are a clinical ECG."""
    indices = list(find_standard_leads(lead_names).values())
    has_units = not np.isnan(get_unit_factors(lead_names, units)[indices]).any()
    return len(indices) >= (_MIN_LEADS if has_units else _MIN_LEADS_WITHOUT_UNIT)


def estimate_unit_factor(samples: Floats) -> float:
    """Return the power of 1,000 that gives the largest lead a plausible amplitude in millivolts."""
    finite_leads = (lead[np.isfinite(lead)] for lead in samples)
    ranges = [np.ptp(np.quantile(lead, [0.01, 0.99])) for lead in finite_leads if len(lead)]
    amplitude = max(ranges, default=0) or _TYPICAL_MILLIVOLTS
    return 1000.0 ** round(math.log(_TYPICAL_MILLIVOLTS / amplitude, 1000))


def convert_to_millivolts(
    samples: Floats, lead_names: Sequence[str], units: Sequence[str]
) -> dict[str, Floats]:
    """Return the standard leads among the rows of `samples`."""
    indices = find_standard_leads(lead_names)
    samples = samples[list(indices.values())]
    factors = get_unit_factors(lead_names, units)[list(indices.values())]
    if (is_unknown := np.isnan(factors)).any():
        factors[is_unknown] = estimate_unit_factor(samples[is_unknown])
    return dict(zip(indices, samples * factors[:, None], strict=True))
