import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def flat():
    """Two signals for each of six ids, with the rows shuffled and the ids out of order."""
    random = np.random.default_rng(0)
    lengths = [12, 30, 7, 19, 25, 9]
    frame = pd.DataFrame(
        {
            "id": np.repeat([30, 4, 100, 7, 2, 51], lengths),
            "time": np.concatenate([np.arange(length) for length in lengths]),
            "y": random.normal(size=sum(lengths)),
            "x": random.normal(size=sum(lengths)),
        }
    )
    return frame.sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture
def stacked(flat):
    """The first id lacks the first kind."""
    frame = flat.melt(["id", "time"], var_name="kind")
    return frame[(frame["id"] != 2) | (frame["kind"] != "x")]


@pytest.fixture
def settings():
    """One feature depends on the order of the samples, and one is NaN for short series."""
    return {
        "length": None,
        "mean_change": None,
        "autocorrelation": [{"lag": 1}, {"lag": 10}],
        "fft_coefficient": [{"coeff": 1, "attr": "abs"}],
    }
