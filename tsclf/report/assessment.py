"""The content that a domain, such as ECG, adds to a model report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices, SeriesMetadata
from tsclf.report.blocks import Section


@dataclass(frozen=True, eq=False)
class LeadPanel:
    """The excerpt of one lead in a `Strip`. It is drawn at the height `baseline`."""

    lead: str
    samples: Floats
    start: float
    baseline: float


@dataclass(frozen=True, eq=False)
class Strip:
    """An excerpt of a raw recording. Times are in seconds from the start of the recording."""

    samples: Floats
    rate: float
    start: float
    lead: str
    unit: str
    marks: Sequence[tuple[float, str]] = ()
    focus: tuple[float, float] | None = None
    """The time range that the model received."""
    panels: Sequence[LeadPanel] = ()
    """Leads in millivolts, which are drawn on ECG paper in place of `samples`."""


@dataclass(frozen=True, eq=False)
class Assessment:
    """The first three fields are set together, with one entry per case that the report counts."""

    series: SeriesMetadata | None = None
    """The predicted series, and cases that the model never received, such as missed beats."""
    rows: Indices | None = None
    """Each case's row index in the predictions, or -1."""
    fixed_predictions: NDArray[Any] | None = None
    """None where the decision rule applies, and otherwise a prediction that no rule changes."""
    null_label: str | None = None
    """The label of a false detection and the prediction for a missed one. It is not a class."""
    load_strips: Callable[[Indices], Sequence[Strip | None]] | None = None
    """Loads the recording around the cases with the given indices."""
    signal_note: str = ""
    """How the model's channels differ from the raw recording."""
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()
