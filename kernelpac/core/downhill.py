"""Search a grid of settings without trying all of them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

Setting = TypeVar("Setting")
Trial = TypeVar("Trial")


def downhill(
    grid: Sequence[Setting],
    trial_of: Callable[[Setting], Trial],
    height: Callable[[Trial], float],
    start: int = 0,
) -> Trial:
    """The lowest trial along a ``grid`` on which the height falls and then rises.

    The walk begins at position ``start``, and tries no setting twice.

    Examples
    --------
    >>> downhill([1, 2, 3, 4], lambda x: (x - 2) ** 2, height=float)
    0
    """

    @cache
    def trial_at(position: int) -> Trial:
        return trial_of(grid[position])

    position = start
    while True:
        neighbours = range(max(position - 1, 0), min(position + 2, len(grid)))
        lowest = min(neighbours, key=lambda neighbour: height(trial_at(neighbour)))
        if lowest == position:
            return trial_at(position)
        position = lowest
