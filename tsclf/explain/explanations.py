"""The features that contribute most to a prediction, with descriptions and reference values."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.domain import get_domain
from tsclf.core.errors import InputError
from tsclf.core.signals import Floats, Indices, Schema
from tsclf.explain.protocols import FittedModel, get_explainer
from tsclf.features import describe


def describe_features(names: Iterable[str], schema: Schema | None) -> list[str]:
    """Describe each feature or side column, with the domain's descriptions where it has any."""
    domain_descriptions = get_domain(schema).get_descriptions()

    def describe_feature(name: str) -> str:
        if (channel := name.partition("__")[0]) == name or channel not in domain_descriptions:
            return domain_descriptions.get(name) or describe(name)
        text = domain_descriptions[channel]
        return f"{describe(name)} ({text[0].lower()}{text[1:].rstrip('.')})"

    return list(map(describe_feature, names))


def explain(
    model: FittedModel,
    values: Floats,
    side: pd.DataFrame | None,
    n: int,
    targets: Indices | None = None,
) -> pd.DataFrame:
    """List the `n` inputs that contribute most to the prediction for each row of `values`.

    `targets` are the reference classes to explain, by default those that the model predicts.
    """
    if n < 1:
        raise InputError(f"n must be >= 1; got {n}.")
    attribution = get_explainer(model).compute_attribution(model, values, side, targets)
    inputs = model.side_encoder.append_side_columns(values, side)
    names = np.array(model.input_names, dtype=object)
    top_inputs = np.argsort(-attribution.sort_keys, kind="stable")[:, :n]
    listed_inputs = np.unique(top_inputs)
    descriptions = np.empty(len(names), dtype=object)
    descriptions[listed_inputs] = describe_features(names[listed_inputs], model.schema)

    columns: dict[str, Any] = dict(attribution.extra_columns)
    rows, medians = np.arange(len(inputs)), model.class_medians
    for rank, indices in enumerate(top_inputs.T, 1):
        columns[f"feature_{rank}"] = names[indices]
        columns[f"contribution_{rank}"] = attribution.contributions[rows, indices]
        columns[f"meaning_{rank}"] = descriptions[indices]
        columns[f"value_{rank}"] = inputs[rows, indices]
        for prefix, classes in attribution.reference_classes.items():
            columns[f"{prefix}_{rank}"] = medians.inputs[classes, indices] if medians else np.nan
    return pd.DataFrame(columns)
