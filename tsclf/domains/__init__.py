"""Kinds of recording that implement the hooks of core/domain.py."""
