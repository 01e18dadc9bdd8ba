from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest

from tsclf.core.errors import InputError
from tsclf.core.signals import Channel, Signals
from tsclf.execution import Executor
from tsclf.features import Plan, get_preset


@dataclass
class FakePartition:
    source: FakeSource
    rows: slice
    weight: int = 1

    def load(self):
        if self.rows.start == self.source.bad_row:
            raise InputError(f"Row {self.rows.start} is bad.")
        self.source.loaded.append(self.rows.start)
        return replace(self.source.signals[self.rows], notes=Counter(gaps=1))


@dataclass
class FakeSource:
    """In-memory signals as five partitions, one of them empty. It records each load."""

    signals: Signals
    bad_row: int | None = None
    loaded: list[int] = field(default_factory=list)

    def compute_fingerprint(self):
        return str(self.signals.channels["value"].values.sum())

    def get_parts(self, run, scratch):
        return [
            FakePartition(self, slice(*bounds))
            for bounds in [(0, 7), (9, 9), (7, 20), (20, 21), (21, 40)]
        ]


@pytest.fixture
def make_source():
    def make(seed=0):
        values = np.random.default_rng(seed).normal(size=(40, 12))
        signals = Signals(
            np.array([f"{row:03d}" for row in range(40, 0, -1)], dtype=object),
            {"value": Channel.from_matrix(values)},
            labels=np.arange(40) % 3,
            keys=pd.DataFrame({"start": pd.date_range("2024-01-01", periods=40)}),
        )
        return FakeSource(signals)

    return make


@pytest.fixture
def source(make_source):
    return make_source()


@pytest.fixture
def plan():
    return Plan.build({"value": get_preset("minimal") | {"autocorrelation": [{"lag": 20}]}})


@pytest.fixture
def executor():
    with Executor(2) as opened:
        yield opened
