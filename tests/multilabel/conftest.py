import numpy as np
import pandas as pd
import pytest

import tsclf

LABELS = ["hum", "spike", "drift"]


@pytest.fixture(scope="session")
def make_faults():
    """Makes noise to which each of three independent labels adds its own pattern."""

    def make(count=240, seed=0, noise=0.7):
        rng, time = np.random.default_rng(seed), np.arange(32)
        indicators = rng.random((count, 3)) < [0.5, 0.3, 0.2]
        patterns = np.array([np.sin(2.0 * time), 3.0 * (time // 2 == 10), time / 24])
        samples = rng.normal(indicators @ patterns, noise)
        return samples, pd.DataFrame(indicators.astype(np.int64), columns=LABELS)

    return make


@pytest.fixture(scope="session")
def make_table(make_faults):
    """The same series as a table, with cells such as "hum;spike"."""

    def make(*arguments, **options):
        samples, indicators = make_faults(*arguments, **options)
        cells = [";".join(indicators.columns[row > 0]) for row in indicators.to_numpy()]
        return pd.DataFrame(samples).add_prefix("x").assign(label=cells)

    return make


@pytest.fixture(scope="session")
def multilabel_run(make_table, tmp_path_factory):
    directory = tmp_path_factory.mktemp("multilabel")
    make_table().to_csv(directory / "train.csv", index=False)
    options = {"task": "multilabel", "features": "samples"}
    return tsclf.train(directory / "train.csv", out=directory / "run", **options)
