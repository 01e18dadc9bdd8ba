"""Support for nested parameters, a Dask Client as a parameter, and domain defaults."""

from collections.abc import Mapping
from typing import Any, Self

from sklearn.base import BaseEstimator

from tsclf.core.config.model import ModelConfig
from tsclf.core.domain import get_domain
from tsclf.core.signals import Schema
from tsclf.core.task_registry import get_task_defaults

_TABLES = ("lightgbm", "network")


class ClusterEstimator(BaseEstimator):
    """An estimator whose `scheduler` may be a Dask Client, which is a live connection.

    A clone shares the connection. A pickle omits it, and uses the local cores.
    """

    scheduler: Any

    def __sklearn_clone__(self) -> Self:
        copy = object.__new__(type(self))
        copy.__dict__.update(vars(self), scheduler=None)
        return BaseEstimator.__sklearn_clone__(copy).set_params(scheduler=self.scheduler)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state if isinstance(self.scheduler, str) else state | {"scheduler": None}


class NestedParameters(BaseEstimator):
    """Lets `lightgbm__num_leaves` name one entry of the `lightgbm` table, as in a grid search."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, and with `deep` each entry of `lightgbm` and `network` too."""
        params = super().get_params(deep)
        tables = [name for name in _TABLES if deep and isinstance(params[name], Mapping)]
        return params | {f"{t}__{key}": value for t in tables for key, value in params[t].items()}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, or single entries such as `lightgbm__num_leaves`."""
        nested = [name for name in params if name.startswith(tuple(f"{t}__" for t in _TABLES))]
        super().set_params(**{name: v for name, v in params.items() if name not in nested})
        for name in nested:
            table, _, key = name.partition("__")
            setattr(self, table, {**(getattr(self, table) or {}), key: params[name]})
        return self


def build_model_config(given: Mapping[str, Any], schema: Schema | None, origin: str) -> ModelConfig:
    """Return the `given` settings, completed by the defaults of the data's domain and task."""
    explicit = ModelConfig.from_values(given, origin).get_explicit_values()
    defaults = get_domain(schema).get_model_defaults(Schema() if schema is None else schema)
    defaults = {**defaults, **get_task_defaults(schema.task if schema else None)}
    tables = {t: defaults[t] | explicit.get(t, {}) for t in _TABLES if t in defaults}
    return ModelConfig.from_values(defaults | explicit | tables, origin)
