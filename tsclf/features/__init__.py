"""Feature plans, and the code that computes them."""

from tsclf.features.descriptions import describe, get_category
from tsclf.features.plan import Plan
from tsclf.features.presets import PRESETS, get_preset

__all__ = ["PRESETS", "Plan", "describe", "get_category", "get_preset"]
