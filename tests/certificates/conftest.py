"""Fixtures for the tests of certificates."""

import numpy as np
import pytest

from kernelpac.checks.sample import Sample


@pytest.fixture
def sides_by_position(monkeypatch):
    """Hold the split fixed while rows are edited. Otherwise a hash of a row's features picks its side."""
    monkeypatch.setattr(Sample, "keys", lambda sample: np.arange(len(sample), dtype=np.uint64))
