"""The types, settings, errors and paths that every layer uses."""
