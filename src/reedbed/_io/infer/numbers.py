"""Numbers as people and spreadsheets write them.

A column of text goes in. Its numbers come out, with the rows of any *strays*: cells that are
neither numbers nor missing. Plain numbers take one cast. Otherwise each distinct spelling is
converted once, with the decimal mark that some cell proves; where none does, it is not guessed.
"""

import math
from dataclasses import dataclass
from typing import Literal

import polars as pl

from reedbed._conventions.values import MISSING_WORDS, SWITCH_WORDS

DecimalMark = Literal[".", ","]

NO_ROWS = pl.Series(dtype=pl.UInt32)
UNIT = r"\d(\s+[^\d\s].*|[%°].*)$"


class AmbiguousMarkError(Exception):
    """A column's decimal mark cannot be told from its cells."""

    def __init__(self, row: int) -> None:
        self.row = row


@dataclass(frozen=True)
class Parsed:
    """A column's numbers, null where a cell is missing or is one of the `strays`."""

    values: pl.Series
    strays: pl.Series  # The rows of cells that are neither numbers nor missing.
    units: tuple[str, ...] = ()
    mark: DecimalMark | None = None

    @classmethod
    def of(cls, numbers: pl.Series) -> Parsed:
        # NaN spoils a sum, which is a far quicker test than filling is.
        return cls(numbers.fill_nan(None) if math.isnan(numbers.sum()) else numbers, NO_ROWS)

    @property
    def share(self) -> float:
        """The share of the filled cells that are numbers."""
        return self.values.count() / max(self.values.count() + len(self.strays), 1)


def _grouped(separator: str) -> str:
    """1,234,567, or 12,34,567 as in India."""
    return rf"[1-9]\d{{0,2}}(?:[{separator}]\d{{2}})*(?:[{separator}]\d{{3}})+"


def _pattern(mark: DecimalMark) -> str:
    whole = _grouped("," if mark == "." else ".") + "|" + _grouped(" '’") + r"|\d*"
    return rf"^[-+]?(?:(?:{whole})(?:[{mark}]\d*)?(?:e[-+]?\d+)?|inf|infinity)$"


def _tidied(cells: pl.Series) -> pl.Series:
    text = cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    # Typesetters write −1, accountants (1), and some business software 1-.
    return text.str.replace(r"^(?:−(.*)|\(([\d.,' ]+)\)|([\d.,' ]+)-)$", "-${1}${2}${3}")


def _without_unit(text: pl.Series) -> pl.Series:
    return text.str.replace(r"(\d)(?:\s+[^\d\s].*|[%°].*)$", "${1}")


def units_of(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.extract(UNIT).str.strip_chars()


def marks_shown(cells: pl.Series) -> list[DecimalMark]:
    """The decimal marks that some cell proves: "1,5" proves the comma, and "1,500" nothing."""
    text = _without_unit(_tidied(cells))
    point, comma = (text.str.contains(_pattern(mark)) for mark in (".", ","))
    proofs: dict[DecimalMark, pl.Series] = {
        ".": point & ~comma & text.str.contains(".", literal=True),
        ",": comma & ~point & text.str.contains(",", literal=True),
    }
    return [mark for mark, proof in proofs.items() if proof.any()]


def parse_numbers(cells: pl.Series, given: DecimalMark | None, usual: DecimalMark | None) -> Parsed:
    """Read text cells. The mark is `given`, or the one that they prove, or the table's `usual`."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count() and (given or usual) != ",":
        return Parsed.of(values)

    spellings = cells.drop_nulls().unique(maintain_order=True)
    tidied = _tidied(spellings)
    text = _without_unit(tidied).replace(SWITCH_WORDS)
    shown = marks_shown(spellings)
    mark = given or (shown[0] if len(shown) == 1 else None) or usual
    numbers = _convert(text, mark or ".")
    if mark is None or (len(shown) == 2 and not given):
        unclear = text.str.contains(",", literal=True) & _convert(text, ",").is_not_null()
        if unclear.any() and (numbers.is_not_null() | unclear).mean() > 0.5:  # type: ignore[operator]
            raise AmbiguousMarkError(int(cells.index_of(spellings.filter(unclear)[0]) or 0))

    strays = spellings.filter(numbers.is_null() & ~tidied.is_in(MISSING_WORDS))
    units = units_of(spellings.filter(numbers.is_not_null()))
    return Parsed(
        cells.replace_strict(spellings, numbers, default=None, return_dtype=pl.Float64),
        cells.is_in(strays.implode()).arg_true(),
        tuple(units.drop_nulls().unique(maintain_order=True)),
        mark,
    )


def _convert(text: pl.Series, mark: DecimalMark) -> pl.Series:
    plain = text.str.replace_all("[, '’]" if mark == "." else "[. '’]", "").str.replace(",", ".")
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.set(~text.str.contains(_pattern(mark)), None)
