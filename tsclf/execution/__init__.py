"""Execution of batches with Dask."""

from tsclf.execution.batches import compute_features
from tsclf.execution.executor import Executor

__all__ = ["Executor", "compute_features"]
