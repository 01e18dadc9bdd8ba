"""Formatting of values for pages and terminals."""

from typing import Any

import numpy as np
import pandas as pd

_HEADINGS = {
    "f1": "F1",
    "macro_f1": "Macro-F1",
    "micro_f1": "Micro-F1",
    "mcc": "MCC",
    "roc_auc": "ROC AUC",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
    "f_beta": "F-beta",
    "p_value": "p-value",
    "absolute_error_sum": "Absolute-error sum",
}


def format_heading(name: str) -> str:
    return _HEADINGS.get(name, name[:1].upper() + name[1:].replace("_", " "))


def format_value(value: Any, spec: str | None = None) -> str:
    """Format `value` by the format specification `spec`, or by its type if `spec` is None."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if spec is None:
        is_integer = isinstance(value, int | np.integer)
        spec = "," if is_integer else ",.4g" if isinstance(value, float | np.floating) else ""
    if spec.endswith("g") and 1e3 <= abs(value) < 1e9:
        spec = ",.0f"
    text = format(value, spec)
    if spec.endswith("%"):
        # Only exact values are displayed as 0% or 100%.
        resolution = 10.0 ** -(int(spec[-2]) + 2)
        if value < 1 and text == format(1, spec):
            return f">{1 - resolution:{spec}}"
        if value > 0 and text == format(0, spec):
            return f"<{resolution:{spec}}"
    return text


def format_percent(value: float) -> str:
    return format_value(value, ".1%")


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_interval(low: float | None, high: float | None, spec: str | None) -> str:
    """Return text such as 91.2-94.0%, or an empty string if a bound is undefined."""
    if pd.isna(low) or pd.isna(high):
        return ""
    start, end = format_value(low, spec).removesuffix("%"), format_value(high, spec)
    return f"{start} to {end}" if end.startswith(">") else f"{start}\N{EN DASH}{end}"
