"""Evaluates a classifier's windows as episodes."""

import numpy as np
import pandas as pd

from tsclf.core.records import Predictions
from tsclf.core.signals import Indices
from tsclf.episodes import EpisodeSpans, score_episodes
from tsclf.explain import FittedModel
from tsclf.io import Source
from tsclf.metrics.labels import format_labels
from tsclf.report.blocks import Section
from tsclf.report.episodes import build_episode_section
from tsclf.report.inputs import EvaluationContext
from tsclf.store.directory import build_id_columns


def evaluate_episodes(
    model: FittedModel, source: Source, labelled: Predictions, context: EvaluationContext
) -> Section:
    """Smooth all windows as `predict` does, including unlabelled ones, and score `labelled`."""
    finder = model.decision.create_episode_finder(source.schema, context.min_duration)
    complete = context.predict_all_series() if context.predict_all_series else labelled
    all_keys, labelled_keys = (
        build_id_columns(p.series.ids, p.series.keys) for p in (complete, labelled)
    )
    raw_codes = model.decision.predict_codes(complete.values, all_keys)
    smoothed_codes = finder.find(all_keys, complete.values, raw_codes).codes
    all_index, labelled_index = (
        pd.MultiIndex.from_frame(keys[["id", "end"]]) for keys in (all_keys, labelled_keys)
    )
    labelled_rows = all_index.get_indexer(labelled_index)
    spans = EpisodeSpans.from_windows(labelled_keys, finder.schema, finder.centred)

    output_names = np.array(format_labels(model.decision.output_labels))
    labels = format_labels(labelled.series.frame["label"])
    names = pd.Index(output_names).union(pd.unique(np.array(labels)), sort=False)
    truth = names.get_indexer(labels)
    raw, smoothed = (
        names.get_indexer(output_names[codes[labelled_rows]])
        for codes in (raw_codes, smoothed_codes)
    )

    def to_episodes(codes: Indices) -> pd.DataFrame:
        first_rows, last_rows = spans.find_runs(codes)
        return spans.to_frame(first_rows, last_rows).assign(label=names[codes[first_rows]])

    return build_episode_section(
        score_episodes(spans, truth, smoothed, list(names)),
        *map(to_episodes, (truth, smoothed, raw)),
        delay_unit="s" if spans.seconds_per_unit else "rows",
        accuracy={"windows": np.mean(raw == truth), "episodes": np.mean(smoothed == truth)},
    )
