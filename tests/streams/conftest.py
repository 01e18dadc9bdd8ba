import pytest

from tests.streams.logs import fit_model, make_log


@pytest.fixture(scope="session")
def model():
    return fit_model(make_log(2_000, seed=0))
