"""Conventional column names, and matching names regardless of case, spaces and punctuation."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from tsclf.core.errors import InputError, format_option, format_values

_SECONDS_PER_SUFFIX = {
    "s|secs?|seconds?": 1.0,
    "ms|msec|millis|milliseconds?": 1e-3,
    "us|\u03bcs|micros|microseconds?": 1e-6,
    "ns|nanos|nanoseconds?": 1e-9,
    "min|minutes?": 60.0,
    "h|hours?": 3600.0,
    "days?": 86_400.0,
}
_UNIT = "|".join(_SECONDS_PER_SUFFIX)
_TIME_SUFFIX = f"(time|timestamp|date|datetime|sample|row|index|idx)?({_UNIT}|utc|local)?"

# Each pattern applies to a normalized name. Where a role has two, the first is preferred.
_PERSON = "(patient|subj|subject|participant|person|user|volunteer)(id|no|nr|num|number|code)?"
ID = (
    "id|(unique|series|timeseries|ts|signal|instance|case|sequence|seq|sample|beat)id|series",
    f"{_PERSON}|record|recording|instance|trial|file|filename|name|uid|uuid",
)
TIME = (
    f"(time|timestamp|datetime|elapsed|elapsedtime|unixtime)({_UNIT}|utc|local)?",
    "ts?|ds|date|(time)?step|time(index|idx|point)|tick|frame|sample(index|number)|seconds|ms|sort",
)
CALENDAR = "year|quarter|month|week|weekofyear|weekday|day|dayof(week|month|year)|hour|minute"
CLOCK = (".*(time|epoch|clock|millis).*", CALENDAR)
LABEL = ("label|class|classlabel|classval", "target|labels|y")
EVENT = "trialtype|(sleep)?stage|activity|annotation|event(type)?"
GROUP = ("group(id)?", _PERSON)
KIND = ("kind|channel|variable", "sensor|lead|axis|dimension|dim|metric|signal")
START = f"(t|time)?(start|begin|from|onset){_TIME_SUFFIX}|first(sample|row)"
END = f"(t|time)?(end|stop|to|until|offset){_TIME_SUFFIX}|last(sample|row)"
DURATION = f"(duration|dur|length)({_UNIT}|samples|rows)?"
EPOCH_NUMBER = "(epoch|window|segment|frame|sample|page)(no|number|index)?"
SAVED_INDEX = r"unnamed0|indexlevel\d|level0|index|idx|row(id|num|number)?|nulldaskindex"
UNNAMED_CHANNEL = r"value|channel\d+"

_ID_SUFFIX = re.compile(r"[ _.-](id|Id|ID)$|[a-z](Id|ID)$")


def normalize_name(name: str) -> str:
    """Normalize a name to lower-case letters and digits."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def match_column_names(columns: Iterable[str], *patterns: str) -> list[str]:
    """Return the columns whose normalized names match, in the order of the patterns."""
    names = {column: normalize_name(column) for column in columns}
    matches = (c for p in patterns for c, name in names.items() if re.fullmatch(p, name))
    return list(dict.fromkeys(matches))


def find_id_columns(columns: Collection[str]) -> list[str]:
    suffixed = [column for column in columns if _ID_SUFFIX.search(column)]
    return list(dict.fromkeys(match_column_names(columns, *ID) + suffixed))


def find_column(name: str, columns: Collection[str]) -> str | None:
    if name in columns:
        return name
    normalized = normalize_name(name)
    return next((column for column in columns if normalize_name(column) == normalized), None)


def expand_wildcards(patterns: Iterable[str], names: Collection[str]) -> list[str]:
    """Replace each wildcard pattern by the names that it matches."""
    matches = (
        [name for name in names if pattern not in names and fnmatchcase(name, pattern)] or [pattern]
        for pattern in patterns
    )
    return list(dict.fromkeys(name for group in matches for name in group))


def parse_unit_suffix(name: str) -> float | None:
    """Return the seconds in the unit that a name such as `time_ms` or `Elapsed (s)` ends in."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    suffix = normalize_name(words[-1]) if words else ""
    return next((s for unit, s in _SECONDS_PER_SUFFIX.items() if re.fullmatch(unit, suffix)), None)


def match_channels(
    expected: Sequence[str], present: Sequence[str], owner: str, by_position: bool = False
) -> dict[str, str]:
    """Map each expected channel to its name in the data.

    Position counts only with `by_position`, or if one side has no names.
    """
    matches = {name: match for name in expected if (match := find_column(name, present))}
    if len(matches) == len(expected):
        return matches
    is_unnamed = any(
        match_column_names(side, UNNAMED_CHANNEL) == list(side) for side in (expected, present)
    )
    if len(expected) == len(present) and (by_position or (is_unnamed and not matches)):
        unmatched = (name for name in present if name not in matches.values())
        return {name: matches.get(name) or next(unmatched) for name in expected}
    missing = format_values(name for name in expected if name not in matches)
    raise InputError(
        f"{owner} lacks the channel {missing}. It has {format_values(present) or 'none'}. Add the "
        f"channel, or name the columns that replace the model's with {format_option('channels')}."
    )
