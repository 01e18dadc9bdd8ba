from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf import InputError, TsclfWarning

FAST_SETTINGS = {"features": "minimal,samples", "folds": 2, "lightgbm": {"num_iterations": 5}}


def make_sensor_log(seed, count):
    """Two devices whose rows alternate at random, with missing samples and an outage in each."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": rng.choice(["left", "right"], count)})
    ticks = frame.groupby("id").cumcount()
    state = ticks // 60 % 2
    frame["time"] = pd.Timestamp("2024-05-01") + pd.to_timedelta(ticks + 40 * (ticks > 70), "s")
    frame[["x", "y"]] = rng.normal(state.to_numpy()[:, None], 1, (count, 2))
    frame.loc[rng.random(count) < 0.02, "x"] = np.nan
    return frame.assign(label=state)


@pytest.fixture(scope="module", params=[tsclf.SignalClassifier, tsclf.SignalRegressor])
def task_model(request):
    return request.param(**FAST_SETTINGS).fit(
        tsclf.read(make_sensor_log(0, 2_000), window=16, step=6)
    )


def sort_windows(frame):
    return frame.sort_values(["id", "end"], ignore_index=True)


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
@pytest.mark.parametrize("seed", range(4))
def test_any_chunking_gives_the_batch_predictions(task_model, seed):
    model = task_model
    rng, log = np.random.default_rng(seed), make_sensor_log(seed + 1, 260).drop(columns="label")
    step = [None, 1, 16, 25][seed]
    cuts = [0, *np.sort(rng.integers(1, len(log), size=[200, 30, 5, 60][seed])), len(log)]
    stream, frames = model.stream(step=step), []
    for first, last in pairwise(cuts):
        frames.append(stream.push(log[first:last][rng.permutation(log.columns)]))
        assert set(frames[-1]["end"]) <= set(log["time"][:last])
    frames = pd.concat([*frames, stream.close()])
    expected = tsclf.predict(model, log, step=step)
    pd.testing.assert_frame_equal(sort_windows(frames), sort_windows(expected))


def test_window_is_predicted_when_its_last_row_arrives(task_model):
    model = task_model
    log, stream = make_sensor_log(1, 80).query("id == 'left'").fillna(0)[:24], model.stream()
    counts = [len(stream.push(row)) for row in log.drop(columns="label").to_dict("records")]
    assert np.flatnonzero(counts).tolist() == [15, 21]
    assert stream.close()["end"].tolist() == [log["time"].iloc[-1]]


@pytest.mark.parametrize("has_ids", [True, False])
def test_row_with_a_complete_series_is_predicted_immediately(run, beats, has_ids):
    model, rows = tsclf.load(run.model), pd.read_csv(beats / "test.csv")[:9]
    rows = rows if has_ids else rows.drop(columns="id")
    stream = model.stream()
    chunks = [rows.iloc[0].to_dict(), rows[1:1], rows[1:8], rows[8:]]
    frames = [*map(stream.push, chunks), stream.close()]
    assert [len(frame) for frame in frames] == [1, 0, 7, 1, 0]
    pd.testing.assert_frame_equal(pd.concat(frames, ignore_index=True), tsclf.predict(model, rows))


def test_bad_series_row_is_rejected_atomically_or_skipped(run, beats):
    model, rows = tsclf.load(run.model), pd.read_csv(beats / "test.csv")[:6].drop(columns="id")
    column = rows.columns[rows.iloc[0].astype(str).str.len().argmax()]
    faulty = rows.astype({column: object})
    faulty.loc[3, column] = "0.5,broken"
    stream, expected = (
        model.stream(),
        tsclf.predict(model, rows.drop(index=3).reset_index(drop=True)),
    )
    with pytest.raises(InputError, match="broken"):
        stream.push(faulty)
    pd.testing.assert_frame_equal(
        stream.push(faulty.drop(index=3).reset_index(drop=True)), expected
    )
    with pytest.warns(TsclfWarning, match=r"Row 4: .*broken"):
        pd.testing.assert_frame_equal(model.stream(skip_bad_rows=True).push(faulty), expected)


def test_missing_channel_raises_and_other_scale_warns_once_per_id(task_model):
    model = task_model
    log = make_sensor_log(1, 200)
    with pytest.raises(InputError, match="'y'"):
        model.stream().push(log.drop(columns="y"))
    stream, scaled = model.stream(), log.assign(y=log["y"] * 1000)
    with pytest.warns(TsclfWarning, match="scale far from") as caught:
        stream.push(scaled[:100])
        stream.push(scaled[100:])
    assert len(caught) == 2
