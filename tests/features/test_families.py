"""The non-tsfresh families against naive reference implementations."""

import json
from itertools import combinations

import numpy as np
import pytest

import tsclf
from tsclf.core.signals import Channel, Signals
from tsclf.features import Plan, describe, get_category, get_preset
from tsclf.features.families.convolutions import build_convolution_settings
from tsclf.features.families.correlations import build_correlation_features
from tsclf.features.families.fitted_convolutions import fit_convolution_features
from tsclf.features.families.intervals import build_interval_settings
from tsclf.features.families.polynomial import TERMS
from tsclf.features.families.samples import build_sample_settings
from tsclf.io import to_signals

SERIES = [np.random.default_rng(n).normal(size=n).cumsum() for n in (40, 97, 200)]


def compute_view(samples, name):
    if name == "spectrum":
        return np.abs(np.fft.rfft(samples)) / len(samples)
    return np.diff(samples, ["signal", "slope", "curvature"].index(name))


def compute_sample(samples, of, position, width):
    run = compute_view(samples, of)[position : position + width]
    return run.mean() if len(run) else np.nan


def compute_interval_quantile(samples, of, begin, end, q, centred):
    values = compute_view(samples, of)
    first = int(begin * len(values))
    part = values[first : max(int(end * len(values)), first + 1)]
    return np.quantile(part, q) - centred * part.mean()


def compute_responses(centred, kernel, dilation, padded):
    extended = np.pad(centred, 4 * dilation)
    response = sum(
        (2 if str(tap) in kernel else -1) * extended[tap * dilation :][: len(centred)]
        for tap in range(9)
    )
    is_trimmed = not padded and len(centred) > 8 * dilation
    return response[4 * dilation : -4 * dilation] if is_trimmed else response


def summarize_excess(excess, summary):
    if summary == "place":
        return (np.flatnonzero(excess > 0).mean() + 0.5) / len(excess) if excess.max() > 0 else 0.5
    return np.mean(excess > 0) if summary == "share" else np.sqrt(excess.clip(0).mean())


def compute_convolution(samples, of, kernel, dilation, padded, summary, threshold):
    values = compute_view(samples, of)

    def compute_signed_responses(shape):
        return np.sign(threshold) * compute_responses(
            values - values.mean(), shape, dilation, padded
        )

    excess = compute_signed_responses(kernel) - abs(threshold) * values.std()
    if summary != "wins":
        return summarize_excess(excess, summary)
    # The 84 kernels, taken with a stride of 37, form twelve groups of seven.
    shapes = ["".join(taps) for taps in combinations("012345678", 3)]
    groups = np.reshape([shapes[37 * i % 84] for i in range(84)], (12, 7))
    [group] = [group for group in groups if kernel in group]
    best = np.max([compute_signed_responses(member) for member in group], axis=0)
    return np.sqrt(np.mean((excess > 0) & (compute_signed_responses(kernel) > best - 1e-9)))


def compute_polynomial(samples, term):
    curvature, slope, _ = fit = np.polyfit(np.linspace(-0.5, 0.5, len(samples)), samples, 2)
    terms = {"mean": samples.mean(), "slope": slope, "curvature": curvature}
    return terms.get(term, np.polyval(fit, 0.5))


@pytest.mark.parametrize(
    ("name", "reference", "params", "tolerance"),
    [
        ("sample", compute_sample, build_sample_settings(100, 30), 1e-12),
        ("interval_quantile", compute_interval_quantile, build_interval_settings(100, 4, 8), 1e-12),
        # Convolutions work on samples rounded to 24 bits.
        ("convolution", compute_convolution, build_convolution_settings(100, 600), 1e-4),
        ("polynomial", compute_polynomial, [{"term": term} for term in TERMS], 1e-10),
    ],
)
def test_family_matches_reference(name, reference, params, tolerance):
    actual = Plan.build({"value": {name: params}}).compute(to_signals(SERIES))
    expected = [[reference(samples, **entry) for entry in params] for samples in SERIES]
    np.testing.assert_allclose(actual, expected, atol=tolerance)


def test_zero_padding_changes_no_interval_or_convolution():
    settings = {
        "interval_quantile": build_interval_settings(100, 4, 8),
        "convolution": build_convolution_settings(100, 200),
    }
    padded = [np.pad(samples, (0, 50)) for samples in SERIES]
    np.testing.assert_array_equal(*(tsclf.extract_features(x, settings) for x in (padded, SERIES)))


