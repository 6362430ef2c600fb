"""What every job returns."""

from abc import ABC, abstractmethod
from html import escape
from typing import Any

lazy import polars as pl


class Result(ABC):
    """The outcome of a job, told three ways: to programs, in words, and as a small table."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints."""

    @abstractmethod
    def describe(self) -> list[str]:
        """A few sentences, of which the first is the conclusion."""

    def listing(self) -> pl.DataFrame | None:
        """A small table to show under the sentences."""
        return None

    def __repr__(self) -> str:
        return "\n".join(self.describe())

    def _repr_html_(self) -> str:
        conclusion, *details = map(escape, self.describe())
        points = "".join(f"<li>{detail}</li>" for detail in details)
        listing = self.listing()
        table = "" if listing is None else listing._repr_html_()
        return f"<p><strong>{conclusion}</strong></p><ul>{points}</ul>{table}"
