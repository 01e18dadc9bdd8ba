"""Feature tables, in memory or as files that later runs reuse."""

from tsclf.store.datasets import Dataset, MemoryDataset, StoredDataset
from tsclf.store.extraction import (
    extract_to_directory,
    extract_to_store,
    prune_store,
)
from tsclf.store.tables import FeatureTable, MemoryTable, StoredTable

__all__ = [
    "Dataset",
    "FeatureTable",
    "MemoryDataset",
    "MemoryTable",
    "StoredDataset",
    "StoredTable",
    "extract_to_directory",
    "extract_to_store",
    "prune_store",
]
