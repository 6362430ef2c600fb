"""Arrays of one length in a file that is written once, and read a slice at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Columns(NamedTuple):
    """Small enough to send to a worker, which must see `path`. A column may be None."""

    path: Path
    length: int
    dtypes: list[np.dtype[Any] | None]

    @classmethod
    def write(cls, path: Path, columns: Iterable[NDArray[Any] | None]) -> Columns:
        length, dtypes = 0, list[np.dtype[Any] | None]()
        with path.open("wb") as file:
            for column in columns:
                dtypes.append(None if column is None else column.dtype)
                if column is not None:
                    length = len(column)
                    file.write(np.ascontiguousarray(column).data)
        return cls(path, length, dtypes)

    def read(self, rows: range | None = None) -> list[Any]:
        rows = range(self.length) if rows is None else rows
        columns = list[Any]()
        with self.path.open("rb") as file:
            start = 0
            for dtype in self.dtypes:
                if dtype is None:
                    columns.append(None)
                    continue
                file.seek(start + rows.start * dtype.itemsize)
                columns.append(np.fromfile(file, dtype, len(rows)))
                start += self.length * dtype.itemsize
        return columns

    def first_mapped(self) -> NDArray[np.int64]:
        """The first column, which holds times, to search in without reading it."""
        return np.memmap(self.path, np.int64, "r", shape=self.length)
