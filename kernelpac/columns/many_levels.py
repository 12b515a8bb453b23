"""Categories with too many levels for indicators, and whole numbers that are such levels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kernelpac.columns.kinds import CategoryColumn, as_levels
from kernelpac.columns.outcomes import MIN_GROUPS, Outcomes

# Fewer whole numbers are within a kernel's reach, however the target jumps between them.
_MIN_CODES = 15
# The target's jumps between neighbouring codes must exceed chance by so many standard errors,
_MIN_JUMP_Z_SCORE = 6
# and have this share of the variance of jumps between any two codes. A measurement has far less.
_MIN_ROUGHNESS = 0.5
# Even a level whose rows all agree is drawn towards the mean, as by this many average rows.
_MIN_SMOOTHING = 0.5
# The variance between levels is taken to be at least this, where the target's own is 1.
_MIN_VARIANCE = 1e-4


@dataclass(frozen=True, eq=False)
class TargetColumn(CategoryColumn):
    """Each common level's mean target, shrunk towards the overall mean, which a rare or unseen level gets."""

    means: np.ndarray
    holds_numbers: bool

    @property
    def suffixes(self) -> list[str]:
        return score_suffixes(self.means.shape[1])

    def encode(self, column: pd.Series) -> np.ndarray:
        return _looked_up(self.means, self.codes(column))

    def examples(self) -> tuple[list[str], np.ndarray]:
        return list(self.levels), self.means


def score_suffixes(n_outputs: int) -> list[str]:
    """The names of a column's estimates of the target: one, or one for each class, the commonest first."""
    return [" score"] if n_outputs == 1 else [f" score {output}" for output in range(n_outputs)]


def learn_target_column(
    name: str, position: int, column: pd.Series, outcomes: Outcomes
) -> tuple[TargetColumn, np.ndarray] | None:
    """The encoder, and the cross-fitted encoding of these rows. None if every level is rare."""
    codes, levels = pd.factorize(as_levels(column), sort=True)
    is_first = outcomes.one_row_per_group(codes)
    is_common = np.bincount(codes[is_first]) >= MIN_GROUPS
    if not is_common.any():
        return None
    codes = np.where(is_common, np.cumsum(is_common) - 1, -1)[codes]
    n_levels = int(is_common.sum())
    is_known = codes >= 0
    within, between = _variances(codes[is_known & is_first], outcomes.targets[is_known & is_first])
    smoothing = max(within / between, _MIN_SMOOTHING) * is_known.sum() / (is_known & is_first).sum()

    def means_of(rows: np.ndarray) -> np.ndarray:
        # Rare levels count towards the overall mean, as one last level.
        levels_of_rows = np.where(is_known, codes, n_levels)[rows]
        offsets = outcomes.targets[rows] - outcomes.targets[rows].mean(axis=0)
        sums = np.column_stack([np.bincount(levels_of_rows, offset, n_levels) for offset in offsets.T])
        counts = np.bincount(levels_of_rows, minlength=n_levels)
        return np.asarray(sums / (counts[:, None] + smoothing))[:n_levels]

    means = means_of(np.ones(len(codes), bool))
    fitted = TargetColumn(name, position, tuple(levels[is_common]), means, column.dtype.kind in "iuf")
    return fitted, outcomes.cross_fitted(lambda rows, held_out: _looked_up(means_of(rows), codes[held_out]))


def are_codes(values: np.ndarray, outcomes: Outcomes) -> bool:
    """Whether whole numbers name things: the target differs by value, as much between neighbours as any."""
    is_present = ~np.isnan(values)
    if (values != np.round(values))[is_present].any():
        return False
    codes = pd.factorize(values, sort=True, use_na_sentinel=False)[0]
    is_first = is_present & outcomes.one_row_per_group(codes)
    is_common = np.bincount(codes[is_first], minlength=codes.max() + 1) >= MIN_GROUPS
    is_used = is_first & is_common[codes]
    if is_common.sum() < _MIN_CODES or 2 * is_used.sum() < is_first.sum():
        return False
    codes = (np.cumsum(is_common) - 1)[codes[is_used]]
    targets = outcomes.targets[is_used]
    counts, means = _counts_and_means(codes, targets)
    within, between = _variances(codes, targets)
    weights = 1 / (1 / counts[1:] + 1 / counts[:-1])
    jumps = weights * np.square(np.diff(means, axis=0)).sum(axis=1)
    excess = jumps.mean() - within
    # By chance a jump is a χ² of variance 2, and shares a level with each of its neighbours.
    standard_error = within * np.sqrt(3 / len(jumps))
    roughness = excess / weights.mean() / (2 * between)
    # One odd value, such as a 0 for "none", makes two large jumps and no code.
    is_widespread = np.sort(jumps)[:-4].mean() > within + excess / 4
    return bool(excess > _MIN_JUMP_Z_SCORE * standard_error and roughness > _MIN_ROUGHNESS and is_widespread)


def _counts_and_means(codes: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(codes)
    return counts, np.column_stack([np.bincount(codes, target) / counts for target in targets.T])


def _variances(codes: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """The targets' variance within a level, and that between the levels' true means."""
    counts, means = _counts_and_means(codes, targets)
    within = np.square(targets - means[codes]).sum() / (len(codes) - len(counts))
    between = targets.var(axis=0, ddof=1).sum() - within
    return float(within), max(float(between), _MIN_VARIANCE)


def _looked_up(means: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.where(codes[:, None] >= 0, means[codes], 0.0)
