"""How a kind of recording with steps of its own, such as an ECG, plugs into the common route."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option
from tsclf.core.files import Location
from tsclf.core.signals import Schema

if TYPE_CHECKING:
    from tsclf.core.records import Predictions
    from tsclf.core.signals import SeriesMetadata
    from tsclf.io import Source
    from tsclf.report.assessment import Assessment
    from tsclf.tasks.categorical.rule import DecisionRule

_MODULES = dict.fromkeys(["ecg", "rhythm"], "tsclf.domains.ecg.domain")
"""By the layout in a schema. Each module has `create_domain` and `match_inputs`, and is quick to
import.
"""


class Domain:
    """The steps for ordinary series, which a kind of recording overrides."""

    empty_input_message = "no series. Check the options gaps and window"
    unclassified: Any = None
    """The prediction for a series that is `unusable`."""
    warns_of_drift = True
    """False where the channels are the domain's own work, and it judges the signal itself."""
    disclaimer = ""
    """A sentence that every page must show."""

    def open(
        self, inputs: Sequence[Any], options: DataConfig, schema: Schema | None, need_labels: bool
    ) -> "Source":
        raise NotImplementedError

    def get_model_defaults(self, schema: Schema) -> dict[str, Any]:
        """Model settings that apply where the user chose nothing."""
        return {}

    def get_descriptions(self) -> Mapping[str, str]:
        """What each side column and channel measures that the domain made itself."""
        return {}

    def validate_schema(self, schema: Schema | None) -> None:
        """Refuse series that were read with this `schema`, if the model cannot take them."""

    def find_trainable_series(self, series: "SeriesMetadata") -> NDArray[np.bool_]:
        """Which of the labelled series a model may learn from."""
        return np.ones(len(series), dtype=bool)

    def find_unusable_series(self, keys: pd.DataFrame | None, count: int) -> NDArray[np.bool_]:
        """Which of `count` series no class can be given to, judged by their `keys`."""
        return np.zeros(count, dtype=bool)

    def process_predictions(
        self, frames: Iterator[pd.DataFrame], source: "Source", annotations: Location | None
    ) -> Iterator[pd.DataFrame]:
        """Pass predictions on unchanged, and write or warn of whatever else follows from them."""
        if annotations is not None:
            raise InputError(
                f"{format_option('annotations', annotations)} applies only to ECG records."
            )
        return frames

    def build_assessment(
        self, source: "Source", scored: "Predictions", rule: "DecisionRule"
    ) -> "Assessment | None":
        """What the report on `scored` shows beyond what it does for any series."""
        return None


def get_domain(schema: Schema | None) -> Domain:
    module = _MODULES.get("" if schema is None else schema.layout)
    return import_module(module).create_domain(schema) if module else Domain()


def detect_domain(
    inputs: Sequence[Any], options: DataConfig, schema: Schema | None
) -> Domain | None:
    """The domain that reads these inputs. None for ordinary tables."""
    claims = (
        import_module(name).match_inputs(inputs, options, schema) for name in {*_MODULES.values()}
    )
    return next(filter(None, claims), None)
