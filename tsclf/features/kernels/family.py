"""A kernel family: calculators that share one kernel, and the job table that the kernel reads.

A kernel loops over series, and for each over its jobs. A job is a record with the `column` to fill,
the calculator (`op`), its definition's `version` and its parameters by name. Jobs are sorted, and
`is_group_start` marks the first of the jobs whose `shared` parameters are equal, so that their
intermediate result is computed once.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from tsclf.core.signals import Floats
from tsclf.features.feature import Feature
from tsclf.features.kernels.batch import Records, SeriesBatch

Step = Callable[[SeriesBatch, Floats], None]
Run = Callable[[Records, SeriesBatch, Floats], None]


class KernelParameter(NamedTuple):
    """The values that a kernel accepts for a parameter, and their encoding in a job."""

    accepts: Callable[[Any], Any]
    dtype: type
    encode: Callable[[Any], Any] = lambda value: value


def build_integer_parameter(minimum: int, maximum: int = 2**31) -> KernelParameter:
    return KernelParameter(
        lambda value: isinstance(value, Integral) and minimum <= int(value) <= maximum, int
    )


def build_float_parameter(minimum: float = -np.inf, maximum: float = np.inf) -> KernelParameter:
    return KernelParameter(
        lambda value: isinstance(value, Real) and minimum <= float(value) <= maximum, float
    )


def build_enum_parameter(options: Any) -> KernelParameter:
    """Accept the name of a member of the enum `options`."""
    names = options.__members__
    return KernelParameter(lambda value: isinstance(value, str) and value in names, int, names.get)


BOOLEAN_PARAMETER = KernelParameter(
    lambda value: isinstance(value, Integral | np.bool_), bool, bool
)


class KernelFamily:
    """`calculators` gives the parameters of each, and `run` fills a block from the jobs."""

    def __init__(
        self,
        run: Run,
        calculators: Mapping[str, Mapping[str, KernelParameter]],
        shared: tuple[str, ...] = (),
    ) -> None:
        self.run = run
        self.calculators = calculators
        self.shared = shared
        self.ops: Any = IntEnum("Op", list(calculators))  # type: ignore[misc]
        types = {name: p.dtype for params in calculators.values() for name, p in params.items()}
        self._sorted_by = list(dict.fromkeys([*shared, "op", *types, "version"]))
        types |= {"op": int, "version": int, "column": int, "is_group_start": bool}
        fields = [(name, types[name]) for name in (*self._sorted_by, "column", "is_group_start")]
        self._dtype = np.dtype(fields, align=True)

    def supports(self, calculator: str, params: Mapping[str, Any]) -> bool:
        """Return whether the kernel computes this feature. tsfresh computes or rejects others."""
        parameters = self.calculators[calculator]
        return params.keys() == parameters.keys() and all(
            parameters[k].accepts(params[k]) for k in parameters
        )

    def compile(self, features: Mapping[int, Feature]) -> Step:
        """Return the function that fills these columns."""
        rows = []
        for column, feature in features.items():
            parameters = self.calculators[feature.calculator]
            values = {
                name: parameters[name].encode(value) for name, value in feature.params.items()
            }
            values |= {"op": self.ops[feature.calculator], "version": feature.version}
            rows.append((*(values.get(name, 0) for name in self._sorted_by), column))
        rows.sort()
        keys = [row[: len(self.shared)] for row in rows]
        jobs = [(*row, i == 0 or keys[i] != keys[i - 1]) for i, row in enumerate(rows)]
        return partial(self.run, np.array(jobs, self._dtype))
