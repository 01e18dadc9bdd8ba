"""Vega-Lite charts, defined once for pages, notebooks and image files."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import vl_convert

from tsclf.core.errors import InputError
from tsclf.core.files import Location, ResolvedPath, open_output
from tsclf.report.serialization import to_json_types

Spec = dict[str, Any]

BLUE, ORANGE, GREEN, RED = "#2563a8", "#d9822b", "#2f9e77", "#c0392b"
GREY, INK = "#8a94a3", "#1d2733"
"""page.css selects the text and grid colors by these values, and overrides them in dark mode."""
_BIN_COUNT = 40
_RELATIVE_TOLERANCE = 1e-9
"""Values whose relative difference is smaller than this share one bin."""
_LABEL_STYLE = {"labelFontSize": 12, "labelColor": "#556070", "titleFontSize": 12}
_TITLE_STYLE = {"titleColor": "#556070", "titleFontWeight": "normal"}
THEME: Spec = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "line": {"strokeWidth": 2, "strokeJoin": "round"},
    "axis": _LABEL_STYLE | _TITLE_STYLE | {"domain": False, "ticks": False, "gridColor": "#e9ecf0"}
    | {"labelPadding": 6, "titlePadding": 8},
    "axisQuantitative": {"tickCount": 5},
    "legend": _LABEL_STYLE | _TITLE_STYLE | {"orient": "top", "title": None, "offset": 8},
    "header": _LABEL_STYLE | {"labelLimit": 260},
    "range": {"category": [BLUE, ORANGE, GREEN, "#8561c5", RED, "#3aa6c9", "#8c6d4f", GREY]},
}  # fmt: skip
NAME_AXIS: Spec = {"labelExpr": "truncate(datum.label, 28, 'center')", "labelLimit": 220}
"""Truncates long labels in the middle, because they often differ only at the end."""


@dataclass(frozen=True, eq=False, repr=False)
class Figure:
    """A Vega-Lite `spec` without data or width, and the `data` that it draws.

    User text may appear only in the values of `data`, because Vega parses field names and
    expressions. The page has a drop-down list for the column `by`, and one subplot per value of
    `facet_column`. A saved image has a subplot for each combination. A cell may hold an array,
    which the spec flattens.
    """

    name: str
    title: str
    data: pd.DataFrame
    spec: Spec
    caption: str = ""
    selector_column: str | None = None
    wide: bool = False
    facet_column: str | None = None

    def __repr__(self) -> str:
        return f"Figure({self.title!r})"

    def frame(self) -> pd.DataFrame:
        """Return the plotted data, with one row per point."""
        first_row = self.data.head(1)
        arrays = [name for name in first_row if first_row[name].map(np.ndim).any()]
        return self.data.explode(arrays, True).infer_objects() if arrays else self.data.copy()

    def save(self, path: Location) -> None:
        """Write a PNG or SVG image, depending on the suffix of `path`."""
        suffix = PurePath(ResolvedPath.from_location(path).name).suffix.lower()
        if suffix == ".png":
            image = vl_convert.vegalite_to_png(self._build_standalone_spec(), scale=2)
        elif suffix == ".svg":
            image = self._repr_svg_().encode()
        else:
            raise InputError(f"path must end in .png or .svg; got {str(path)!r}.")
        with open_output(path, "figure") as file:
            file.write(image)

    def build_image_spec(self, faceted: bool) -> Spec:
        """Return the spec without data. If `faceted`, the column `facet` selects the subplot."""
        chart = {**self.spec, "width": 260 if self.facet_column else 900 if self.wide else 460}
        if faceted:
            params = chart.pop("params", [])
            chart = {
                "facet": {"field": "facet", "title": None, "sort": None},
                "columns": 1 if self.wide and not self.facet_column else 3,
                "resolve": {"scale": dict.fromkeys(("x", "y"), "independent")},
                "params": params,
                "spec": chart,
            }
        return chart | {"title": {"text": self.title}}

    def _repr_svg_(self) -> str:
        return vl_convert.vegalite_to_svg(self._build_standalone_spec())

    def _build_standalone_spec(self) -> Spec:
        rows = to_json_types(self.data.to_dict("records"))
        keys = [key for key in (self.selector_column, self.facet_column) if key]
        for row in rows:
            row["facet"] = ", ".join(str(row[key]).replace("\n", ": ") for key in keys)
        spec = self.build_image_spec(faceted=bool(keys))
        return spec | {"data": {"values": rows}, "config": THEME}


def encode_quantitative(field: str, title: str | None = None, **options: Any) -> Spec:
    """Encode a quantitative column."""
    return {"field": field, "type": "quantitative", "title": title, **options}


def encode_fraction(field: str, title: str | None = None) -> Spec:
    """Encode a column on an axis from 0 to 100%."""
    return encode_quantitative(field, title, scale={"domain": [0, 1]}, axis={"format": ".0%"})


def encode_nominal(field: str, title: str | None = None, **options: Any) -> Spec:
    """Encode a nominal column, in row order."""
    return {"field": field, "type": "nominal", "title": title, "sort": None, **options}


def build_matrix_spec(names: Collection[str], x: str, y: str, cell_width: int) -> Spec:
    """Return the size and axes of a square matrix of `names`. `cell_width` is in pixels."""
    label_length = min(max(map(len, names)), 28)
    axis = NAME_AXIS | {"grid": True, "tickBand": "extent"}
    rotation = {"labelAngle": 0 if 7 * label_length < cell_width else -45}
    return {
        "height": len(names) * min(cell_width, 22)
        if cell_width < 40
        else max(240, 36 * len(names)),
        "usermeta": {"minWidth": len(names) * min(cell_width, 44) + 7 * label_length + 40},
        "encoding": {
            "x": encode_nominal(x, axis=axis | rotation),
            "y": encode_nominal(y, axis=axis),
        },
    }


def build_layer(mark: str | Spec, predicate: str | None = None, /, **encoding: Any) -> Spec:
    """Build a layer that draws `mark` for the rows that satisfy the expression `predicate`."""
    spec: Spec = {"mark": mark, "encoding": encoding}
    return spec | {"transform": [{"filter": predicate}]} if predicate else spec


def plot_histogram(name: str, title: str, values: np.ndarray, axis_title: str) -> Figure:
    """Count the series by value. Integer `values` get an integer bin width."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    tolerance = _RELATIVE_TOLERANCE * abs(high)
    if not (finite % 1).any():
        width = np.ceil(max(high - low + 1, tolerance) / _BIN_COUNT)
        edges = low + width * np.arange((high - low) // width + 2)
    else:
        edges = np.linspace(low, high if high - low > tolerance else low + abs(low), _BIN_COUNT + 1)
    frame = pd.DataFrame(
        {"from": edges[:-1], "below": edges[1:], "series": np.histogram(finite, edges)[0]}
    )
    spec = build_layer(
        {"type": "bar", "tooltip": True},
        x=encode_quantitative("from", axis_title, bin="binned"),
        x2={"field": "below"},
        y=encode_quantitative("series", "Series", axis={"tickMinStep": 1}),
    )
    return Figure(name, title, frame, spec | {"height": 220})
