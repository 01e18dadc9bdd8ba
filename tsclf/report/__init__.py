"""Task-neutral building blocks of pages, tables and figures."""

from tsclf.report.build import Report

__all__ = ["Report"]
