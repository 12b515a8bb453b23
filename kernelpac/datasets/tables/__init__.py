"""Datasets from tables: the role of each column, and what becomes of gaps."""
