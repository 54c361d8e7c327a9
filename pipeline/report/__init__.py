"""Comparisons, tables, plots and pages, for any runs."""
