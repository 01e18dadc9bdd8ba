"""The learners by their name in `members`, and the predictors by their kind in a model file.

Entries are import paths, so that prediction imports only the predictors of its model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

from tsclf.core.config.model import ModelConfig
from tsclf.core.errors import InputError, format_option, format_suggestion
from tsclf.execution import Executor
from tsclf.features.defaults import CONVOLUTIONS, SUMMARIES
from tsclf.learners.base import Learner, LearnerContext, LoadContext, Predictor
from tsclf.learners.objective import Objective
from tsclf.learners.problem import TrainingProblem
from tsclf.learners.scaler import Scaler


class MemberSpec(NamedTuple):
    factory: str
    """A function from a `LearnerContext` to a list of learners."""
    required_family: str | None = None


MEMBERS = {
    "lightgbm": MemberSpec("tsclf.learners.lightgbm.learner:create_learners"),
    "linear": MemberSpec("tsclf.learners.ridge:create_learners"),
    "network": MemberSpec("tsclf.learners.mlp:create_learners"),
    "convolution_network": MemberSpec("tsclf.learners.mlp:create_family_learners", CONVOLUTIONS),
    "summary": MemberSpec("tsclf.learners.summary:create_learners", SUMMARIES),
}
PREDICTORS = {
    "trees": "tsclf.learners.lightgbm.predictor:TreePredictor",
    "dense": "tsclf.learners.dense:DensePredictor",
    "scikit-learn": "tsclf.learners.sklearn_adapter:EstimatorPredictor",
}

_MIN_SUMMARY_INPUTS = 12


def validate_members(config: ModelConfig, objective: Objective) -> None:
    for member in config.members or ():
        if isinstance(member, str):
            if member not in MEMBERS:
                hint = format_suggestion(member, MEMBERS)
                raise InputError(f"{format_option('members', member)} names no learner. {hint}")
        elif not objective.supports_estimator(member):
            raise InputError(f"members holds {member!r}, which cannot predict this kind of target.")


def create_learners(
    problem: TrainingProblem,
    family_sizes: Mapping[str, int],
    side_input_count: int,
    executor: Executor,
) -> list[Learner]:
    """Create the learners of `config.members`, or the defaults of the size profile."""
    summary_count = family_sizes.get(SUMMARIES, 0) + side_input_count
    has_many_summaries = summary_count >= _MIN_SUMMARY_INPUTS or problem.task.favors_summaries
    members: Any = problem.config.members
    if members is None:
        members = _get_default_members(problem, family_sizes, has_many_summaries)
    context = LearnerContext(problem, list(members), family_sizes, has_many_summaries, executor)
    learners = []
    for member in members:
        group = _create_member_learners(member, context)
        if isinstance(members, dict):  # The learners of one member share its weight.
            factor = members[member] / sum(learner.prior_weight for learner in group)
            group = [replace(each, prior_weight=each.prior_weight * factor) for each in group]
        learners += group
    return learners


def _get_default_members(
    problem: TrainingProblem, family_sizes: Mapping[str, int], has_many_summaries: bool
) -> list[str]:
    if not family_sizes:
        return ["lightgbm"]
    profile = problem.profile
    names = profile.holdout_members if len(problem.splits.pairs) == 1 else profile.members
    # `max_features` also limits the learners that would take a whole family.
    families = set() if problem.config.max_features else set(family_sizes)
    if profile.is_small and not has_many_summaries:  # A ridge model covers the summaries.
        families.discard(SUMMARIES)
    return [name for name in names if MEMBERS[name].required_family in {None, *families}]


def _create_member_learners(member: Any, context: LearnerContext) -> list[Learner]:
    if not isinstance(member, str):
        from tsclf.learners.sklearn_adapter import create_estimator_learner

        return [create_estimator_learner(member)]
    factory, family = MEMBERS[member]
    if family and family not in context.family_sizes:
        raise InputError(f"The learner {member!r} needs {family!r} in {format_option('features')}.")
    return resolve_name(factory)(context)


def dump_predictor(predictor: Predictor) -> dict[str, Any]:
    common = {"scaler": predictor.scaler.to_state(), "priors": predictor.priors}
    return {"kind": predictor.kind} | common | predictor.to_state()


def load_predictor(
    state: Mapping[str, Any], objective: Objective, trusted_types: Sequence[str] = ()
) -> Predictor:
    scaler = Scaler.from_state(state["scaler"])
    context = LoadContext(scaler, state["priors"], objective, trusted_types)
    return resolve_name(PREDICTORS[state["kind"]]).from_state(state, context)
