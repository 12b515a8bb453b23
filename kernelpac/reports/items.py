"""The user's items as a report shows them: small pictures, a table's values, or row numbers."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

from kernelpac.datasets.dataset import Dataset
from kernelpac.images.inputs import ImagesLike
from kernelpac.images.thumbnails import thumbnails

# Up to this side PNG is as small as JPEG, whose artefacts would show once the picture is enlarged.
_LOSSLESS_SIDE = 32
# More columns, or longer cells, would make a table wider than the page.
_MOST_COLUMNS = 12
_LONGEST_CELL = 40
# Good enough for a thumbnail, and small enough for hundreds on a page.
_JPEG_QUALITY = 80


@dataclass(frozen=True)
class Tile:
    """One item: its name, and its picture as a data URI if it has one."""

    name: str
    picture: str | None


@dataclass(frozen=True)
class Items:
    """The path or number of each row, and its image or its line of a table if it has one.

    ``lines`` has the file's line for each row number.
    """

    names: Sequence[str] | Sequence[int]
    images: ImagesLike = None
    table: pd.DataFrame | None = None
    lines: Sequence[int] | None = None

    @classmethod
    def of(cls, data: Dataset) -> "Items":
        """The items of a dataset of any kind."""
        return cls(data.items, data.images, data.table, data.lines)

    @property
    def has_images(self) -> bool:
        """Whether each item has a picture."""
        return self.images is not None

    @property
    def noun(self) -> str:
        """What to call several of them."""
        return "images" if self.has_images else "rows"

    def tiles(self, positions: np.ndarray, size: int = 112) -> list[Tile]:
        """The items at ``positions``, with pictures of at most ``size`` pixels a side."""
        names = [item_in_words(self.names[i], self.lines) for i in positions]
        if self.images is None or not names:
            return [Tile(name, None) for name in names]
        if isinstance(self.names[positions[0]], int | np.integer) and self.lines is None:
            # Short enough to fit under a picture.
            names = [f"index {self.names[i]}" for i in positions]
        pictures = thumbnails(self.images, positions, size)
        return [Tile(name, picture_uri(picture)) for name, picture in zip(names, pictures, strict=True)]

    @property
    def columns(self) -> list[str]:
        """The first columns of the table, if there is one."""
        return [] if self.table is None else [str(name) for name in self.table.columns[:_MOST_COLUMNS]]

    def cells(self, positions: np.ndarray | list[int]) -> list[list[str]]:
        """The values in `columns` of the rows at ``positions``, as short text."""
        if self.table is None:
            return [[] for _ in positions]
        shown = self.table.iloc[positions, :_MOST_COLUMNS]
        return [[_cell(value) for value in row] for row in shown.itertuples(index=False, name=None)]


def item_in_words(item: str | int, lines: Sequence[int] | None) -> str:
    """What a reader can find an item by: its name, or else its line in the file, or else its number."""
    if isinstance(item, str):
        return item
    return f"row {item}, counting from 0" if lines is None else f"line {lines[item]}"


def _cell(value: object) -> str:
    if pd.isna(value) is True:
        return "–"
    text = f"{value:.7g}" if isinstance(value, float | np.floating) else str(value)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"


def data_uri(content: bytes, image_format: str) -> str:
    """An image as an address, so that the page needs no other file."""
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def picture_uri(picture: np.ndarray) -> str:
    """An array of bytes, grey or in colour, as a data URI."""
    buffer = io.BytesIO()
    image_format = "png" if max(picture.shape[:2]) <= _LOSSLESS_SIDE else "jpeg"
    Image.fromarray(picture).save(buffer, image_format, quality=_JPEG_QUALITY)
    return data_uri(buffer.getvalue(), image_format)
