import numpy as np
import pytest

import tsclf
from tsclf.core.config import DataConfig
from tsclf.core.signals import Signals
from tsclf.io import map_serially, open_source


def to_plain_values(signals):
    """Return built-in values, for readable assertion diffs."""
    return {
        "ids": signals.ids.tolist(),
        "labels": None if signals.labels is None else signals.labels.tolist(),
        "samples": [
            [
                channel.values[a:b].tolist()
                for a, b in zip(channel.starts, channel.stops, strict=True)
            ]
            for channel in signals.channels.values()
        ],
    }


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read at once and in parts, assert that both agree, and return the values."""

    def read_both_ways(data, **options):
        expected = to_plain_values(tsclf.read(data, **options))
        parts = open_source(data, DataConfig(**options)).get_parts(
            map_serially, str(tmp_path_factory.mktemp("scratch"))
        )
        np.testing.assert_equal(
            to_plain_values(Signals.concat([part.load() for part in parts])), expected
        )
        return expected

    return read_both_ways


@pytest.fixture
def save(tmp_path):
    def write(text, name="data.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def small_parts(monkeypatch):
    """Parts of a few series, so that small data uses the code paths for large data."""
    monkeypatch.setattr("tsclf.io.source.PART_SAMPLES", 400)
