"""The default model settings for ECG records."""

from collections.abc import Sequence
from typing import Any

_BEAT_SAMPLES = 121

# Each beat class occurs in few patients. Small randomized trees therefore generalize best, and the
# held-out patients are too few for early stopping or calibration.
BEAT_SETTINGS: dict[str, Any] = {
    "features": "none",
    "fdr_level": 1.0,
    "max_features": 0,
    "members": ["lightgbm"],
    "calibrate": False,
    "validation": "group",
    "folds": 5,
    "class_weight": "none",
    "lightgbm": {
        "num_iterations": 120,
        "early_stopping_round": 0,
        "learning_rate": 0.06,
        "num_leaves": 8,
        "extra_trees": True,
        "feature_fraction": 0.25,
        "min_data_in_leaf": 30,
        "lambda_l2": 5.0,
        "max_bin": 63,
    },
}


def build_rhythm_settings(channels: Sequence[str]) -> dict[str, Any]:
    """Return settings whose features do not depend on the beat count or the strip length."""
    from tsclf.features.families.samples import build_sample_settings

    beat = {"sample": build_sample_settings(_BEAT_SAMPLES, _BEAT_SAMPLES // 2)}
    quantiles = {"mean": None, "quantile": [{"q": q} for q in (0.0, 0.1, 0.25, 0.5, 0.9, 1.0)]}
    features = dict.fromkeys(channels, beat) | {
        "intervals": {"autocorrelation": [{"lag": lag} for lag in (1, 2, 3)], "kurtosis": None},
        "likeness": quantiles,
        "noise": quantiles,
        "between": {
            "sample": [{"of": "signal", "position": p, "width": 4} for p in range(0, 40, 4)]
        },
    }
    return {
        "features": features,
        "fdr_level": 1.0,
        "max_features": 0,
        "members": ["lightgbm"],
        "class_weight": "none",
        "lightgbm": {
            "num_iterations": 400,
            "early_stopping_round": 0,
            "learning_rate": 0.06,
            "num_leaves": 31,
            "extra_trees": True,
            "feature_fraction": 0.2,
            "lambda_l2": 3.0,
            "max_bin": 63,
        },
    }


def build_calibrated_settings(beat_channels: Sequence[str]) -> dict[str, Any]:
    """Return the settings for calibrated leads, whose measurements are side columns."""
    # Indices of 8 ms: the P wave, the QRS complex in more detail, and the T wave.
    runs = [(range(10, 32, 2), 2), (range(32, 50), 1), (range(50, 98, 3), 3)]
    samples = [
        {"of": "signal", "position": position, "width": width}
        for positions, width in runs
        for position in positions
    ]
    settings = build_rhythm_settings(())
    settings["features"] |= {channel: {"sample": samples} for channel in beat_channels}
    return settings | {
        "members": {"lightgbm": 0.85, "network": 0.15},
        # A single hold-out would leave its records unused on large data, and folds are cheap here.
        "folds": 5,
        # The columns are highly redundant, so each tree needs only a few of them.
        "lightgbm": {
            "num_iterations": 450,
            "early_stopping_round": 0,
            "learning_rate": 0.04,
            "num_leaves": 8,
            "feature_fraction": 0.02,
            "lambda_l2": 5.0,
            "max_bin": 31,
        },
        "network": {"effort": 0.25, "noise": 0.3},
    }
