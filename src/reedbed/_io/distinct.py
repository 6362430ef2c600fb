"""Working on each distinct row of a table once, as names and spellings repeat a great deal."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

FEW_ROWS = 2000  # Up to here, sorting costs less than starting polars' query engine.


class Distinct:
    """`rows` are the distinct rows of a frame, in order of appearance."""

    def __init__(self, frame: pl.DataFrame) -> None:
        hashes = frame.hash_rows()  # Several times faster to match than the text itself.
        self._hashes = hashes.to_numpy()
        if len(frame) <= FEW_ROWS:
            self._firsts = np.sort(np.unique(self._hashes, return_index=True)[1]).astype(np.uint32)
        else:
            self._firsts = hashes.arg_unique().to_numpy()
        self.rows = frame[pl.Series(self._firsts)]

    def places(self) -> NDArray[np.uint32]:
        """Where each row of the frame is in `rows`."""
        distinct = self._hashes[self._firsts]
        order = distinct.argsort().astype(np.uint32)
        return order[distinct[order].searchsorted(self._hashes)]
