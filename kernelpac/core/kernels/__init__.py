"""Kernels, their finite spans, and distances between rows."""
