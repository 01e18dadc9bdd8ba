"""The `Domain` hooks for ECG records. Every command imports this, so heavy imports are lazy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.config.data import DataConfig
from tsclf.core.domain import Domain
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.files import Location
from tsclf.core.signals import Schema
from tsclf.core.signals.schema import DomainSettings
from tsclf.core.task_registry import has_label_sets
from tsclf.domains.ecg import defaults, grades
from tsclf.domains.ecg.aami import NO_BEAT, UNCLASSIFIED
from tsclf.domains.ecg.leads import is_lead
from tsclf.io.formats import File, open_table
from tsclf.io.source import Source

if TYPE_CHECKING:
    from tsclf.core.records import Predictions
    from tsclf.core.signals import SeriesMetadata
    from tsclf.report.assessment import Assessment
    from tsclf.tasks.categorical.rule import DecisionRule

_RECORD_OPTIONS = frozenset(
    {"layout", "lead", "rate", "time", "outage", "sentinels", "task", "skip_bad_files", "columns"}
    | {"separator", "decimal", "header", "encoding", "day_first", "time_unit"}
    | {"skip_rows", "skip_bad_rows"}
)


@dataclass(frozen=True)
class _EcgDomain(Domain):
    feature_version: int
    """The version of the features. A stored model uses the version that it was trained with."""
    trained_schema: Schema | None = None

    layout: ClassVar[str]
    series: ClassVar[str]
    latest_version: ClassVar[int]
    options: ClassVar[frozenset[str]]
    warns_of_drift = False
    disclaimer = "tsclf is for research. It is no medical device, and must not guide anyone's care."

    def open(
        self, inputs: Sequence[Any], options: DataConfig, schema: Schema | None, need_labels: bool
    ) -> Source:
        if not (find_spec("wfdb") and find_spec("sleepecg")):
            raise InputError("ECG records need wfdb and sleepecg. Install tsclf's ecg extra.")
        schema = schema or Schema(self.layout, domain=DomainSettings(self.feature_version))
        if schema.layout != self.layout:
            raise InputError(
                "The input is read as an ECG record, but the model was trained on other series. "
                f"Train a model on ECG records, or give {format_option('layout', 'long')} to read "
                "it as a table."
            )
        if unsupported := sorted(_get_explicit_options(options) - self.options):
            names = ", ".join(map(format_option, unsupported))
            raise InputError(f"{names} does not apply to {self.series}. Omit it.")
        if options.layout not in (None, "ecg", self.layout):
            raise InputError(f"The model classifies {self.series}. Omit {format_option('layout')}.")
        if self.feature_version > self.latest_version:
            raise InputError(
                f"The model needs ECG feature version {self.feature_version}, and the latest is "
                f"{self.latest_version}. Upgrade tsclf."
            )
        return self._import_source_class()(inputs, options, schema, need_labels)

    def validate_schema(self, schema: Schema | None) -> None:
        if schema is None or schema.layout != self.layout:
            raise InputError(
                f"The model classifies {self.series}, and these series are something else. Read "
                f"them with tsclf.read(records, layout={self.layout!r}), or use tsclf.predict."
            )

    def _import_source_class(self) -> Any:
        raise NotImplementedError


class BeatDomain(_EcgDomain):
    layout, series, latest_version = "ecg", "the beats of ECG records", 3
    options = _RECORD_OPTIONS | {"annotator", "detect"}
    empty_input_message = "no beat. Check the signal"
    unclassified = UNCLASSIFIED

    @property
    def unusable_grades(self) -> tuple[str, ...]:
        """The grades of the beats that are not classified, which depend on `feature_version`."""
        version_2_grades = (grades.CUT, grades.WIDE, grades.NOT_ECG)
        return grades.LOST + version_2_grades if self.feature_version > 1 else grades.LOST

    def get_model_defaults(self, schema: Schema) -> dict[str, Any]:
        return dict(defaults.BEAT_SETTINGS)

    def get_descriptions(self) -> Mapping[str, str]:
        from tsclf.domains.ecg.beats.descriptions import DESCRIPTIONS

        return DESCRIPTIONS

    def find_trainable_series(self, series: "SeriesMetadata") -> NDArray[np.bool_]:
        from tsclf.domains.ecg.beats.predictions import warn_of_excluded_beats

        if series.keys is None or series.labels is None:
            return super().find_trainable_series(series)
        is_beat, unusable = (
            series.labels != NO_BEAT,
            self.find_unusable_series(series.keys, len(series)),
        )
        warn_of_excluded_beats(series.keys[is_beat & unusable])
        return is_beat & ~unusable

    def find_unusable_series(self, keys: pd.DataFrame | None, count: int) -> NDArray[np.bool_]:
        if keys is None or "quality" not in keys:
            return super().find_unusable_series(keys, count)
        return keys["quality"].isin(self.unusable_grades).to_numpy()

    def process_predictions(
        self, frames: Iterator[pd.DataFrame], source: Source, annotations: Location | None
    ) -> Iterator[pd.DataFrame]:
        from tsclf.domains.ecg.beats.predictions import postprocess_beats

        return postprocess_beats(frames, source, annotations, self.unusable_grades)

    def build_assessment(
        self, source: Source, scored: "Predictions", rule: "DecisionRule"
    ) -> "Assessment":
        from tsclf.domains.ecg.beats.assessment import build_beat_assessment

        return build_beat_assessment(source, scored, rule, self.unusable_grades)

    def _import_source_class(self) -> Any:
        from tsclf.domains.ecg.beats.reading import BeatSource

        return BeatSource


class RhythmDomain(_EcgDomain):
    layout, series, latest_version = "rhythm", "the rhythm of whole ECG records", 2
    options = _RECORD_OPTIONS | {"window", "step", "path_pattern", "detect"}
    options |= {"labels", "label_columns", "id", "label", "group"}
    options |= {"label_map", "label_time_unit"}

    def get_model_defaults(self, schema: Schema) -> dict[str, Any]:
        if schema.units:
            return defaults.build_calibrated_settings(list(schema.units))
        return defaults.build_rhythm_settings(schema.channels)

    def validate_schema(self, schema: Schema | None) -> None:
        super().validate_schema(schema)
        assert schema is not None and self.trained_schema is not None
        # With several leads, the features depend on the version and on every calibrated lead.
        expected, actual = (
            (each.domain.feature_version, each.units and each.domain.leads)
            if len(each.domain.leads or ()) > 1
            else None
            for each in (self.trained_schema, schema)
        )
        if (expected and expected != actual) or (schema.units and not expected):
            raise InputError(
                f"The model takes {_describe_leads(self.trained_schema)}, and these series were "
                f"read from {_describe_leads(schema)}. Use tsclf.predict(model, records), which "
                "reads records as the training records were read."
            )

    def get_descriptions(self) -> Mapping[str, str]:
        from tsclf.domains.ecg.rhythm.descriptions import DESCRIPTIONS

        return DESCRIPTIONS

    def process_predictions(
        self, frames: Iterator[pd.DataFrame], source: Source, annotations: Location | None
    ) -> Iterator[pd.DataFrame]:
        from tsclf.domains.ecg.rhythm.report import postprocess_rhythms

        if annotations is not None:
            raise InputError(f"{format_option('annotations')} requires a model of beats.")
        return postprocess_rhythms(frames)

    def build_assessment(
        self, source: Source, scored: "Predictions", rule: "DecisionRule"
    ) -> "Assessment":
        from tsclf.domains.ecg.rhythm.report import build_rhythm_assessment

        return build_rhythm_assessment(source, scored)

    def _import_source_class(self) -> Any:
        from tsclf.domains.ecg.rhythm.reading import RhythmSource

        return RhythmSource


def create_domain(schema: Schema) -> Domain:
    domain_class = BeatDomain if schema.layout == BeatDomain.layout else RhythmDomain
    return domain_class(schema.domain.feature_version or domain_class.latest_version, schema)


def match_inputs(
    inputs: Sequence[Any], options: DataConfig, schema: Schema | None
) -> Domain | None:
    """Return the domain that reads `inputs`, or None if they are not ECG records."""
    if schema and schema.layout in (BeatDomain.layout, RhythmDomain.layout):
        return create_domain(schema)
    if options.layout not in (BeatDomain.layout, RhythmDomain.layout) and (
        options.layout or not _is_ecg_input(inputs, options, schema)
    ):
        return None
    is_per_record = options.labels is not None or options.window or options.path_pattern
    is_per_record = is_per_record or has_label_sets(options.task)
    domain_class = (
        RhythmDomain if is_per_record or options.layout == RhythmDomain.layout else BeatDomain
    )
    return domain_class(domain_class.latest_version)


def _describe_leads(schema: Schema) -> str:
    return (
        f"the {'calibrated' if schema.units else 'uncalibrated'} leads "
        f"{format_values(schema.domain.leads or (), 12)} with feature version "
        f"{schema.domain.feature_version}"
    )


def _is_ecg_input(inputs: Sequence[Any], options: DataConfig, schema: Schema | None) -> bool:
    """Whether `lead` or the file format identifies `inputs` as ECG records."""
    if options.lead:
        return True
    if options.window or (schema and (schema.windowing.size or schema.layout == "long")):
        return False
    given = _get_explicit_options(options)
    table_options = given - RhythmDomain.options - BeatDomain.options
    table_options |= given & {"id", "label", "group"} if options.labels is None else set()
    files = [origin for origin in inputs if isinstance(origin, File)]
    if table_options or not files:
        return False
    if any(file.suffix == ".hea" for file in files):
        return True
    if schema or files[0].suffix not in (".edf", ".bdf"):
        return False
    table = open_table(files[0], options)
    return table is not None and any(map(is_lead, table.channels[:1]))


def _get_explicit_options(options: DataConfig) -> set[str]:
    return set(options.model_dump(exclude_defaults=True, exclude={"labels"})) | (
        set() if options.labels is None else {"labels"}
    )
