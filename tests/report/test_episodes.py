import numpy as np
import pandas as pd

import tsclf
from tsclf.report.episodes import build_episode_section


def test_timeline_matches_labels_and_predict(tmp_path):
    state = np.arange(8).repeat(100) % 2
    minutes = pd.date_range("2024-05-01", periods=800, freq="min", tz="Europe/Berlin")
    light = np.random.default_rng(0).normal(4 * state)
    room = pd.DataFrame({"time": minutes, "light": light, "label": np.array(["out", "in"])[state]})
    model = tsclf.SignalClassifier(features="minimal", folds=2).fit(tsclf.read(room, window=5))
    run = tsclf.evaluate(model, room, out=tmp_path)
    lanes = dict(list(run.figures["timeline"].frame().groupby("lane")))
    episodes = tsclf.predict(model, room, episodes=True)
    assert lanes["True"]["label"].tolist() == ["out", "in"] * 4
    assert lanes["Episodes"]["label"].tolist() == episodes["prediction"].tolist()
    starts = pd.to_datetime(lanes["Episodes"]["start"], unit="ms")
    assert starts.tolist() == episodes["start"].dt.tz_localize(None).tolist()
    assert run.metrics["episodes"]["found"] == 8 and "8 of 8 found" in run.summary()


def test_timeline_size_is_bounded():
    start = np.tile(np.arange(2000), 50)
    spans = pd.DataFrame({"id": np.arange(50).repeat(2000), "start": start, "end": start + 1})
    spans["label"] = start % 2
    counts = dict.fromkeys(["true", "predicted", "found", "missed", "false_alarms"], 1)
    scores = pd.DataFrame([counts | {"class": "all", "false_alarms_per_hour": np.nan, "delay": 0}])
    timeline, _ = build_episode_section(scores, spans, spans).items
    assert len(timeline.data) < 10_000 and "24 of 50" in timeline.caption
