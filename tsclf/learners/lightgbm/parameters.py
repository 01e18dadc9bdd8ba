"""Validation of LightGBM parameters, which LightGBM itself would silently ignore or misread.

Only a parameter that is known to take effect here is accepted.
"""

from collections.abc import Callable, Mapping
from typing import Any

from tsclf.core.errors import InputError, format_suggestion
from tsclf.learners.lightgbm.internals import get_primary_names

Settings = Mapping[str, Any]

_UNCONDITIONAL = """
    num_iterations early_stopping_round learning_rate num_leaves max_depth min_data_in_leaf
    min_sum_hessian_in_leaf min_gain_to_split max_delta_step lambda_l1 lambda_l2 path_smooth
    feature_fraction feature_fraction_bynode feature_fraction_seed extra_trees data_sample_strategy
    cegb_penalty_split boost_from_average max_bin min_data_in_bin bin_construct_sample_cnt
    data_random_seed use_missing zero_as_missing feature_pre_filter enable_bundle is_enable_sparse
    use_quantized_grad force_col_wise force_row_wise histogram_pool_size deterministic device_type
    verbosity
"""


def _is_goss(given: Settings) -> bool:
    return given.get("data_sample_strategy") == "goss"


def _is_bagging(given: Settings) -> bool:
    return given.get("bagging_fraction", 1) != 1 and given.get("bagging_freq") != 0


_CONDITIONS: list[tuple[str, str, Callable[[Settings], Any]]] = [
    ("top_rate other_rate", 'data_sample_strategy = "goss"', _is_goss),
    (
        "bagging_fraction",
        "a bagging_freq above 0, and no goss",
        lambda given: given.get("bagging_freq") != 0 and not _is_goss(given),
    ),
    ("bagging_freq", "a bagging_fraction below 1", _is_bagging),
    ("bagging_seed", "bagging or goss", lambda given: _is_bagging(given) or _is_goss(given)),
    ("extra_seed", "extra_trees = true", lambda given: given.get("extra_trees")),
    ("cegb_tradeoff", "a cegb_penalty_split", lambda given: given.get("cegb_penalty_split")),
    (
        "num_grad_quant_bins quant_train_renew_leaf stochastic_rounding",
        "use_quantized_grad = true",
        lambda given: given.get("use_quantized_grad"),
    ),
    (
        "gpu_platform_id gpu_device_id gpu_use_dp num_gpu",
        "a device_type that is a GPU",
        lambda given: given.get("device_type", "cpu") != "cpu",
    ),
    ("poisson_max_delta_step", 'loss = "poisson"', lambda given: given["loss"] == "poisson"),
]
_REQUIREMENTS = {
    name: (requirement, is_met)
    for names, requirement, is_met in _CONDITIONS
    for name in names.split()
}
_ACCEPTED = [*_UNCONDITIONAL.split(), *_REQUIREMENTS]
_REPLACEMENTS = {
    "seed": "random_state",
    "num_threads": "jobs (n_jobs in an estimator)",
    "objective": "task and loss",
    "is_unbalance": "class_weight",
    "scale_pos_weight": "class_weight",
    "pos_bagging_fraction": "sampler",
    "neg_bagging_fraction": "sampler",
    "weight_column": "sample_weight",
}


def validate_parameters(given: Settings, loss: str) -> None:
    for name in given:
        if name not in _ACCEPTED:
            raise InputError(_describe_rejection(name))
    for name, (requirement, is_met) in _REQUIREMENTS.items():
        if name in given and not is_met({**given, "loss": loss}):
            raise InputError(
                f"The LightGBM parameter {name!r} would have no effect. It needs {requirement}."
            )
    for name, minimum in (("num_iterations", 1), ("early_stopping_round", 0)):
        value = given.get(name, minimum)
        if not hasattr(value, "__index__") or value < minimum:
            raise InputError(
                f"The LightGBM parameter {name!r} must be an integer >= {minimum}; got {value!r}."
            )


def merge_parameters(defaults: Settings, given: Settings) -> dict[str, Any]:
    """Override `defaults` with `given`, and add what those parameters need to take effect."""
    implied: dict[str, Any] = {}
    if "bagging_fraction" in given:
        implied["bagging_freq"] = 1
    if given.get("force_row_wise"):
        implied["force_col_wise"] = False
    return {**defaults, **implied, **given}


def _describe_rejection(name: str) -> str:
    primary = get_primary_names().get(name)
    if primary in _ACCEPTED:
        return f"The LightGBM parameter {name!r} is an alias. Write {primary!r}."
    if replacement := _REPLACEMENTS.get(primary or name):
        return f"The LightGBM parameter {name!r} is set by tsclf. Use {replacement}."
    if primary is not None:
        return f"The LightGBM parameter {name!r} is set by tsclf or has no effect. Leave it out."
    return f"Unknown LightGBM parameter {name!r}. {format_suggestion(name, _ACCEPTED)}"
