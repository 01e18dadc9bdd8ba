from itertools import groupby, product

import numpy as np
import pandas as pd
import pytest

from tsclf import InputError
from tsclf.core.signals.schema import Sampling, Schema, Windowing
from tsclf.episodes import EpisodeFinder, EpisodeSpans, Transitions, score_episodes
from tsclf.episodes.viterbi import decode_viterbi


def make_schema(size=10, step=5, time_unit=0.1):
    return Schema(sampling=Sampling(time_unit=time_unit), windowing=Windowing(size, step))


def make_windows(starts, size=10, id="a"):
    starts = np.asarray(starts)
    return pd.DataFrame({"id": id, "start": starts, "end": starts + size - 1})


def find_episodes(frame, probabilities, schema=None, decided=None, **options):
    """Return the episodes of windows with these probabilities of the second class."""
    proba = np.column_stack([1 - np.array(probabilities), probabilities])
    decided = proba.argmax(axis=1) if decided is None else np.array(decided)
    actual = EpisodeFinder(Transitions.create_uniform(2), schema or make_schema(), **options).find(
        frame, proba, decided
    )
    return actual.to_frame(np.array(["off", "on", "?"]), proba)


def list_rows(frame):
    return list(frame[["start", "end", "prediction"]].itertuples(index=False, name=None))


@pytest.mark.parametrize("seed", range(12))
def test_the_path_is_the_best_of_all_whose_runs_are_long_enough(seed):
    rng = np.random.default_rng(seed)
    evidence, min_length = rng.normal(size=(7, 3)), 1 + seed % 3
    log_odds, start = np.log(rng.dirichlet(np.ones(3), 3)), np.log(rng.dirichlet(np.ones(3)))

    def score(path):
        return start[path[0]] + evidence[range(7), path].sum() + log_odds[path[:-1], path[1:]].sum()

    allowed = (
        list(path)
        for path in product(range(3), repeat=7)
        if all(len(list(run)) >= min_length for _, run in groupby(path))
    )
    actual = decode_viterbi(evidence, log_odds, start, np.arange(7) - min_length + 1)
    assert actual.tolist() == max(allowed, key=score)


def test_single_outlier_is_smoothed_and_episodes_cover_each_sample_once():
    actual = find_episodes(make_windows(range(0, 50, 5)), [0.1, 0.1, 0.7, 0.1, 0.1, *[0.95] * 5])
    assert list(actual) == ["id", "start", "end", "prediction", "confidence"]
    assert list_rows(actual) == [(0, 29, "off"), (30, 54, "on")]
    assert actual["confidence"].tolist() == pytest.approx([0.78, 0.95])


def test_window_label_applies_to_center_sample():
    actual = find_episodes(make_windows(range(0, 30, 5)), [0.01] * 3 + [0.99] * 3, centred=True)
    assert list_rows(actual) == [(0, 17, "off"), (18, 34, "on")]


@pytest.mark.parametrize(("size", "step"), [(10, 5), (10, 10), (10, 25), (1, 1)])
def test_no_episode_spans_an_outage_or_two_recordings(size, step):
    starts = np.arange(4) * step
    later = starts[-1] + max(size, step) + 4 + starts
    frame = pd.concat(
        [make_windows([*starts, *later], size), make_windows(later[-1] + step + starts, size, "b")]
    )
    actual = find_episodes(frame, [0.9] * 12, make_schema(size, step))
    assert actual["id"].tolist() == ["a", "a", "b"]
    assert actual["start"].tolist()[:2] == [0, later[0]]


@pytest.mark.parametrize("min_duration", [20, "2s"])
def test_no_episode_is_shorter_than_min_duration(min_duration):
    probabilities = np.repeat(np.arange(30) % 2, np.random.default_rng(0).integers(1, 9, 30))
    frame = make_windows([*np.arange(len(probabilities) - 1) * 5, 10_000])
    assert (find_episodes(frame, probabilities).eval("end - start") < 19).any()
    actual = find_episodes(frame, probabilities, min_duration=min_duration)
    assert len(actual) > 8
    assert actual.eval("end - start").min() >= (19 if min_duration == 20 else 20)
    assert (actual["start"][1:].to_numpy() == actual["end"][:-1] + 1).all()


def test_a_duration_needs_times_in_a_known_unit():
    with pytest.raises(InputError, match="Give rate="):
        find_episodes(make_windows([0, 5]), [0, 0], make_schema(time_unit=None), min_duration="2s")


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_dates_keep_their_zone_and_their_precision(zone):
    times = pd.date_range("2024-03-31 01:59:59", periods=45, freq="20ms", tz=zone)
    frame = make_windows(range(0, 40, 5))
    frame = frame.assign(start=times[frame["start"]], end=times[frame["end"]])
    actual = find_episodes(frame, [0] * 4 + [1] * 4, min_duration="0.3s")
    assert list_rows(actual) == [(times[0], times[24], "off"), (times[25], times[44], "on")]
    assert actual["start"].dtype == frame["start"].dtype


def test_tuned_thresholds_and_unusable_windows_count():
    actual = find_episodes(
        make_windows(range(0, 40, 5)), [0.3] * 8, decided=[1, 1, 1, -1, -1, 0, 0, 0]
    )
    assert actual["prediction"].tolist() == ["on", "?", "off"]


def test_transitions_are_counted_within_recordings_in_order_of_time(metadata):
    series = metadata(6, id=[*"aabbab"], start=[5, 0, 0, 5, 10, 10], end=[9, 4, 4, 9, 14, 14])
    learned = Transitions.from_labels(series, np.array([1, 0, 2, 2, 1, 2]), 3, 1.0)
    assert learned.counts.tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 2]]
    original, halved = (np.exp(learned.compute_log_probabilities(stride)) for stride in (1.0, 0.5))
    np.testing.assert_allclose(halved.sum(axis=1), 1)
    np.testing.assert_allclose(np.diag(halved) ** 2, np.diag(original))


def test_episodes_are_scored_as_detected_missed_or_false():
    spans = EpisodeSpans.from_windows(make_windows(range(0, 100, 10)), make_schema(step=10))
    truth, predicted = np.array([[0, 0, 1, 1, 1, 0, 0, 1, 0, 0], [0, 0, 0, 0, 1, 1, 0, 0, 0, 1]])
    scores = score_episodes(spans, truth, predicted, ["off", "on"]).set_index("class")
    assert scores.loc["on"].tolist() == pytest.approx([2, 2, 1, 1, 1, 360, 2])
    assert scores.loc["all", ["true", "found", "false_alarms"]].tolist() == [5, 4, 1]
