"""64-bit digests of rows and of names, which do not depend on how a value is stored.

Model files keep these digests, so the way they are computed must never change.
"""

from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b, shake_128
from typing import TYPE_CHECKING

import numpy as np

from kernelpac.aliases import ColumnLike, RowsLike

if TYPE_CHECKING:
    import pandas as pd

# float64 has this many more bits of mantissa than float32.
_EXTRA_BITS = np.uint64(29)
_ONE = np.uint64(1)


def row_digests(block: RowsLike) -> np.ndarray:
    """A digest of each row of a numeric array, or of a pandas frame whatever the order of its columns."""
    if not hasattr(block, "columns"):
        return np.asarray(_number_codes(block) @ _column_keys(block.shape[1]))
    order = np.argsort([str(name) for name in block.columns], kind="stable")
    numeric = np.array([isinstance(d, np.dtype) and d.kind in "biuf" for d in block.dtypes], dtype=bool)
    codes = np.empty(block.shape, np.uint64)
    codes[:, numeric] = _number_codes(block.iloc[:, numeric].to_numpy(dtype=np.float64))
    for position in np.flatnonzero(~numeric):
        codes[:, position] = _column_codes(block.iloc[:, position])
    return np.asarray(codes[:, order] @ _column_keys(len(order)))


def name_digests(names: ColumnLike) -> np.ndarray:
    """A digest of each name. 7, 7.0, "7" and "007" are one name."""
    return _text_digests(np.asarray(names), _plain_name)


def _text_digests(values: "np.ndarray | pd.Series", spelling: Callable[[object], str]) -> np.ndarray:
    import pandas as pd

    codes, distinct = pd.factorize(values)
    digests = b"".join(_digest(spelling(value).encode(errors="replace")) for value in distinct)
    # A missing value has the code −1, and so takes the zero at the end.
    return np.frombuffer(digests + bytes(8), "<u8")[codes]


def _number_codes(values: np.ndarray) -> np.ndarray:
    """Each number rounded as float32 would round it, but over the whole range of float64."""
    numbers = np.add(values, 0.0, dtype=np.float64)  # Adding zero turns −0.0 into 0.0.
    numbers[np.isnan(numbers)] = np.nan
    bits = numbers.view(np.uint64)
    # Round to the nearest, and a tie to the even one.
    bits += ((bits >> _EXTRA_BITS) & _ONE) + ((_ONE << (_EXTRA_BITS - _ONE)) - _ONE)
    bits >>= _EXTRA_BITS
    # Whole numbers end in many zero bits, which would waste as many bits of the digest.
    bits ^= bits >> np.uint64(20)
    return bits


def _column_codes(column: "pd.Series") -> np.ndarray:
    if column.dtype.kind in "biuf":
        return _number_codes(column.to_numpy(dtype=np.float64, na_value=np.nan))
    return _text_digests(column.astype(str).where(column.notna()), str)


def _column_keys(n_columns: int) -> np.ndarray:
    return np.frombuffer(shake_128(b"kernelpac").digest(8 * n_columns), "<u8") | _ONE


def _plain_name(name: object) -> str:
    text = str(name).strip()
    with suppress(ValueError):
        return str(int(text))
    with suppress(ValueError):
        number = float(text)
        return str(int(number)) if number.is_integer() else repr(number)
    return text


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=8).digest()


def scrambled(keys: np.ndarray) -> np.ndarray:
    """A one-to-one mixing of 64-bit keys, after which they look uniformly random (SplitMix64's last step)."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(keys ^ (keys >> np.uint64(31)))
