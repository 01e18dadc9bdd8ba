"""The learners on each channel's summaries, which often beat thousands of features on a trend."""

from tsclf.core.config.model import NetworkConfig
from tsclf.features.defaults import SUMMARIES
from tsclf.learners.base import Learner, LearnerContext
from tsclf.learners.lightgbm.learner import LightGBMLearner
from tsclf.learners.mlp import NetworkLearner

_NETWORK_SETTINGS = NetworkConfig(hidden=[64, 32], noise=0.4)


def create_learners(context: LearnerContext) -> list[Learner]:
    trees = LightGBMLearner("summary (trees)", SUMMARIES)
    if context.problem.profile.is_small or not context.has_many_summaries:
        return [trees]
    return [trees, NetworkLearner("summary (network)", SUMMARIES, settings=_NETWORK_SETTINGS)]
