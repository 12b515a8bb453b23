"""Passes over the rows: memory limits, memory maps, Dask and progress, each handled once."""

from kernelpac.blocks.progress import progress_to, stage, track
from kernelpac.blocks.rows import Rows

__all__ = ["Rows", "progress_to", "stage", "track"]
