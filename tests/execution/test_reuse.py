import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.features.golden import compute_checksum
from tsclf.features import Plan
from tsclf.store import extract_to_store
from tsclf.store.versions import READER_VERSION

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def computed_names(monkeypatch):
    """The names of the features that are computed during the test."""
    names, compute = set(), Plan.compute

    def record_names(plan, *args):
        names.update(plan.names)
        return compute(plan, *args)

    monkeypatch.setattr(Plan, "compute", record_names)
    return names


@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.parametrize("option", ["out", "store"])
def test_released_store_supplies_its_features(tmp_path, computed_names, version, option):
    shutil.copytree(FORMATS / version / "store", tmp_path / option)
    data, features = FORMATS / version / "beats.csv", ["minimal", {"skewness": None}]
    directories = {"out": tmp_path / "out", option: tmp_path / option}
    actual = pd.read_parquet(tsclf.extract(data, features=features, **directories))
    assert computed_names == {"heartbeat_signals__skewness"}
    expected = pd.read_parquet(tsclf.extract(data, features=features, out=tmp_path / "new"))
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("reader_version", [READER_VERSION, 0])
def test_changed_definition_is_not_reused(source, executor, tmp_path, monkeypatch, reader_version):
    plan = Plan.build({"value": {"mean": None, "fft_aggregated": [{"aggtype": "kurtosis"}]}})
    old_plan = Plan(tuple(feature._replace(version=1) for feature in plan.features))
    with monkeypatch.context() as patch:
        patch.setattr("tsclf.store.extraction.READER_VERSION", reader_version)
        old_values = extract_to_store(source, old_plan, tmp_path, executor).read([0, 1])
    actual = extract_to_store(source, plan, tmp_path, executor).read([0, 1])
    np.testing.assert_array_equal(actual, plan.compute(source.signals))
    assert (actual[:, 1] != old_values[:, 1]).all()


def test_series_that_are_now_read_differently_are_not_reused(
    make_source, plan, executor, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("tsclf.store.extraction.READER_VERSION", 0)
        extract_to_store(make_source(), plan, tmp_path, executor)
    changed = make_source()
    changed.compute_fingerprint = make_source().compute_fingerprint
    changed.signals.channels["value"].values[100] += 1
    actual = extract_to_store(changed, plan, tmp_path, executor).read(plan.names)
    np.testing.assert_array_equal(actual, plan.compute(changed.signals))


def test_reader_version_has_its_golden_values():
    """If the same input now gives other samples, raise READER_VERSION and record them here."""
    values = np.sin(0.37 * np.arange(400) ** 2)
    frame = pd.DataFrame({"id": np.arange(400) // 200, "time": np.arange(400) / 50, "x": values})
    inputs = [
        (frame.assign(x=frame["x"].mask(frame.index % 17 == 3)), {}),
        (frame, {"window": 64, "step": 24}),
        (frame, {"window": "1s", "rate": 20, "time_unit": "s"}),
        (frame, {"window": "1s", "rate": 80, "time_unit": "s"}),
    ]
    actual = [
        compute_checksum(np.concatenate(list(tsclf.read(data, **options))))
        for data, options in inputs
    ]
    assert READER_VERSION == 1

    np.testing.assert_allclose(
        actual, [19.0973984423, 9.1984866593, 5.6318461686, 5.2234261476], rtol=1e-9
    )
