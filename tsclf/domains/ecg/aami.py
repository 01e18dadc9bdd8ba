"""The beat classes of the AAMI standard, and its matching of detected to annotated beats."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tsclf.core.signals import Indices

SYMBOLS = {"N": "NLRBejn", "S": "AaJS", "V": "VEr", "F": "F", "Q": "/fQ?"}
"""The WFDB symbols of each class. Any other symbol marks no beat."""

UNCLASSIFIED = "Q"
NO_BEAT = "none"
"""The label of a false detection, and the prediction for a missed beat."""

MATCH_SECONDS = 0.15

_CLASS_BY_SYMBOL = {symbol: name for name, symbols in SYMBOLS.items() for symbol in symbols}


@dataclass(frozen=True, eq=False)
class BeatAnnotations:
    """The annotated beats of a record, sorted by sample."""

    samples: Indices
    labels: NDArray[Any]
    flutter: Indices
    """Alternating starts and ends of ventricular flutter, where beats are not annotated."""

    @classmethod
    def from_annotations(cls, samples: Indices, symbols: list[str]) -> Self:
        labels = np.array([_CLASS_BY_SYMBOL.get(symbol, "") for symbol in symbols], dtype="U1")
        # A file may mark one beat once for each lead.
        beats, first = np.unique(samples[labels != ""], return_index=True)
        flutter: list[int] = []
        for sample, symbol in zip(samples, symbols, strict=True):
            if symbol == "[]"[len(flutter) % 2]:
                flutter.append(sample)
        return cls(beats, labels[labels != ""][first], np.array(flutter, dtype=np.int64))

    def slice_samples(self, start: int, stop: int) -> Self:
        rows = slice(*self.samples.searchsorted([start, stop]))
        return type(self)(self.samples[rows], self.labels[rows], self.flutter)

    def count_outside(self, length: int) -> int:
        """Count the beats outside a record of `length` samples."""
        return len(self.samples) - len(self.slice_samples(0, length).samples)

    def is_in_flutter(self, samples: Indices) -> NDArray[np.bool_]:
        return self.flutter.searchsorted(samples) % 2 == 1

    def match(self, detections: Indices, rate: float) -> Indices:
        """Return the index of the annotation that matches each detection (one to one), or -1."""
        from wfdb.processing import compare_annotations

        # The end of wfdb's window is exclusive.
        pairs = compare_annotations(self.samples, detections, int(MATCH_SECONDS * rate) + 1)
        matches = np.full(len(detections), -1)
        matches[pairs.matched_test_inds] = pairs.matched_ref_inds
        return matches

    def get_matched_labels(self, matches: Indices) -> NDArray[Any]:
        return np.append(self.labels.astype(object), NO_BEAT)[matches]
