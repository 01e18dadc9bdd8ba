"""The scores, curves and thresholds of a choice among classes.

Classification makes one such choice per series, and multilabel a binary one per label.
"""
