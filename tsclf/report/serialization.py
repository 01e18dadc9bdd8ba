"""Strict JSON, and CSV that is safe to open in a spreadsheet."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tsclf.core.files import Location, open_atomic

_FORMULA_PATTERN = r"^([\s\pZ]*[=+\-@]|[\t\r])"
_NUMBER_PATTERN = r"^[+-]?\d+(\.\d+)?$"


def to_json_types(value: Any) -> Any:
    """Convert `value` recursively. NaN becomes None, and a frame becomes a dict of columns."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping | pd.DataFrame):
        return {str(key): to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_types(item) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "if" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.number | np.bool_ | pd.Series):
        return to_json_types(value.tolist())
    return None if pd.isna(value) else str(value)


def format_json(value: Any, indent: str = "") -> str:
    """Serialize with one line per key, and each list on a single line."""
    if not (isinstance(value, dict) and value):
        return json.dumps(value, allow_nan=False)
    inner = f"{indent}  "
    lines = [f"{inner}{json.dumps(key)}: {format_json(item, inner)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def write_csv(path: Location, frame: pd.DataFrame) -> None:
    """Write `frame`, with an apostrophe before any text that a spreadsheet would evaluate."""
    columns = [
        pa.array(column) if pd.api.types.is_numeric_dtype(column) else _escape_csv_formulas(column)
        for _, column in frame.items()
    ]
    names = _escape_csv_formulas(frame.columns.to_series()).to_pylist()
    with open_atomic(path) as file:
        pyarrow.csv.write_csv(pa.table(columns, names=names), file)


def _escape_csv_formulas(cells: pd.Series) -> pa.Array:
    texts = pa.array(cells.astype("string"), pa.string())
    is_formula = pc.match_substring_regex(texts, _FORMULA_PATTERN)
    is_number = pc.match_substring_regex(texts, _NUMBER_PATTERN)
    escaped = pc.binary_join_element_wise("'", texts, "")
    return pc.if_else(pc.and_not(is_formula, is_number), escaped, texts)
