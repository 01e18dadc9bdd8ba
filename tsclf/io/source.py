"""The interface of every reader: an input that is divided into batches of complete series."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

from tsclf.core.signals import Schema, Signals

PART_SAMPLES = 500_000
"""The target sample count of a part."""

MIN_SERIES_WEIGHT = 64
"""A shorter series counts as this many samples, because its features use memory too."""


class Mapper(Protocol):
    """Applies a function to items on the workers, and yields the results in order."""

    def __call__(
        self, function: Callable[[Any], Any], items: Iterable[Any], /, *, stage: str = ""
    ) -> Iterator[Any]: ...


def map_serially(
    function: Callable[[Any], Any], items: Iterable[Any], /, *, stage: str = ""
) -> Iterator[Any]:
    """The `Mapper` that runs in the calling thread."""
    return map(function, items)


class Part(Protocol):
    """A small, picklable description of one batch."""

    @property
    def weight(self) -> int:
        """Its approximate sample count."""

    def load(self) -> Signals: ...


class Source(Protocol):
    @property
    def layout(self) -> str: ...

    @property
    def schema(self) -> Schema:
        """How the input was read. A model stores it."""

    @property
    def skipped(self) -> Mapping[str, str]:
        """The error message for each file that `skip_bad_files` skipped."""

    def compute_fingerprint(self) -> str:
        """Return a digest of the input and of how it is read."""

    def get_parts(self, run: Mapper, scratch: str) -> list[Part]:
        """Return the batches, in the order in which ids first appear.

        They may refer to files under `scratch`, which every worker must be able to read.
        """
