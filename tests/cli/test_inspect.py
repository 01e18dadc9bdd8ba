import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.cli import main
from tsclf.core.config import resolve_config

NOISE = np.random.default_rng(0).normal(size=(12, 8)).round(2)
LOG = pd.DataFrame({"id": np.repeat([*"ab"], 48), "time_ms": [*range(0, 960, 20)] * 2})
LOG = LOG.assign(x=NOISE.ravel(), label=np.repeat([*"uv"], 48))


@pytest.fixture
def inspect(capfd):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit_request:
            main(["inspect", *map(str, arguments)])
        assert exit_request.value.code == 0
        return capfd.readouterr().out

    return run


def test_data_is_described_with_evidence_and_samples(inspect, tmp_path):
    LOG.to_csv(path := tmp_path / "log.csv", index=False)
    content = json.loads(inspect(path, "--window", "0.2s", "--json"))
    assert (content["schema"]["rate"], content["classes"]) == (50, {"u": 4, "v": 4})
    assert content["evidence"]["time_unit"] == "the name 'time_ms' ends in the unit"
    assert content["first_series"][0]["samples"] == {"x": NOISE[0, :5].tolist()}


@pytest.mark.parametrize("has_header", [True, False])
def test_printed_table_reads_the_same_series(inspect, tmp_path, has_header):
    frame = LOG if has_header else pd.DataFrame(NOISE).assign(label=[0, 1] * 6)
    frame.to_csv(path := tmp_path / "data.csv", index=False, header=has_header)
    text = inspect(path)
    (tmp_path / "config.toml").write_text(text[text.index("[data]") :])
    options = resolve_config(tmp_path / "config.toml").data.get_explicit_values()
    assert options["label"] == ("label" if has_header else "last")
    pinned, inferred = tsclf.read(path, **options), tsclf.read(path)
    np.testing.assert_array_equal(list(pinned), list(inferred))
    np.testing.assert_array_equal(pinned.labels, inferred.labels)


@pytest.mark.parametrize("version", [1, 2])
def test_released_model_is_described(inspect, version):
    content = json.loads(inspect(Path(__file__).parents[1] / f"formats/{version}/run", "--json"))
    assert (content["task"], content["classes"]) == ("classification", [*"FNSV"])
    assert content["versions"] == {"format": version}
    assert content["schema"]["channels"] == ["heartbeat_signals"]
