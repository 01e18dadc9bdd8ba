"""A loss that LightGBM lacks. One booster then serves all outputs, which share its bins."""

import lightgbm
import numpy as np

from tsclf.core.signals import Floats
from tsclf.learners.objective import Objective, Targets

CUSTOM = "custom"
"""The `objective` in `Objective.lightgbm_parameters` that selects `CustomLoss`."""


class CustomLoss:
    """LightGBM starts such a loss at scores of 0, so `initial_scores` are added here."""

    def __init__(self, objective: Objective, targets: Targets, weights: Floats) -> None:
        # LightGBM stores its scores by output.
        self.objective, self.targets = objective, np.asfortranarray(targets)
        self.weights = weights[:, None].astype(np.float32)
        priors = objective.compute_priors(targets, weights, smoothing=0.5)
        self.initial_scores = objective.compute_initial_scores(priors)

    def __call__(self, raw: Floats, dataset: lightgbm.Dataset) -> tuple[Floats, Floats]:
        # LightGBM takes derivatives in float32.
        scores = np.add(raw.reshape(len(self.targets), -1), self.initial_scores, dtype=np.float32)
        gradients, hessians = self.objective.compute_derivatives(scores, self.targets)
        return (gradients * self.weights).squeeze(), (hessians * self.weights).squeeze()

    def add_round(self, booster: lightgbm.Booster) -> None:
        """The leaves of the first round absorb `initial_scores`, as for LightGBM's own losses."""
        is_first = booster.current_iteration() == 0
        booster.update(fobj=self)
        for tree in booster.dump_model()["tree_info"] if is_first else ():
            index = tree["tree_index"]
            for leaf in range(tree["num_leaves"]):
                value = booster.get_leaf_output(index, leaf) + self.initial_scores[index]
                booster.set_leaf_output(index, leaf, value)


def prepare_loss(
    objective: Objective, targets: Targets, weights: Floats
) -> tuple[Targets, CustomLoss | None]:
    """Return the labels for a `lightgbm.Dataset`, and the loss unless LightGBM computes it."""
    if objective.lightgbm_parameters["objective"] != CUSTOM:
        return targets, None
    return np.zeros(len(targets)), CustomLoss(objective, targets, weights)
