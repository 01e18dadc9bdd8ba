import json

import numpy as np
import pytest

from tsclf import TsclfWarning
from tsclf.core.signals import SeriesMetadata
from tsclf.core.signals.training_range import TrainingRange
from tsclf.io import to_signals

TRAIN, NEW = np.random.default_rng(0).normal(size=(2, 40, 50))


def make_training_range(steps=()):
    stored = json.dumps(
        TrainingRange.from_metadata(SeriesMetadata.from_signals(to_signals(TRAIN)), steps).to_dict()
    )
    return TrainingRange.from_dict(json.loads(stored))


def test_similar_series_give_no_warning():
    assert make_training_range().detect_drift(to_signals(NEW)) == {}


@pytest.mark.parametrize("view", [lambda signals: signals, SeriesMetadata.from_signals])
@pytest.mark.parametrize(
    ("X", "problem", "step"),
    [
        (NEW * 1000, "scale", "zscore"),
        (NEW / 1000, "scale", "minmax"),
        (NEW + 500, "scale", "zscore"),
        (NEW[:, :20], "length", "resample:50"),
        (np.tile(NEW, 3), "length", "resample:50"),
    ],
)
def test_drift_is_reported_unless_a_step_normalizes_it(view, X, problem, step):
    with pytest.warns(TsclfWarning, match=f"40 series with a {problem} far "):
        make_training_range().check(view(to_signals(X)))
    assert make_training_range([step]).detect_drift(view(to_signals(X))) == {}