def make_random_walks(lengths, seed=0):
    """Return three channels whose scales differ by orders of magnitude."""
    rng = np.random.default_rng(seed)
    channels = {
        name: Channel.from_series([scale * (50 + rng.normal(size=n).cumsum()) for n in lengths])
        for name, scale in (("x", 1e-9), ("y", 1), ("z", 1e6))
    }
    return Signals(np.arange(len(lengths)), channels)


@pytest.fixture(scope="module")
def joint_plan():
    sample, summaries = make_random_walks([70] * 20), ("share", "excess", "place")
    features = fit_convolution_features(sample, 400)
    features += fit_convolution_features(sample, 300, 1, of="slope", summaries=summaries)
    return Plan((*features, *build_correlation_features(["z", "x", "y"], 10)))


def test_joint_features_match_reference(joint_plan):
    signals = make_random_walks([3, 33, 64, 70, 150], seed=1)
    for row, values in enumerate(joint_plan.compute(signals)):
        for feature, actual in zip(joint_plan.features, values, strict=True):
            p = feature.params
            series = [
                compute_view(signals.channels[name][row], p["of"]) for name in feature.channels
            ]
            if feature.calculator == "channel_correlation":
                assert actual == pytest.approx(np.corrcoef(series)[0, 1])
                continue
            mix = sum(w * (x - x.mean()) for w, x in zip(p["weights"], series, strict=True))
            excess = (
                compute_responses(mix, p["kernel"], p["dilation"], p["padded"]) - p["threshold"]
            )
            # A mix is rounded, so a response within 6e-5 above the threshold may not count.
            bounds = sorted(summarize_excess(excess - margin, p["summary"]) for margin in (0, 6e-5))
            assert bounds[0] - 1e-12 <= actual <= bounds[1] + 1e-12


def test_fitted_thresholds_spread_over_the_responses_of_training_series(joint_plan):
    fractions = (
        joint_plan.select_columns(range(400)).compute(make_random_walks([70] * 20)).mean(axis=0)
    )
    np.testing.assert_allclose(
        np.quantile(fractions, [0.25, 0.5, 0.75]), [0.25, 0.5, 0.75], atol=0.08
    )
    assert {len(feature.channels) for feature in joint_plan.features} == {1, 2, 3}


def test_joint_features_are_bit_identical_in_any_batch_or_subset(joint_plan):
    signals = make_random_walks([150, 1, 0, 70, 33, 70], seed=2)
    signals.channels["y"].values[-1] = np.inf
    values = joint_plan.compute(signals)
    single_rows = [joint_plan.compute(signals[[row]]) for row in range(len(signals))]
    np.testing.assert_array_equal(np.concatenate(single_rows), values)
    columns = np.random.default_rng(0).permutation(len(joint_plan.names))[:50]
    np.testing.assert_array_equal(
        joint_plan.select_columns(columns).compute(signals), values[:, columns]
    )
    assert np.isnan(values[-1]).tolist() == ["y" in f.channels for f in joint_plan.features]
    assert joint_plan.compute(signals[:0]).shape == (0, len(joint_plan.names))


def test_fitted_constants_are_stored_compactly_and_described(joint_plan):
    assert Plan.from_dict(json.loads(json.dumps(joint_plan.to_dict()))) == joint_plan
    large = Plan(tuple(fit_convolution_features(make_random_walks([70] * 5), 10_000)))
    assert len(json.dumps(large.to_dict())) < 50 * len(large.names)
    assert len({describe(name) for name in joint_plan.names} - set(joint_plan.names)) == len(
        joint_plan.names
    )
    assert {get_category(name) for name in joint_plan.names} == {
        "Short patterns",
        "Relations between channels",
    }


@pytest.mark.parametrize("lengths", [[40, 9, 70], [40, 500]])
def test_merged_channels_are_bit_identical_to_separate_ones(lengths):
    settings = get_preset("efficient") | {
        "sample": build_sample_settings(40, 9),
        "interval_quantile": build_interval_settings(40, 2, 8),
        "convolution": build_convolution_settings(40, 50),
    }
    signals = make_random_walks(lengths)
    separate = np.hstack(
        [Plan.build({name: settings}).compute(signals) for name in signals.channels]
    )
    plan = Plan.build(dict.fromkeys(signals.channels, settings))
    np.testing.assert_array_equal(plan.compute(signals), separate)
    columns = np.random.default_rng(0).permutation(len(plan.names))[:500]
    np.testing.assert_array_equal(
        plan.select_columns(columns).compute(signals), separate[:, columns]
    )
