"""Inference of the schema: the layout, roles, channels, labels and time axis of an input."""
