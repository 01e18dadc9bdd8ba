"""Ids, labels and groups: kept as text, and converted to numbers only after all are seen."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option
from tsclf.core.label_sets import split_label_set
from tsclf.io.formats.cells import (
    MISSING,
    CellError,
    cast_or_none,
    combine_chunks,
    is_text,
    parse_number,
    trim_text,
)
from tsclf.io.grouping import encode_by_first_appearance

KEYS = ("id", "label", "group")
DROPPED_LABEL = ""
"""Replaces a label that `label_map` drops. An empty cell is null instead."""

_MAX_CLASSES = 1000
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"


def encode_verbatim(column: pa.Array, missing: tuple[str, ...] = ("",)) -> pa.Array:
    """Dictionary-encode timestamps as they are, and other values as text."""
    if pa.types.is_nested(column.type):
        raise CellError(0, "it holds lists, where one value is needed. Name another column")
    encoded = column.dictionary_encode()
    values = encoded.dictionary
    if pa.types.is_timestamp(values.type):
        if (converted := cast_or_none(values, pa.timestamp("ns"))) is None:
            raise CellError(0, "dates must lie between 1678 and 2261. Give them as text")
    elif pa.types.is_integer(values.type) or _is_int64(values):
        converted = values.cast(pa.large_string())
    else:
        if not is_text(values):
            values = pa.array(map(_format_value, values.to_pylist()), pa.string(), size=len(values))
        return trim_text(values, missing).dictionary_encode().take(encoded.indices)
    return pa.DictionaryArray.from_arrays(encoded.indices.cast(pa.int32()), converted)


def _format_value(value: Any) -> str | None:
    if value is None or value != value:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def encode_categories(
    column: pa.Array, decimal: str | None = None, mapping: Mapping[str, str] = {}
) -> pa.Array:
    """Encode keys so that 2 equals 2.0 and Unicode forms are equal, and apply `mapping`."""
    encoded = encode_verbatim(column, ("", "nan", "NaN"))
    if not is_text(encoded.dictionary) or (_is_int64(encoded.dictionary) and not mapping):
        return encoded
    texts = strip_decimal_zeros(encoded.dictionary, decimal or ".").to_pylist()
    texts = [unicodedata.normalize("NFC", text) for text in texts]
    normal = pa.array([mapping.get(text, text) for text in texts], pa.large_string())
    return normal.dictionary_encode().take(encoded.indices)


def strip_decimal_zeros(text: pa.Array, decimal: str | None = None) -> pa.Array:
    """Write integers that were saved as floats, such as 2.0, as 2.

    Three zeros may be a thousands group, unless they follow the `decimal` mark.
    """
    zeros = "[.,](0{0,2}|0{4,})" + (f"|[{decimal}]000" if decimal else "")
    text = pc.replace_substring_regex(text, rf"^(0|-?[1-9]\d*)({zeros})$", r"\1")
    exponents = pc.match_substring_regex(text, r"^-?\d[.,]\d+[eE]\+0\d$").fill_null(False)
    cells = text.filter(exponents).to_pylist()  # as numpy.savetxt writes them
    short = [str(int(value)) if (value := parse_number(cell)) % 1 == 0 else cell for cell in cells]
    return pc.replace_with_mask(text, exponents, pa.array(short, text.type))


def _is_int64(text: pa.Array) -> bool:
    """Return whether every value round-trips through int64."""
    numbers = cast_or_none(text, pa.int64()) if is_text(text) else None
    return numbers is not None and numbers.cast(text.type).equals(text)


def unify_key_dictionaries(rows: pa.Table) -> pa.Table:
    """Use one dictionary for each key column, so that each value is processed once."""
    for index, field in enumerate(rows.schema):
        if field.name in KEYS:
            rows = rows.set_column(index, field, rows[index].combine_chunks())
    return rows


def encode_keys(column: pa.ChunkedArray) -> tuple[NDArray[Any], pa.Array]:
    """Return codes in order of first appearance, and the key for each. Nulls are not allowed."""
    encoded = combine_chunks(column).dictionary_encode()
    codes, count = encoded.indices.cast(pa.int32()).to_numpy(), len(encoded.dictionary)
    # Arrow usually numbers them in this order, which the first rows prove for interleaved keys.
    if np.array_equal(pd.unique(codes[: 20 * count]), np.arange(count)):
        return codes, encoded.dictionary
    codes, distinct = encode_by_first_appearance(codes)
    return codes, encoded.dictionary.take(distinct)


def hash_keys(keys: pa.Array) -> NDArray[np.uint64]:
    return pd.util.hash_array(keys.to_numpy(zero_copy_only=False), categorize=False)


def encode_recordings(rows: pa.Table) -> NDArray[np.int64]:
    """Return a code for each pair of id and kind."""
    codes = np.zeros(len(rows), np.int64)
    for name in ("id", "kind"):
        if name in rows.column_names:
            key_codes, distinct = encode_keys(rows[name])
            codes = codes * len(distinct) + key_codes
    return encode_by_first_appearance(codes)[0]


def _classify_spellings(values: pa.Array) -> set[str]:
    values = values.filter(pc.not_equal(values, DROPPED_LABEL)) if is_text(values) else values
    if not len(values):
        return set()
    if pa.types.is_integer(values.type) or _is_int64(values):
        return {"integer"}
    if not is_text(values):
        return {"text"}
    tests = {
        "integer": pc.match_substring_regex(values, _INTEGER),
        "float": pc.match_substring_regex(strip_decimal_zeros(values), _INTEGER),
        "number": pc.match_substring_regex(values, _NUMBER),
        "missing": pc.is_in(values, pa.array(MISSING, values.type)),
    }
    return set(np.select([np.asarray(test) for test in tests.values()], list(tests), "text"))


@dataclass(frozen=True)
class KeyStatistics:
    """Properties of the keys of all rows, on which every batch must agree."""

    spellings: frozenset[tuple[str, str]] = frozenset()
    """Pairs of a column and a type of spelling that occurs in it."""
    classes: frozenset[str] = frozenset()
    """The labels, if they are text."""

    @classmethod
    def from_table(cls, rows: pa.Table) -> Self:
        spellings, classes = set(), set()
        for name in {*KEYS} & {*rows.column_names}:
            if not pa.types.is_floating(rows[name].type):
                for chunk in rows[name].chunks:
                    values = getattr(chunk, "dictionary", None) or chunk.drop_null()
                    spellings |= {(name, spelling) for spelling in _classify_spellings(values)}
                    if name == "label" and (name, "text") in spellings and is_text(values):
                        classes |= {*values.unique()[:_MAX_CLASSES].to_pylist()}
        is_timed = "time" in rows.column_names and pa.types.is_floating(rows["time"].type)
        if is_timed and pc.any(pc.not_equal(rows["time"], pc.floor(rows["time"]))).as_py():
            spellings.add(("time", "number"))
        return cls(frozenset(spellings), frozenset(classes))

    def __or__(self, other: Self) -> Self:
        return type(self)(self.spellings | other.spellings, self.classes | other.classes)

    def to_label_sets(self, owner: str) -> Self:
        """Keep the labels as text, and take the members of each set as the classes."""
        classes = {label for text in self.classes for label in split_label_set(text)}
        for label in sorted(classes):
            if ", " in label and classes.issuperset(label.split(", ")):
                raise InputError(
                    f"{owner} has the label {label!r}, which is a list of other labels. Separate "
                    f"labels with ';', or rename it with {format_option('label_map')}."
                )
        return type(self)(self.spellings | {("label", "text")}, frozenset(classes))

    def validate_class_spellings(self, owner: str) -> None:
        """Short codes such as A and a may be two classes, but Walk and walk are a typo."""
        seen: dict[str, str] = {}
        for label in sorted(self.classes):
            word = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
            if len(word) > 2 and label not in MISSING and seen.setdefault(word, label) != label:
                raise InputError(
                    f"{owner} has the labels {seen[word]!r} and {label!r}. Spell them alike, "
                    f"merge them with {format_option('label_map')}, or make them distinct."
                )

    @property
    def has_integer_times(self) -> bool:
        return not self._get_spellings("time")

    def mask_missing_labels(self, labels: pa.ChunkedArray) -> pa.ChunkedArray:
        """Replace NA and None by null if the other labels are numbers."""
        spellings = self._get_spellings("label")
        if "missing" not in spellings or "text" in spellings or len(spellings) == 1:
            return labels
        text = labels.cast(pa.large_string())
        markers = pa.array({*MISSING} - {DROPPED_LABEL}, pa.large_string())
        return pc.if_else(pc.is_in(text, markers), None, text)

    def convert_keys(self, column: pa.ChunkedArray, name: str) -> NDArray[Any]:
        """Convert to integers if that is lossless for the entire input."""
        if pa.types.is_floating(column.type):
            return column.to_numpy()
        spellings = self._get_spellings(name)
        if name == "label" and len(spellings) > 1:
            spellings -= {"missing"}
        is_integer = spellings <= {"integer"} or spellings == {"float"}
        if not len(column):
            return np.empty(0, np.int64 if is_integer else object)
        is_single = len(column) == 1 == column.num_chunks and is_text(column)
        codes, keys = (slice(None), column.chunk(0)) if is_single else encode_keys(column)
        if is_integer:
            keys = (strip_decimal_zeros(keys) if "float" in spellings else keys).cast(pa.int64())
        return keys.to_numpy(zero_copy_only=False)[codes]

    def _get_spellings(self, name: str) -> set[str]:
        return {spelling for column, spelling in self.spellings if column == name}
