import pytest

import tsclf
from tests.ecg_records import Ecg


@pytest.fixture(scope="session")
def records(tmp_path_factory):
    directory = tmp_path_factory.mktemp("ecg")
    return [Ecg.simulate(seed).save(directory, f"10{seed}") for seed in range(6)]


@pytest.fixture(scope="session")
def model(records, tmp_path_factory):
    run = tsclf.train(records, out=tmp_path_factory.mktemp("run"))
    assert "by group" in run.summary()
    return tsclf.load(run.model)


@pytest.fixture(scope="session")
def ecg():
    return Ecg.simulate(seed=99)
