"""Format options from training to prediction."""

import numpy as np
import pandas as pd
import pytest

import tsclf
from tests.io.formats.savers import save_mat
from tsclf.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:.*recordings:tsclf.core.errors.TsclfWarning")


def fit_model(signals):
    return tsclf.SignalClassifier(features="minimal", members=["linear"]).fit(signals)


def test_model_stores_the_axes_that_matlab_labels_implied(tmp_path):
    labels = np.arange(46) % 2
    trials = np.random.default_rng(0).normal(size=(3, 40, 46)) + 9 * labels
    model = fit_model(tsclf.read(save_mat(tmp_path / "train.mat", {"X": trials, "y": labels})))
    for trial_count in (1, 3, 45):
        # MATLAB drops a last axis of length 1.
        path = save_mat(tmp_path / "new.mat", {"X": trials[..., :trial_count].squeeze()})
        assert list(tsclf.predict(model, path)["prediction"]) == [*labels[:trial_count]]


def test_variable_can_be_named_at_prediction_after_training_with_a_wildcard(tmp_path):
    rng = np.random.default_rng(0)
    for number, scale in ((97, 1), (98, 9), (99, 9)):
        variables = {f"X0{number}_DE_time": scale * rng.normal(size=400), "X_FE_time": np.ones(7)}
        save_mat(tmp_path / f"{number}.mat", variables | {"label": f"scale {scale}"})
    paths = sorted(tmp_path.iterdir())
    model = fit_model(tsclf.read(paths[:2], channels="*_DE_time", window=20))
    predictions = tsclf.predict(model, paths[2], channels="X099_DE_time")
    assert list(predictions["prediction"]) == ["scale 9"] * 20


def test_skipped_rows_give_exit_status_3(write_file, tmp_path, capsys):
    frame = pd.DataFrame({"id": np.arange(400) // 10, "time": np.arange(400) % 10})
    frame["label"] = frame["id"] % 2
    frame["x"] = np.random.default_rng(0).normal(size=400) + 9 * frame["label"]
    fit_model(tsclf.read(frame)).save(model := tmp_path / "model.tsclf")
    path = write_file(frame.to_csv(index=False).replace("\n7,0,", "\n7,9,1,oops\n7\n7,0,"))
    arguments = ["predict", str(model), str(path), "--out", str(tmp_path / "out.csv")]
    for flags, expected_status in (([], 2), (["--skip-bad-rows"], 3)):
        with pytest.raises(SystemExit) as exit_info:
            main(arguments + flags)
        assert exit_info.value.code == expected_status
    assert "Skipped 2 malformed row(s)" in capsys.readouterr().err
    assert list(pd.read_csv(tmp_path / "out.csv")["prediction"]) == [0, 1] * 20
