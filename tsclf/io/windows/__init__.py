"""Recordings cut into windows, from a whole table or from rows as they arrive."""
