"""Certificates on a partition, and how they are computed."""
