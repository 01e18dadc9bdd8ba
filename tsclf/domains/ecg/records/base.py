"""The interface of an ECG record in any format."""

from dataclasses import dataclass, field
from typing import Any, Self

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option
from tsclf.core.signals import Floats
from tsclf.io.formats.skipping import SkipCounts

RATES = (60, 20_000)


@dataclass(frozen=True, eq=False)
class Record:
    """A small, picklable handle. `rate` and `length` are final after `prepare`."""

    origin: Any
    name: str
    title: str
    """The file name, for messages."""
    rate: float
    length: int
    leads: tuple[str, ...]
    units: tuple[str, ...]
    skip_counts: SkipCounts = field(default=SkipCounts(), kw_only=True)
    diagnoses: str | None = field(default=None, kw_only=True)
    """The set of labels that the record itself states, if any."""

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    def compute_fingerprint(self) -> str:
        """Return a string that changes whenever a file of the record changes."""
        raise NotImplementedError

    def prepare(self, options: DataConfig, scratch_path: str) -> Self:
        """Return the record ready for `read`. It may store samples in `scratch_path`."""
        raise NotImplementedError

    def read(self, start: int, stop: int) -> Floats:
        """Return an array of shape (lead, sample), with NaN for missing samples."""
        raise NotImplementedError

    def check_rate(self) -> None:
        low, high = RATES
        if not low <= self.rate <= high:
            raise InputError(
                f"{self.title} has a rate of {self.rate:g} Hz, and an ECG needs {low} to "
                f"{high:,}. Correct the rate, or resample the record. For other signals, give "
                f"{format_option('layout', 'long')}."
            )
