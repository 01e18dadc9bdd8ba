"""A WFDB record: a header, with signal and annotation files in the same directory."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option
from tsclf.core.files import ResolvedPath
from tsclf.core.label_sets import join_label_set
from tsclf.core.signals import Floats
from tsclf.domains.ecg.aami import BeatAnnotations
from tsclf.domains.ecg.leads import LeadSelector
from tsclf.domains.ecg.records.base import Record
from tsclf.io.formats import File, compute_stamp
from tsclf.io.formats.wfdb import get_record_path, use_wfdb

_VALIDATION_BATCH_SIZE = 2_000_000


@dataclass(frozen=True, eq=False)
class WfdbRecord(Record):
    """`rate` is that of the fastest lead, which can have several samples per frame."""

    channels: tuple[int, ...]
    samples_per_frame: int
    has_length: bool
    """Whether the header states the length. Without it, wfdb accepts no `stop`."""
    annotator: str

    @classmethod
    def open(cls, file: File, name: str, options: DataConfig, lead_selector: LeadSelector) -> Self:
        with use_wfdb(file) as wfdb:
            header = wfdb.read_header(get_record_path(file))
            is_single_segment = hasattr(header, "signals")
            signal_header = (
                header if is_single_segment else wfdb.read_channel_header(get_record_path(file))
            )
        if signal_header is None or not signal_header.signals:
            raise InputError(f"{file.name} lists no signal. Give the header of an ECG record.")
        signals = signal_header.signals
        lead_names = [signal.name or str(number) for number, signal in enumerate(signals)]
        channels = lead_selector.select_indices(
            lead_names, [signal.units for signal in signals], file.name
        )
        factor = max(signals[channel].samples_per_frame or 1 for channel in channels)
        rate = header.fs * factor
        if options.rate not in (None, rate):
            raise InputError(
                f"{file.name} states its rate, {rate:g} Hz. Omit {format_option('rate')}."
            )
        return cls(
            origin=file,
            name=name,
            title=file.name,
            rate=rate,
            length=(header.n_frames or 0) * factor,
            leads=tuple(lead_names[channel] for channel in channels),
            units=tuple(signals[channel].units or "" for channel in channels),
            channels=channels,
            samples_per_frame=factor,
            has_length=header.n_frames is not None,
            annotator=options.annotator,
            diagnoses=_parse_diagnoses(header.comments or ()),
        )

    @property
    def annotation_file(self) -> ResolvedPath:
        return (
            self.origin.location.parent
            / f"{self.origin.location.name.rpartition('.')[0]}.{self.annotator}"
        )

    def compute_fingerprint(self) -> str:
        annotations = self.annotation_file
        key = annotations.filesystem.ukey(annotations.path) if annotations.is_file() else None
        return str([self.name, self.channels, compute_stamp(self.origin), key])

    def prepare(self, options: DataConfig, scratch_path: str) -> Self:
        if not self.has_length:
            with use_wfdb(self.origin) as wfdb:
                record = wfdb.read_record(
                    get_record_path(self.origin),
                    layout="uniform",
                    channels=self.channels[:1],
                    kind="digital",
                )
            return replace(self, length=record.metadata.n_frames * self.samples_per_frame)
        if options.skip_bad_files:  # detect corruption while the record can still be skipped
            for start in range(0, self.length, _VALIDATION_BATCH_SIZE):
                self.read(start, min(start + _VALIDATION_BATCH_SIZE, self.length))
        return self

    def read(self, start: int, stop: int) -> Floats:
        factor = self.samples_per_frame
        first, last = start // factor, -(-stop // factor)
        with use_wfdb(self.origin) as wfdb:
            leads = wfdb.read_record(
                get_record_path(self.origin),
                layout="expanded",
                start=first,
                stop=last if self.has_length else None,
                channels=self.channels,
            ).signals.values
        count, skipped = len(max(leads, key=len)), start - first * factor
        upsampled = [
            lead
            if len(lead) == count
            else np.interp(np.arange(count) * len(lead) / count, np.arange(len(lead)), lead)
            for lead in leads
        ]
        return np.array(upsampled)[:, skipped : skipped + stop - start]

    def read_reference(self) -> BeatAnnotations | None:
        """Return the annotated beats, or None if there is no file or it has no beat annotations."""
        if not self.annotation_file.is_file():
            return None
        name = f"the .{self.annotator} file of {self.title}"
        with use_wfdb(replace(self.origin, name=name)) as wfdb:
            annotations = wfdb.read_annotations(
                get_record_path(self.origin), annotator=self.annotator
            )
        # Annotation times are in frames, unless the file states a sampling rate.
        annotation_rate = annotations.fs or self.rate / self.samples_per_frame
        samples = np.round(annotations.sample * (self.rate / annotation_rate)).astype(np.int64)
        reference = BeatAnnotations.from_annotations(samples, annotations.symbol)
        return reference if len(reference.samples) else None


def _parse_diagnoses(comments: Iterable[str]) -> str | None:
    """Return the codes in the `#Dx:` comments. The PhysioNet challenges hide them as `Unknown`."""
    matches = (re.fullmatch(r"[#\s]*dx\s*:(.*)", text, re.IGNORECASE) for text in comments)
    values = [match[1].strip() for match in matches if match]
    if not values or values[0].casefold() in ("unknown", "nan"):
        return None
    return join_label_set(",".join(values).split(","))
