"""Finding copies of one picture: `signatures` summarises, `comparison` tests a pair, `grouping` searches."""

from kernelpac.images.copies.grouping import find_copies, group_copies

__all__ = ["find_copies", "group_copies"]
