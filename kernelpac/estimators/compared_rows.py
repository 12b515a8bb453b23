"""Encoded rows in the form in which they are remembered and compared."""

from functools import partial

import numpy as np
import pandas as pd

from kernelpac.aliases import Transformer
from kernelpac.blocks import Rows
from kernelpac.columns.frames import pandas_if_frame
from kernelpac.columns.free_text import TextColumn
from kernelpac.columns.kinds import as_levels
from kernelpac.core.digests import name_digests
from kernelpac.estimators import inputs
from kernelpac.estimators.table_features import TableFeatures
from kernelpac.learners.rows import n_columns


def with_texts_told_apart(given: Rows, encoded: Rows, encoder: Transformer | None) -> Rows:
    """The ``encoded`` rows, with a digest of each free text that the ``encoder`` reads.

    Texts that share their common words get one score, and a new one would pass for a training row.
    """
    if not isinstance(encoder, TableFeatures):
        return encoded
    texts = [column.position for column in encoder.columns_ if isinstance(column, TextColumn)]
    if not texts:
        return encoded
    positions = Rows(np.arange(len(given)), given.working_memory)
    width = n_columns(encoded) + len(texts)
    return inputs.kept(positions.through(partial(_with_digests, given, encoded, texts), width))


def _with_digests(given: Rows, encoded: Rows, texts: list[int], positions: np.ndarray) -> np.ndarray:
    table = pd.DataFrame(pandas_if_frame(given[positions].raw()), copy=False)
    # Between 0 and 1, as other columns roughly are.
    digests = [name_digests(as_levels(table.iloc[:, at])) / 2.0**64 for at in texts]
    return np.column_stack([encoded[positions].collect(), *digests])
