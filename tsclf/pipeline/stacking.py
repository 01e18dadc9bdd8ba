"""Step 5: weight the learners and calibrate their sum, from their evidence on the test rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tsclf.core.signals import Floats, Indices
from tsclf.learners.base import CrossFit, Learner
from tsclf.pipeline.problem import Problem
from tsclf.pipeline.stacking_weights import StackingWeights

_MAX_CALIBRATION_CELLS = 500_000
_UNIT_RANGE = (2, 10)
"""Between these counts of held-out units, the weights go from their prior to their fitted values.

With few units the fold models differ much from the final one, and a joint fit has a high variance.
"""


def fit_stack(
    problem: Problem, learners: Sequence[Learner], fits: Sequence[CrossFit]
) -> tuple[StackingWeights, Floats]:
    """Return the final weights, and the estimates of each test part from cross-fitted weights."""
    task, config, units = problem.task, problem.config, problem.splits.units
    evidence = np.array([fit.evidence for fit in fits])
    prior_weights = np.array([learner.prior_weight for learner in learners])
    step = 1 + evidence[0].size // _MAX_CALIBRATION_CELLS

    def fit_weights(
        mask: Floats, training_rows: Indices, learner_priors: Floats
    ) -> StackingWeights:
        if not config.calibrate:
            offsets = task.invert_link(learner_priors)
            return StackingWeights.from_priors(config.ensemble, prior_weights, offsets)
        targets, weights = problem.targets[training_rows], problem.weights[training_rows]
        offsets = task.invert_link(task.compute_priors(targets, weights, smoothing=0.5))
        indices, rows = np.flatnonzero(mask)[::step], problem.test_rows[mask > 0]
        targets, weights = problem.targets[rows[::step]], problem.weights[rows[::step]]
        # The offset of a model that extrapolates in time does not suit any other model or period.
        fit_offsets = not problem.splits.is_forward
        initial = StackingWeights.from_priors(config.ensemble, prior_weights, offsets)
        fitted = initial.fit(task, evidence[:, indices], targets, weights, fit_offsets)
        unit_count = len(rows if units is None else np.unique(units[rows]))
        if unit_count >= _UNIT_RANGE[1] or not unit_count:
            return fitted
        if config.ensemble == "stack":
            estimates = task.apply_link(evidence[:, indices] + offsets)
            skills = np.array([task.compute_skill(each, targets) for each in estimates])
            initial = StackingWeights.from_priors("stack", prior_weights * skills, offsets)
        return initial.interpolate(fitted, np.interp(unit_count, _UNIT_RANGE, (0, 1)))

    final_mask, *part_masks = problem.tuning_masks
    final_priors = np.mean([predictor.priors for predictor in fits[0].predictors], axis=0)
    final_weights = fit_weights(final_mask, problem.training_rows, final_priors)
    estimates = np.empty(evidence.shape[1:])
    for part, mask in enumerate(part_masks):
        in_part = problem.test_parts == part
        fold = problem.test_folds[in_part.argmax()]
        weights = fit_weights(mask, problem.training_sets[fold], fits[0].priors[fold])
        if task.has_ranking_score and not problem.splits.is_forward:
            # A part with more positives gets a lower offset from the others, which ranks noise
            # below chance. One offset for all series cannot favor any ranking.
            weights = replace(weights, offsets=final_weights.offsets)
        estimates[in_part] = weights.combine_evidence(task, evidence[:, in_part])
    return final_weights, estimates
