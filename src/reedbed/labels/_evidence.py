"""What a person needs in order to judge a suspect row: who it is, what is odd, and what is like it.

This looks at the table itself, not into the method, so it serves every method alike. Each column is
cut into bins, which are counted by class over a sample of the rows that the repair trusts. A column
speaks against a label where the row's bin is much commoner in the rival class, and its value lies
nearer that class's usual range. Similar rows are the nearest in the sample by the columns' ranks,
with each column weighted by what it says about the class, so that noise does not decide.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from reedbed._core.arrays import Floats, Floats32, Indices, Mask, Octets, rows_by_code
from reedbed._learning.classes import UNLABELLED, Codes
from reedbed._learning.encoding import candidate_columns
from reedbed._learning.identifiers import is_identifier
from reedbed.labels._repaired import Repair, Request

SAMPLE_ROWS, SAMPLE_CELLS = 50_000, 4_000_000
NUMBER_BINS, TEXT_BINS = 16, 200  # Rarer values of a text column share the last bin.
EMPTY = -1.0  # The rank of an empty cell: as far from every other as can be.
USUAL = (0.1, 0.9)  # The quantiles between which a class's values are usual.
LEAST_ODDS = 2.0  # How much commoner a value must be in the rival class to speak against a label.
LEAST_SHARE = 0.02  # And of how many of the rival's rows it must be true.
MOST_COMPARED_COLUMNS = 32
MOST_CLUES, MOST_SIMILAR, MOST_IDENTIFIERS, MOST_HEADINGS = 3, 4, 6, 100


@dataclass(frozen=True)
class Clue:
    """One column of a suspect row. The pairs are for its given class, and for the rival."""

    column: str
    against: bool
    shares: tuple[float | None, ...]  # Of the class's rows that have such a value.
    ranges: tuple[tuple[float, float] | None, ...]  # Empty, unless the row's value is a number.


@dataclass(frozen=True)
class Case:
    """A suspect row. Rows are positions in the table, and classes are codes."""

    row: int
    given: int
    rival: int  # The suggestion, or where that is the given class, the next likeliest.
    clues: Sequence[Clue]
    similar: Sequence[int]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The cases, and what is needed to show them."""

    cases: Sequence[Case]
    identifiers: Sequence[str]
    headings: Sequence[str]  # The first columns of the table.
    cells: Mapping[int, Mapping[str, object]]  # Of the suspect and similar rows, as they came.
    classes: Sequence[str]
    given: Codes  # This and the next two are for every row of the table.
    repaired: Codes
    verified: Codes
    sampled: int  # How many rows were searched for similar ones.
    is_sampled: bool  # Whether some labelled rows were not.


@dataclass(frozen=True, eq=False)
class _Column:
    """A column over the sample."""

    name: str
    numbers: Floats | None
    places: Floats32  # Ranks from 0 to 1, or whole numbers for text.
    bins: Octets
    counts: Floats32  # Classes x bins, of the trusted rows.

    def information(self) -> float:
        """Mutual information with the class, in nats, less what chance would give."""
        total = float(self.counts.sum()) or 1.0
        by_class, by_bin = self.counts.sum(axis=1), self.counts.sum(axis=0)
        expected, seen = np.outer(by_class, by_bin) / total, self.counts > 0
        found = self.counts[seen] @ np.log(self.counts[seen] / expected[seen])
        by_chance = (np.count_nonzero(by_class) - 1) * (np.count_nonzero(by_bin) - 1) / 2
        return max(float(found - by_chance), 1e-3) / total


