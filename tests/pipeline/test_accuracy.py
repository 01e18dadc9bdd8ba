"""Floors on public data, a few points under the figures of docs/accuracy.md."""

import numpy as np
import pytest

import tsclf

pytestmark = pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")


@pytest.mark.parametrize(
    ("name", "floor"), [("GunPoint", 0.98), ("Lightning7", 0.75), ("PigCVP", 0.88)]
)
def test_ucr_sets(real_data, name, floor):
    training, new = (
        tsclf.read(next(real_data.glob(f"ucr*/{name}/*_{split}.*"))) for split in ("TRAIN", "TEST")
    )
    assert tsclf.SignalClassifier().fit(training).score(new, new.labels) >= floor


def test_handwriting_of_three_channels(real_data):
    training, new = (np.load(real_data / f"uea/Handwriting_{s}.npz") for s in ("TRAIN", "TEST"))
    model = tsclf.SignalClassifier().fit(training["X"], training["y"])
    assert model.score(new["X"], new["y"]) >= 0.5
