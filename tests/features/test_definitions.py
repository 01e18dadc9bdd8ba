"""A released definition never changes its values, and a stored plan keeps its definitions."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tsfresh
from sklearn.ensemble import RandomForestClassifier

import tsclf
from scripts.benchmarks.loopback import LoopbackCluster
from tests.features.golden import FEATURES, STEPS, summarize_features, summarize_step
from tsclf.features import Plan, get_preset
from tsclf.features.definitions import get_latest_version
from tsclf.features.families import JOINT_COMPILERS, SINGLE_CHANNEL_COMPILERS
from tsclf.features.kernels import FAMILIES_BY_CALCULATOR
from tsclf.io import to_signals

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())
SAMPLES = np.sin(0.37 * np.arange(60) ** 2) + np.sin(0.2 * np.arange(60))
CONSTANT = np.full(9, 2.0)
# The settings, a series, and the values from tsfresh 0.21.2 and from 0.22.0.
CHANGES = [
    ({"fft_aggregated": [{"aggtype": "kurtosis"}]}, SAMPLES, 9.641737674676612, 1.793199496860077),
    ({"sample_entropy": None}, SAMPLES, 1.6863989535702288, 1.6486586255873816),
    ({"mean_n_absolute_max": [{"number_of_maxima": 7}]}, SAMPLES[:7], np.nan, 0.7595319560535762),
    ({"ar_coefficient": [{"k": 10, "coeff": 10}]}, SAMPLES[:12], 0, np.nan),
    ({"skewness": None}, CONSTANT, np.nan, 0),
    ({"kurtosis": None}, CONSTANT, np.nan, 0),
]


def remove_versions(plan):
    """Return the plan as tsclf 0.2.0 stored it."""
    stored = plan.to_dict()
    del stored["tsfresh_version"]
    return stored | {"features": [feature[:4] for feature in stored["features"]]}


def test_every_version_of_every_calculator_has_golden_values():
    assert FEATURES.keys() == {*FAMILIES_BY_CALCULATOR, *SINGLE_CHANNEL_COMPILERS, *JOINT_COMPILERS}
    assert GOLDEN.keys() - set(STEPS) == {
        f"{name} {version}"
        for name in FEATURES
        for version in range(1, get_latest_version(name) + 1)
    }


@pytest.mark.parametrize("key", GOLDEN)
def test_golden_values_are_unchanged(key):
    if key in STEPS:
        actual = summarize_step(key)
    else:
        name, version = key.split()
        actual = summarize_features([f._replace(version=int(version)) for f in FEATURES[name]])
    np.testing.assert_allclose(actual, GOLDEN[key], rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("engine", ["compiled", "tsfresh"])
@pytest.mark.parametrize(("settings", "samples", "_", "expected"), CHANGES)
def test_new_plan_agrees_with_tsfresh_0_22(settings, samples, _, expected, engine):
    plan = Plan.build({"value": settings}, engine=engine)
    for copy in (
        Plan.from_dict(json.loads(json.dumps(plan.to_dict()))),
        pickle.loads(pickle.dumps(plan)),
    ):
        np.testing.assert_allclose(copy.compute(to_signals([samples])), [[expected]], rtol=1e-9)


@pytest.mark.parametrize(("settings", "samples", "expected", "_"), CHANGES)
def test_unversioned_plan_keeps_values_of_tsfresh_0_21(settings, samples, expected, _):
    compiled = Plan.from_dict(remove_versions(Plan.build({"value": settings})))
    with pytest.warns(tsclf.TsclfWarning, match="records no tsfresh version"):
        python = Plan.from_dict(remove_versions(Plan.build({"value": settings}, engine="tsfresh")))
    for plan in (compiled, python, Plan.from_dict(python.to_dict())):
        np.testing.assert_allclose(plan.compute(to_signals([samples])), [[expected]], rtol=1e-9)


def test_unversioned_feature_that_only_tsfresh_0_21_computes_is_rejected():
    stored = remove_versions(Plan.build({"value": {"spkt_welch_density": [{"coeff": 1}]}}))
    stored["features"][0][3] = {"param": [{"coeff": -1}]}
    with pytest.raises(tsclf.InputError, match=r"need tsfresh 0\.21"):
        Plan.from_dict(stored)


def test_definition_from_a_later_release_is_rejected():
    [feature] = Plan.build({"value": {"mean": None}}).features
    with pytest.raises(tsclf.InputError, match="value__mean has definition version 9"):
        Plan((feature._replace(version=9),)).compute(to_signals([SAMPLES]))


@pytest.mark.parametrize(("name", "count"), [("comprehensive", 785), ("efficient", 779)])
def test_preset_column_count(name, count):
    assert tsclf.extract_features([SAMPLES], name).shape == (1, count)


def test_forest_fitted_on_tsfresh_matrix_scores_the_same(waves, tmp_path):
    series, labels = waves(count=40, classes=2)
    frame = pd.DataFrame({"id": np.arange(40).repeat(40), "value": series.ravel()})
    expected = tsfresh.extract_features(frame, get_preset("minimal"), column_id="id", n_jobs=0)
    forest = RandomForestClassifier(20, random_state=0).fit(expected.to_numpy(), labels)
    stored = pd.read_parquet(tsclf.extract(series, out=tmp_path, features="minimal"))
    for actual in (
        tsclf.extract_features(frame, "minimal", column_id="id"),
        stored.set_index("id"),
    ):
        assert list(actual) == list(expected) == sorted(expected)
        assert forest.score(actual.to_numpy(), labels) == 1


@pytest.mark.parametrize(
    ("engine", "features", "uses_tsfresh"),
    [
        ("tsfresh", "minimal", True),
        ("compiled", ["minimal", {"agg_autocorrelation": [{"f_agg": "ptp", "maxlag": 9}]}], True),
        ("compiled", "minimal", False),
    ],
)
def test_stored_model_checks_installed_tsfresh(
    waves, tmp_path, monkeypatch, engine, features, uses_tsfresh
):
    series, labels = waves(count=40, classes=2)
    model = tsclf.SignalClassifier(features=features, engine=engine, n_jobs=1).fit(series, labels)
    model.save(tmp_path / "model.tsclf")
    monkeypatch.setattr("tsclf.features.plan.get_tsfresh_version", lambda: "0.99.0")
    if uses_tsfresh:
        with pytest.raises(tsclf.InputError, match=rf"0\.99\.0.*tsfresh=={tsfresh.__version__}"):
            tsclf.load(tmp_path / "model.tsclf").predict(series)
    else:
        actual = tsclf.load(tmp_path / "model.tsclf").predict_proba(series)
        np.testing.assert_array_equal(actual, model.predict_proba(series))


def test_worker_with_another_tsfresh_is_rejected(tmp_path, monkeypatch):
    (metadata := tmp_path / "tsfresh-0.99.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: tsfresh\nVersion: 0.99.0\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with LoopbackCluster(tmp_path, workers=1) as cluster:
        options = {"chunksize": 1, "scheduler": cluster.client}
        assert tsclf.extract_features([CONSTANT], {"mean": None}, **options).iat[0, 0] == 2
        with pytest.raises(tsclf.InputError, match=r"this process has tsfresh 0\.99\.0"):
            tsclf.extract_features([CONSTANT], {"mean": None}, engine="tsfresh", **options)
