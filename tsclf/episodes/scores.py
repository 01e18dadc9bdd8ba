"""Scores of predicted episodes against the true episodes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsclf.core.signals import Indices
from tsclf.episodes.spans import EpisodeSpans


def score_episodes(
    spans: EpisodeSpans, truth: Indices, predicted: Indices, classes: Sequence[str]
) -> pd.DataFrame:
    """Return a row per class and a total row, from the true and predicted code of each window.

    A true episode is detected if any of its windows is correct, and its delay is the time to the
    first such window. A predicted episode without a correct window is a false alarm.
    """
    is_correct, durations = truth == predicted, spans.durations
    elapsed = np.cumsum(durations) - durations
    hours = durations.sum() / 3600 if spans.seconds_per_unit else np.nan

    true_firsts, _ = spans.find_runs(truth)
    first_correct_times = np.minimum.reduceat(np.where(is_correct, elapsed, np.inf), true_firsts)
    delays = first_correct_times - elapsed[true_firsts]
    predicted_firsts, _ = spans.find_runs(predicted)
    is_false = ~np.logical_or.reduceat(is_correct, predicted_firsts)

    def score_classes(name: str, codes: Sequence[int]) -> dict[str, object]:
        class_delays = delays[np.isin(truth[true_firsts], codes)]
        alarms = is_false[np.isin(predicted[predicted_firsts], codes)]
        detected_delays = class_delays[np.isfinite(class_delays)]
        return {
            "class": name,
            "true": len(class_delays),
            "predicted": len(alarms),
            "found": len(detected_delays),
            "missed": len(class_delays) - len(detected_delays),
            "false_alarms": int(alarms.sum()),
            "false_alarms_per_hour": alarms.sum() / hours,
            "delay": np.median(detected_delays) if len(detected_delays) else np.nan,
        }

    rows = [score_classes(name, [code]) for code, name in enumerate(classes)]
    return pd.DataFrame([*rows, score_classes("all", range(len(classes)))])
