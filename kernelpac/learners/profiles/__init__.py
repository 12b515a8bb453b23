"""Describe the clusters of a table in its own columns and units. Nothing here is certified."""
