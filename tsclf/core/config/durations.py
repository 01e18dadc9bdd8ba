"""Parsing durations such as 2.56s, 500ms or 10min."""

import re
from datetime import timedelta

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600}
_SECONDS |= {"d": 86_400, "w": 604_800}


def parse_duration_seconds(duration: str | timedelta) -> float:
    """Return the seconds. Raise ValueError unless it is a positive number with a unit."""
    if isinstance(duration, timedelta):
        duration = f"{duration.total_seconds():f}s"
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*", duration.lower())
    if not match or match[2] not in _SECONDS or not float(match[1]):
        raise ValueError(f"write a duration such as 2.5s, with one of {', '.join(_SECONDS)}")
    return float(match[1]) * _SECONDS[match[2]]
