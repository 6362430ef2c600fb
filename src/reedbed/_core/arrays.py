"""The sorts of array that the packages pass around."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Floats32 = NDArray[np.float32]
type Integers = NDArray[np.int64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Octets = NDArray[np.uint8]


def rows_by_code(codes: NDArray[np.integer[Any]], count: int) -> list[Indices]:
    """The rows that hold each code from 0 to `count` - 1, ascending."""
    narrow = codes.astype(np.min_scalar_type(count), copy=False)  # numpy radix-sorts these.
    order = np.argsort(narrow, kind="stable")
    return np.split(order, np.bincount(codes, minlength=count).cumsum())[:count]


def record(*fields: Any, default: type = np.float64) -> np.dtype[Any]:
    """A record type whose fields are attributes, to a kernel and to plain Python alike.

    A field that is only a name has the `default` type. There is no padding, which would carry
    stray bytes into saved files.
    """
    typed = [(field, default) if isinstance(field, str) else field for field in fields]
    return np.dtype((np.record, typed))


def joined_records(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    # Joined as bytes: numpy would copy field by field, and give the result a new dtype object.
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
