import numpy as np
import pandas as pd
import pytest
from scipy import signal

from tests.ecg_records import NORMAL, Ecg
from tsclf.domains.ecg.beats import descriptions as beat_descriptions
from tsclf.domains.ecg.beats.features import compute_beat_features
from tsclf.domains.ecg.beats.timing import BeatTiming
from tsclf.domains.ecg.detection import find_beats, find_beats_by_lead
from tsclf.domains.ecg.rhythm.descriptions import STATISTICS
from tsclf.domains.ecg.rhythm.features import compute_strip_features
from tsclf.domains.ecg.rolling import compute_local_quantile, compute_rolling_quantile
from tsclf.domains.ecg.trace import RATE, Trace, filter_band, make_butterworth_filter
from tsclf.domains.ecg.waves import center_beats


def extract_beat_features(ecg, feature_version=2):
    trace = Trace.from_samples(ecg.samples[None], ecg.rate)
    centers = center_beats(trace, ecg.beats * RATE // ecg.rate)
    return compute_beat_features(trace, centers, np.ones((len(centers), 1), bool), feature_version)[
        0
    ]


def extract_strip_features(samples, rate):
    trace = Trace.from_samples(np.atleast_2d(samples), rate)
    return compute_strip_features(trace, find_beats_by_lead(trace))


def test_timing_is_in_log_ratios_of_the_normal_interval():
    seconds = np.array([np.nan, *[0.8] * 20, 0.5, 1.1, *[0.8] * 20])
    all_true = np.ones(len(seconds), bool)
    timing = BeatTiming(seconds, all_true, seconds == 0.8)
    assert timing.compute_prematurity(5)[[10, 21]] == pytest.approx([0, np.log(0.8 / 0.5)])
    assert timing.compute_shortening()[21] == pytest.approx(np.log(0.8 / 0.5))
    assert timing.compute_pause()[21] == pytest.approx(np.log(1.1 / 0.5))
    assert timing.compute_irregularity().max() == 0


def test_run_score_spans_acceleration_to_deceleration():
    seconds = np.repeat([0.9, 0.45, 0.9], 10)
    all_true = np.ones(30, bool)
    expected = np.repeat([0, np.log(2), 0], 10)
    np.testing.assert_allclose(
        BeatTiming(seconds, all_true, all_true).compute_run_score(), expected
    )


def test_local_quantile_interpolates_over_masked_beats():
    values, mask = np.array([1.0, 50, 50, 3]), np.array([True, False, False, True])
    np.testing.assert_allclose(compute_local_quantile(values, mask, 1), [1, 5 / 3, 7 / 3, 3])


def test_each_kind_of_beat_shows_in_its_features(ecg):
    medians = extract_beat_features(ecg).groupby(ecg.classes).median()
    for name in ("usual_shape", "qrs_correlation", "slope_correlation"):
        assert medians[name][["N", "S"]].min() > 0.9 > 0.1 > medians[name]["V"]
    for name in ("atrial_early", "conducted_early", "conducted_early_without_p"):
        assert medians[name]["S"] > 0.6 > 0.1 > medians[name][["N", "V"]].max()
    assert medians["qrs_slowness"]["V"] > np.log(2)
    assert medians["fusion"].max() < 0.01


def test_a_fusion_beat_is_half_normal_and_half_ventricular(ecg):
    samples, is_normal = ecg.samples.copy(), ecg.classes == "N"
    fused = 20 + np.argmax((is_normal & np.roll(is_normal, 1))[20:])
    offsets, ventricular = np.arange(-36, 150), ecg.beats[ecg.classes == "V"][0]
    samples[ecg.beats[fused] + offsets] *= 0.6
    samples[ecg.beats[fused] + offsets] += 0.4 * ecg.samples[ventricular + offsets]
    assert extract_beat_features(ecg._replace(samples=samples))["fusion"].argmax() == fused


def test_early_beats_in_fibrillation_are_not_atrial():
    actual = extract_beat_features(Ecg.simulate_steady(0, "fibrillating", seconds=60))
    assert actual["fibrillation"].min() > 0.8
    assert actual["conducted_early"].max() < 0.2


def test_beat_features_ignore_gain_and_polarity_and_keep_their_released_values(ecg):
    expected = extract_beat_features(ecg)
    other = extract_beat_features(ecg._replace(samples=3 - 40 * ecg.samples))
    np.testing.assert_allclose(other, expected, atol=1e-4)
    released = extract_beat_features(ecg, feature_version=1)
    assert released.shape[1] == 45
    assert released.equals(expected[list(released)])


def test_every_feature_has_a_description(ecg):
    assert set(extract_beat_features(ecg)) <= set(beat_descriptions.DESCRIPTIONS)
    assert set(extract_strip_features(ecg.samples, ecg.rate).statistics) == set(STATISTICS)


def test_a_strip_s_statistics_measure_what_was_simulated():
    steady, fibrillating = Ecg.simulate_steady(1), Ecg.simulate_steady(1, "fibrillating")
    actual, other = (
        extract_strip_features(ecg.samples, 200).statistics for ecg in (steady, fibrillating)
    )
    assert actual["rr_mean"] == pytest.approx(np.diff(steady.beats).mean() / 200, abs=0.002)
    changes = np.diff(np.log(np.diff(fibrillating.beats)))
    assert other["rr_change_rms"] == pytest.approx(np.sqrt(np.mean(changes**2)), rel=0.03)
    assert actual["p_steadiness"] > 0.9 > 0.5 > other["p_steadiness"]
    assert actual["p_height"] == pytest.approx(0.11, abs=0.03)
    blocked = Ecg.simulate_steady(1, [(-0.25, 0.025, 0.12), *NORMAL[1:]])
    later = extract_strip_features(blocked.samples, 200).statistics["pr_interval"]
    assert later - actual["pr_interval"] == pytest.approx(80, abs=8)


def test_a_strip_s_statistics_ignore_rate_gain_and_polarity():
    slow, fast = Ecg.simulate_steady(2, rate=128), Ecg.simulate_steady(2, rate=500)
    first = extract_strip_features(slow.samples, 128).statistics
    second = extract_strip_features(-300 * fast.samples, 500).statistics
    for name in ("rr_mean", "qrs_slowness", "p_height", "t_height", "qt_interval"):
        assert first[name] == pytest.approx(second[name], rel=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_any_signal_gives_finite_series_and_no_infinite_statistic(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([400, 700, 3000]))
    samples = [
        rng.normal(size=count),
        rng.normal(size=count).cumsum(),
        1.0 * (rng.random(count) < 0.005),
        np.sin(np.arange(count) * rng.uniform(0.01, 1)),
        np.full(count, rng.choice([0, np.nan, np.inf])),
        Ecg.simulate_steady(seed).samples[:count],
    ][seed % 6]
    start = rng.integers(count)
    samples[start : start + rng.integers(count)] = rng.choice([0, np.nan])
    actual = extract_strip_features(samples, 200)
    assert all(len(series) and np.isfinite(series).all() for series in actual.series)
    assert not np.isinf(list(actual.statistics.values())).any()


@pytest.mark.parametrize("detect_beats", [find_beats, find_beats_by_lead])
def test_a_burst_at_the_start_does_not_suppress_detection(detect_beats):
    ecg = Ecg.simulate_steady(3)
    ecg.samples[:300] += 8 * np.sin(np.arange(300) / 4) * np.hanning(300)
    actual = detect_beats(Trace.from_samples(ecg.samples[None], ecg.rate)) / RATE
    np.testing.assert_allclose(actual[actual > 2], ecg.beats[ecg.beats > 400] / ecg.rate, atol=0.03)


@pytest.mark.parametrize("width", [1, 2, 5, 21])
@pytest.mark.parametrize("length", [0, 1, 4, 60])
def test_rolling_quantile_equals_pandas(width, length):
    values = np.random.default_rng(length).choice([0.1, 0.7, 0.7, 3, np.nan, np.inf], (length, 2))
    expected = pd.DataFrame(values).rolling(width, center=True, min_periods=1).quantile(0.3)
    np.testing.assert_array_equal(compute_rolling_quantile(values, width, 0.3), expected)


def test_band_filter_equals_scipy():
    values = np.random.default_rng(0).normal(size=(3, 600))
    sections = make_butterworth_filter(5, 20)
    expected = signal.sosfiltfilt(sections, values, padtype="even", padlen=RATE // 2)
    np.testing.assert_array_equal(filter_band(values, 5, 20), expected)
