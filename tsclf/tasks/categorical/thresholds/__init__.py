"""Tunes a decision rule to meet precision and recall targets."""
