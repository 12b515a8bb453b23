"""Recognise training rows that come back as test data, where they would void a certificate."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any

import numpy as np

from kernelpac.blocks import Rows
from kernelpac.estimators.inputs import preprocessed
from kernelpac.notices import OverlapWarning, warn

_KEPT = 1000


def fingerprint(rows: Any, preprocessor: Any = None) -> list[str]:
    """The rows' smallest digests: a uniform sample of them that any other set can be checked against.

    A table is digested as the fitted ``preprocessor`` encodes it, so its format does not matter.
    """
    return _smallest(_digests(rows, preprocessor, _smallest))


def warn_of_overlap(training: list[str], rows: Any, name: str, preprocessor: Any = None) -> None:
    """Give a notice if a fair share of ``rows`` is among those behind the fingerprint ``training``."""
    # A full fingerprint knows nothing of digests beyond its last.
    last, known = training[-1] if len(training) >= _KEPT else "f" * 16, set(training)
    comparable = _digests(rows, preprocessor, lambda digests: [d for d in digests if d <= last])
    share = sum(digest in known for digest in comparable) / max(len(comparable), 1)
    if share >= 0.01:
        warn(
            OverlapWarning(
                f"About {share:.0%} of {name} is identical to data that the model was trained on. If those "
                f"are the same items, the error measured on them is too low and its bounds are void: use "
                f"fresh data."
            )
        )


def _smallest(digests: list[str]) -> list[str]:
    return sorted(set(digests))[:_KEPT]


def _digests(rows: Any, preprocessor: Any, chosen: Callable[[list[str]], list[str]]) -> list[str]:
    def of_block(block: np.ndarray) -> list[str]:
        return chosen([blake2b(row.tobytes(), digest_size=8).hexdigest() for row in block.astype("<f8")])

    return [digest for block in preprocessed(Rows(rows), preprocessor).each(of_block) for digest in block]