def gather_evidence(repair: Repair, most: int, most_unlabelled: int = 0) -> Evidence:
    """The evidence on the `most` suspect rows of a repair, then on some that have no label."""
    request, verdict = repair._request, repair._verdict
    given, count = request.classes.codes, len(request.classes.names)
    suspects = repair._most_suspect(most)
    blank = np.flatnonzero(verdict.labels == UNLABELLED)[:most_unlabelled]
    suspects = np.concatenate([suspects[given[suspects] != UNLABELLED], blank])
    proposed = np.where(repair.wrong, verdict.labels, verdict.suggested)
    sample = np.union1d(suspects, _sample(verdict.labels, count, request.source.cells.width))
    trusted = np.where(repair.doubtful[sample], UNLABELLED, verdict.labels[sample])
    members = rows_by_code(trusted + 1, count + 1)[1:]

    identifiers, columns = [request.source.column(name) for name in request.left_out], []
    unused = [request.classes.column, *identifiers, *repair.diagnosis.copies]
    for name, values in candidate_columns(request.source, unused):
        if is_identifier(name, values):
            identifiers.append(name)
        elif values.gather(sample).n_unique() > 1:
            columns.append(_binned(name, values.gather(sample), trusted, count))

    places = np.searchsorted(sample, suspects)
    nearest = _nearest(columns, places, verdict.labels[sample] != UNLABELLED)
    judge, cases = _Judge(columns, trusted, members), []
    for row, at, similar in zip(suspects.tolist(), places, nearest, strict=True):
        rival, clues = judge.weigh(at, int(given[row]), int(proposed[row]))
        cases.append(Case(row, int(given[row]), rival, clues, sample[similar].tolist()))
    shown = np.unique([row for case in cases for row in (case.row, *case.similar)]).astype(np.intp)
    identifiers = list(dict.fromkeys(identifiers))[:MOST_IDENTIFIERS]
    headings = request.source.cells.columns[:MOST_HEADINGS]
    wanted = {*headings, *identifiers, *(clue.column for case in cases for clue in case.clues)}
    return Evidence(
        cases=cases,
        identifiers=identifiers,
        headings=headings,
        cells=dict(zip(shown.tolist(), _as_they_came(request, shown, wanted), strict=True)),
        classes=request.classes.names,
        given=given,
        repaired=verdict.labels,
        verified=np.where(repair.verified, verdict.labels, UNLABELLED),
        sampled=len(sample),
        is_sampled=len(sample) < int(np.count_nonzero(verdict.labels != UNLABELLED)),
    )


