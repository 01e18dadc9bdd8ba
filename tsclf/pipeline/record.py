"""The record of a training: its validation, its learners' scores and its warnings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, SeriesMetadata
from tsclf.learners.base import CrossFit, Learner
from tsclf.pipeline.problem import Problem
from tsclf.pipeline.stacking_weights import StackingWeights
from tsclf.validation.duplicates import find_duplicate_clusters


def build_held_out_predictions(problem: Problem, estimates: Floats) -> Predictions:
    """Return the `estimates` of `problem.test_rows` in row order, with each series' `unit`."""
    task, units, order = problem.task, problem.splits.units, problem.test_rows.argsort()
    frame = problem.series.frame if units is None else problem.series.frame.assign(unit=units)
    series = SeriesMetadata(frame).take(problem.test_rows[order])
    return Predictions(
        series, task.classes, task.decode_estimates(estimates[order]), task=task.name
    )


def count_leaked_duplicates(problem: Problem) -> int:
    """Return the number of test rows with a duplicate among their fold's training rows."""
    if (clusters := find_duplicate_clusters(problem.series)) is None:
        return 0
    pairs = problem.splits.pairs
    return sum(int(np.isin(clusters[test], clusters[train]).sum()) for train, test in pairs)


def summarize_learners(
    problem: Problem,
    learners: Sequence[Learner],
    fits: Sequence[CrossFit],
    weights: StackingWeights,
) -> pd.DataFrame:
    task, targets, scores = problem.task, problem.targets[problem.test_rows], []
    for fit in fits:
        priors = np.array(fit.priors)[problem.test_folds]
        offsets = task.invert_link(priors.mean(axis=0) if task.has_ranking_score else priors)
        scores.append(task.score_estimates(task.apply_link(fit.evidence + offsets), targets))
    fractions = weights.learner_weights / (weights.learner_weights.sum() or 1)
    names = [learner.name for learner in learners]
    return pd.DataFrame({"learner": names, "weight": fractions, "score": scores})
