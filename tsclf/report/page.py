"""The layout that the report and the profile share: one self-contained HTML file."""

import html
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from importlib.metadata import version
from typing import Any

import jinja2
import pandas as pd
import platformdirs
import vl_convert
from markupsafe import Markup, escape

from tsclf.core.files import write_text
from tsclf.report.blocks import Finding, Gallery, Section, SectionItem, Slider, Table, Tile
from tsclf.report.figure import THEME, Figure
from tsclf.report.serialization import to_json_types

_SCRIPTS = ("charts.js", "slider.js", "gallery.js", "page.js")


@dataclass(frozen=True, eq=False, repr=False)
class Page:
    """An overview of properties, tiles and findings, followed by sections.

    `html` is the complete page, and `summary()` is the overview as text.
    """

    title: str
    properties: dict[str, str]
    tiles: Sequence[Tile]
    findings: Sequence[Finding]
    no_findings_text: str
    notes: Sequence[str]
    sections: Sequence[Section]

    @cached_property
    def figures(self) -> dict[str, Figure]:
        galleries = (item for item in self._items if isinstance(item, Gallery))
        return self._charts | {f.name: f for gallery in galleries for f in gallery.figures}

    @cached_property
    def tables(self) -> dict[str, Table]:
        items = (item.table if isinstance(item, Gallery) else item for item in self._items)
        return {item.name: item for item in items if isinstance(item, Table)}

    @cached_property
    def html(self) -> str:
        charts = {
            name: {
                "spec": figure.spec,
                "imageSpec": figure.build_image_spec(faceted=bool(figure.facet_column)),
                "selectorColumn": figure.selector_column,
                "facetColumn": figure.facet_column,
                "source": self._find_source_name(figure.data),
            }
            for name, figure in self._charts.items()
        }
        gallery = next((item.content for item in self._items if isinstance(item, Gallery)), None)
        content = to_json_types({"theme": THEME, "charts": charts, "gallery": gallery})
        return _load_template().render(
            page=self,
            content=content | {"sources": self._sources},
            style=_read_asset("page.css"),
            script="\n".join(map(_read_asset, _SCRIPTS)),
            vega=_load_vega_bundle(),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the findings, the sections' metrics, and the data of the tables and figures."""
        content = {
            "findings": [finding._asdict() for finding in self.findings],
            "notes": self.notes,
            **{section.name: section.metrics for section in self.sections if section.metrics},
            "tables": {name: table.visible_frame for name, table in self.tables.items()},
        }
        return to_json_types(content) | {"figures": self._sources}

    def summary(self) -> str:
        """Return the overview as text for a terminal."""
        width = max((len(tile.title) for tile in self.tiles), default=0)
        lines = [f"{name}: {value}" for name, value in self.properties.items()] + [""]
        for title, value, notes in self.tiles:
            suffix = f"  ({'; '.join(notes)})" if notes else ""
            lines.append(f"  {title:<{width}}  {value:>7}{suffix}")
        lines += [line for section in self.sections for line in section.summary]
        messages = [f"! {finding.title}. {finding.text}" for finding in self.findings]
        messages += [f"- {note}" for note in self.notes]
        lines += ["", *messages] if messages else []
        # A label could contain a terminal escape sequence.
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        # The iframe isolates the page's styles and scripts from the notebook's.
        return (
            '<iframe title="tsclf" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:760px;border:0" srcdoc="{html.escape(self.html)}"></iframe>'
        )

    @property
    def _items(self) -> list[SectionItem]:
        return [item for section in self.sections for item in section.items]

    @cached_property
    def _charts(self) -> dict[str, Figure]:
        """The figures that the page embeds, which excludes those of the gallery."""
        groups = (item.figures if isinstance(item, Slider) else [item] for item in self._items)
        return {item.name: item for group in groups for item in group if isinstance(item, Figure)}

    @cached_property
    def _sources(self) -> dict[str, dict[str, list[Any]]]:
        """The columns of each distinct frame, under the name of the first figure that uses it."""
        names = dict.fromkeys(self._find_source_name(f.data) for f in self._charts.values())
        return {name: to_json_types(self._charts[name].data) for name in names}

    def _find_source_name(self, data: pd.DataFrame) -> str:
        return next(name for name, figure in self._charts.items() if figure.data is data)


def _read_asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


def _format_flags(text: str) -> Markup:
    """Wrap command-line flags in <code>, so that no line breaks between their hyphens."""
    return Markup(re.sub(r"(?<= )--[a-z-]+", r"<code>\g<0></code>", str(escape(text))))


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["type_name"] = lambda item: type(item).__name__
    environment.filters["format_flags"] = _format_flags
    return environment.from_string(_read_asset("page.html"))


@cache
def _load_vega_bundle() -> str:
    """Bundling takes longer than the rest of a report, so the result is cached on disk."""
    path = platformdirs.user_cache_path("tsclf") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return path.read_text("utf-8")
    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):  # Without a writable cache directory, each process bundles again.
        write_text(path, bundle)
    return bundle