def _sample(labels: Codes, classes: int, width: int) -> Indices:
    """Only the largest classes are thinned, so that a rare one keeps every row."""
    members = sorted(rows_by_code(labels + 1, classes + 1)[1:], key=len)
    room, random, taken = min(SAMPLE_ROWS, SAMPLE_CELLS // width), np.random.default_rng(0), []
    for left, rows in zip(range(classes, 0, -1), members, strict=True):
        taken.append(random.choice(rows, min(len(rows), room // left), replace=False))
        room -= len(taken[-1])
    return np.concatenate(taken)


def _binned(name: str, values: pl.Series, trusted: Codes, classes: int) -> _Column:
    """Bin 0 holds the empty cells."""
    empty, numbers = values.is_null().to_numpy(), None
    if values.dtype == pl.String:
        counted = values.drop_nulls().alias("value").value_counts()
        common = counted.sort("count", "value", descending=[True, False])["value"]
        places = values.replace_strict(common, range(len(common)), default=0).to_numpy()
        bins = np.minimum(places, TEXT_BINS - 1)
    else:
        numbers = values.to_numpy()
        places = (values.rank().fill_null(1).to_numpy() - 0.5) / values.count()
        bins = places * NUMBER_BINS
    bins = np.where(empty, 0, 1 + bins.astype(np.intp))
    size, known = bins.max() + 1, trusted != UNLABELLED
    counts = np.bincount(trusted[known] * size + bins[known], minlength=classes * size)
    places = np.where(empty, EMPTY, places).astype(np.float32)
    table = counts.reshape(classes, size).astype(np.float32)
    return _Column(name, numbers, places, bins.astype(np.uint8), table)


def _nearest(columns: Sequence[_Column], suspects: Indices, labelled: Mask) -> Iterator[Indices]:
    """For each suspect, the labelled rows most like it. All are positions in the sample."""
    telling = sorted(columns, key=_Column.information, reverse=True)[:MOST_COMPARED_COLUMNS]
    weights = np.array([column.information() for column in telling], np.float32)
    matrix = np.array([column.places for column in telling], np.float32).reshape(-1, len(labelled))
    gaps, most = np.empty_like(matrix), min(MOST_SIMILAR, len(labelled) - 1) if telling else 0
    for at in suspects:
        np.abs(np.subtract(matrix, matrix[:, at, None], out=gaps), out=gaps)
        distances = np.where(labelled, weights @ np.minimum(gaps, 1, out=gaps), np.inf)
        distances[at] = np.inf
        nearest = np.argpartition(distances, most)[:most]
        nearest = nearest[np.lexsort((nearest, distances[nearest]))]
        yield nearest[np.isfinite(distances[nearest])]


class _Judge:
    """Weighs a row's values against those of each class's other trusted rows."""

    def __init__(self, columns: Sequence[_Column], trusted: Codes, members: list[Indices]) -> None:
        self._columns, self._trusted, self._members = columns, trusted, members
        self._sizes = np.array([len(rows) for rows in members])
        self._ranges: dict[tuple[int, int], tuple[float, float] | None] = {}

    def weigh(self, at: int, given: int, suggested: int) -> tuple[int, list[Clue]]:
        """The rival class, and the clues against `given`; failing any, the most telling."""
        own = np.arange(len(self._sizes)) == self._trusted[at]
        sizes = self._sizes - own
        if not self._columns:
            return (UNLABELLED if suggested == given else suggested), []
        alike = np.array([column.counts[:, column.bins[at]] for column in self._columns]) - own
        overall = (alike.sum(axis=1, keepdims=True) + 1) / (sizes.sum() + 1)
        fit = np.log((alike + overall) / (sizes + 1))  # Columns x classes; smoothed by one row.
        rival = suggested
        if suggested in (given, UNLABELLED):
            others = np.flatnonzero((np.arange(len(sizes)) != given) & (sizes > 0))
            rival = int(others[fit.sum(axis=0)[others].argmax()]) if len(others) else UNLABELLED
        given_fit, rival_fit = (
            np.log(overall[:, 0]) if code == UNLABELLED else fit[:, code] for code in (given, rival)
        )
        odds = np.exp(rival_fit - given_fit)

        def clue(place: int) -> Clue:
            column, pair = self._columns[place], (given, rival)
            value = np.nan if column.numbers is None else column.numbers[at]
            if column.bins[at] == TEXT_BINS:  # Its bin's counts are of other values too.
                return Clue(column.name, False, (None, None), ())
            ranges = () if np.isnan(value) else tuple(self._range(place, code) for code in pair)
            gaps = [max(ends[0] - value, value - ends[1], 0) if ends else np.inf for ends in ranges]
            is_usual = bool(
                gaps and gaps[0] <= gaps[1]
            )  # A bin may span the gap between two classes.
            shares = tuple(
                float(alike[place, code] / sizes[code]) if code >= 0 and sizes[code] else None
                for code in pair
            )
            for_rival = odds[place] >= LEAST_ODDS and (shares[1] or 0) >= LEAST_SHARE
            against = bool(for_rival) and not is_usual and given != UNLABELLED
            return Clue(column.name, against, shares, ranges)

        strongest = np.argsort(-odds, kind="stable")[:MOST_COMPARED_COLUMNS].tolist()
        clues = list(map(clue, strongest))
        return rival, ([found for found in clues if found.against] or clues)[:MOST_CLUES]

    def _range(self, place: int, code: int) -> tuple[float, float] | None:
        numbers = self._columns[place].numbers
        if code == UNLABELLED or numbers is None:
            return None
        if (place, code) not in self._ranges:
            values = numbers[self._members[code]]
            values = values[np.isfinite(values)]
            ends = np.quantile(values, USUAL, method="nearest").tolist() if len(values) else None
            self._ranges[place, code] = ends and (ends[0], ends[1])
        return self._ranges[place, code]


def _as_they_came(
    request: Request, rows: Indices, columns: set[str]
) -> Iterator[dict[str, object]]:
    """`rows` must be ascending. They are copied out, since a slice would keep its whole piece."""
    for start, piece in request.pieces():
        first, last = np.searchsorted(rows, (start, start + len(piece)))
        yield from piece[rows[first:last] - start, list(columns)].to_dicts()
