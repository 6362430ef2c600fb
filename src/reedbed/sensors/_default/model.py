"""`Auto`: the default method's state, and how it is fitted, divided and stored."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import Floats32, Indices, Mask, joined_records, rows_by_code
from reedbed.sensors._default import (
    catalogue,
    estimates,
    features,
    hindsight,
    network,
    pairing,
    state,
)
from reedbed.sensors._default import constants as const
from reedbed.sensors._default.calibration import calibrate, cut_for
from reedbed.sensors._default.hindsight import Reasons
from reedbed.sensors._default.screen import HINT, WORKSPACE, screen
from reedbed.sensors._default.state import LINK, NOBODY, SERIES, SERIES_NUMBERS, Pass
from reedbed.sensors._default.survey import survey
from reedbed.sensors._default.witnesses import is_informative
from reedbed.sensors._method import (
    NEVER,
    NO_MARKS,
    SECOND,
    Arrays,
    Batch,
    Codes,
    Flag,
    Judgement,
    Options,
    Reason,
    Records,
    Roster,
    Times,
    Values,
)
lazy from reedbed.sensors._default.migration import from_version_1

NO_LOG = np.empty((0, features.COUNT), np.float32)


class ForwardPass(NamedTuple):
    reasons: Reasons
    """What the named checks found."""
    judgement: Judgement
    hints: Records


class Auto:
    """Implements `reedbed.sensors._method.Method`."""

    name: ClassVar[str] = "auto"
    contexts: Sequence[str] = ()

    def __init__(self, site: Records, links: Records, options: Options) -> None:
        self.options = options
        self.weights = network.shipped_weights()
        # Both arrays have room to spare beyond `_count`, so that growth is cheap.
        self._site, self._links, self._count = site.view(SERIES), links.view(LINK), len(site)
        self._rings: dict[tuple[str, str | None, str], list[tuple[str, int]]] = defaultdict(list)
        self._in_rings = 0
        self._settings = np.array([(options.accept_after or 0, Pass.LIVE)], state.SETTINGS)
        self._workspace = np.zeros(1, WORKSPACE)
        self._one_hint = np.zeros(1, HINT)

    @classmethod
    def cold(cls, roster: Roster, options: Options) -> Self:
        model = cls(state.blank_series(0), state.blank_links(0), options)
        model.grow(roster)
        return model

    @classmethod
    def fit(
        cls,
        roster: Roster,
        time: Times,
        series: Codes,
        value: Values,
        options: Options,
        restarts: Mask = NO_MARKS,
    ) -> Self:
        model = cls.cold(roster, options)
        if len(time):
            score = model.learn(roster, Batch(time, series, value), restarts).judgement.score
            model.site["cut"] = calibrate(roster, series, score, options, may_fall=True)
        return model

    @property
    def site(self) -> Records:
        return self._site[: self._count]

    @property
    def links(self) -> Records:
        return self._links[: self._count]

    def grow(self, roster: Roster) -> None:
        if len(roster) > len(self._site):
            spare = max(len(roster) - len(self._site), len(self._site) // 2)
            self._site = joined_records([self._site, state.blank_series(spare)])
            self._links = joined_records([self._links, state.blank_links(spare)])
        if known := [catalogue.look_up(name.kind) for name in roster.names[self._in_rings :]]:
            fields = ("named_nature", "lowest_possible", "highest_possible", "never_still", "zero")
            for field, column in zip(fields, zip(*known, strict=True), strict=True):
                self._site[field][self._in_rings : len(roster)] = column
        self._site["cut"][self._count : len(roster)] = cut_for(self.options.false_alarm_rate)
        for number in range(self._in_rings, len(roster)):
            area, device, kind = roster.names[number]
            self._join_ring("next_peer", (area, kind), device, number)
            self._join_ring("next_sibling", (area, device), kind, number)
        self._count = self._in_rings = len(roster)

    def _join_ring(self, field: str, group: tuple[str | None, str], name: str, number: int) -> None:
        """Rings are in order of name, so that no verdict depends on who reported first."""
        ring = self._rings[field, *group]
        place = bisect_left(ring, (name, number))
        ring.insert(place, (name, number))
        following = self._site[field]
        following[ring[place - 1][1]], following[number] = number, ring[(place + 1) % len(ring)][1]

    def judge(
        self, time: Times, series: Codes, value: Values, restarts: Mask = NO_MARKS
    ) -> Judgement:
        return self.run(Pass.LIVE, Batch(time, series, value), restarts=restarts)

    def run(
        self,
        purpose: Pass,
        batch: Batch,
        reasons: Reasons | None = None,
        hints: Records | None = None,
        restarts: Mask = NO_MARKS,
        log: Floats32 = NO_LOG,
    ) -> Judgement:
        """Run the kernel. Readings that have `reasons` already keep them, and teach nothing."""
        judgement = Judgement.empty(len(batch.time))
        judgement.reason[:] = 0 if reasons is None else reasons
        self._settings["purpose"] = purpose
        memory = self._site, self._links, self._settings, self.weights
        hints = self._one_hint if hints is None else hints
        verdicts = (*judgement[:4], judgement.margin)
        screen((*batch, restarts), *memory, verdicts, hints, log, self._workspace)
        return judgement

    def review(
        self, roster: Roster, time: Times, series: Codes, value: Values, restarts: Mask = NO_MARKS
    ) -> Judgement:
        batch = Batch(time, series, value)
        unfitted, waited = self.site["seen"] < const.LEARNING, self.site["rejected_readings"].copy()
        judgement = self.look_back(batch, self.learn(roster, batch, restarts), restarts)
        # A quiet file is no reason to look harder at that same file.
        cuts = calibrate(roster, series, judgement.score, self.options, may_fall=False)
        self.site["cut"][unfitted] = cuts[unfitted]
        spared = (judgement.score <= self.site["cut"][series]) & (judgement.flag > Flag.NOT_JUDGED)
        judgement.flag[spared], judgement.reason[spared] = Flag.GOOD, Reason.OK
        hindsight.carry_rejections(self.site, waited, series, judgement)
        return judgement

    def estimate(self, batch: Batch, judgement: Judgement) -> Judgement:
        return estimates.estimate(batch, judgement, self.site, self.links)

    def learn(self, roster: Roster, batch: Batch, restarts: Mask = NO_MARKS) -> ForwardPass:
        """Check and read a batch that is in time order, and stand ready for the next reading."""
        site, rows = self.site, rows_by_code(batch.series, self._count)
        reasons = survey(roster, site, batch, rows, restarts)
        pairing.pair(roster, site, self.links, batch, rows, reasons)
        if not self._carries_on(batch, rows):
            self._warm_up(batch, rows, reasons)
        hints = np.zeros(len(reasons), HINT)
        judgement = hindsight.read_forwards(self.run, batch, rows, reasons, hints, restarts)
        site["surveyed"] = False
        return ForwardPass(reasons, judgement, hints)

    def look_back(self, batch: Batch, forward: ForwardPass, restarts: Mask = NO_MARKS) -> Judgement:
        """Read backwards what `learn` has just read. The state stays as that left it."""
        site, links = self.site.copy(), self.links.copy()
        self.site["surveyed"] = True
        self._forget_clock()
        judgement = hindsight.read_backwards(self.run, batch, *forward, restarts)
        self.site[:], self.links[:] = site, links
        return judgement

    def _carries_on(self, batch: Batch, rows: list[Indices]) -> bool:
        """Whether the batch begins where the state left off."""
        present = [number for number, own in enumerate(rows) if len(own)]
        site, first = self.site[present], batch.time[[rows[number][0] for number in present]]
        silence = first / SECOND - site["time"] / SECOND
        return bool(((silence > 0) & (silence < const.LONG_GAP * site["interval"])).all())

    def _warm_up(self, batch: Batch, rows: list[Indices], reasons: Reasons) -> None:
        """Read the opening backwards, to arrive at the first reading with scales that suit it."""
        site, size = self.site, len(reasons)
        seen = site["seen"].copy()
        # The first reading comes first, since it tells how long the series has been silent.
        first = hindsight.opening(rows, size, 1)
        self.run(Pass.WARM_UP, batch.take(first), reasons[first])
        self._forget_clock()
        order = np.flatnonzero(hindsight.opening(rows, size))[::-1]
        self.run(Pass.WARM_UP, hindsight.reversed_in_time(batch, order), reasons[order])
        self._forget_clock()
        too_few = site["seen"] <= const.LEARNING
        site["seen"][too_few] = seen[too_few]
        for track in ("own", "relative"):
            site[track]["learnt"][too_few] = seen[too_few]

    def _forget_clock(self) -> None:
        site = self.site
        site["time"] = site["time_before_gap"] = NEVER
        site["skipped"], site["total"] = np.inf, np.nan
        for name in ("probability", "known_probability", "rejected_readings", "rejected_seconds"):
            site[name] = 0
        site["run"] = site["run_seconds"] = 0

    def clock(self) -> Times:
        # One reading dated 2099 must not make every later file look old.
        site = self.site
        leapt = (site["elapsed"] > const.STALE_S) & (site["gap"] > const.LONG_GAP)
        return np.where(leapt, site["time_before_gap"], site["time"])

    def rewind(self) -> None:
        self._forget_clock()
        site, links = self.site, self.links
        site["apart_readings"] = site["apart_seconds"] = site["drifted"] = links["departure"] = 0
        # The start of a history may lie seasons before its end.
        links["learnt"] = np.minimum(links["learnt"], const.LEARNING)

    def witnesses(self, series: int) -> list[int]:
        links = sorted(filter(is_informative, self._links[series]), key=lambda link: link.error)
        return [int(link.witness) for link in links]

    def part(self, series: Codes) -> Self:
        site, links = self._site[series], self._links[series]
        for numbers in _numbers_in(site, links):
            numbers[...] = np.where(numbers == NOBODY, NOBODY, np.searchsorted(series, numbers))
        return type(self)(site, links, self.options)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        site, links = (
            joined_records([part.site for part in parts]),
            joined_records([p.links for p in parts]),
        )
        start = 0
        for part in parts:
            rows = slice(start, start + part._count)
            for numbers in _numbers_in(site[rows], links[rows]):
                numbers[numbers != NOBODY] += start
            start = rows.stop
        return cls(site, links, parts[0].options)

    def arrays(self) -> Arrays:
        return {"series": self.site, "links": self.links}

    @classmethod
    def from_arrays(
        cls, roster: Roster, arrays: Mapping[str, NDArray[Any]], options: Options
    ) -> Self:
        if "weights" in arrays:
            model = cls.cold(roster, options)
            from_version_1(arrays, model.site, model.links)
            arrays = model.arrays()
        site, links, count = np.array(arrays["series"]), np.array(arrays["links"]), len(roster)
        found = [(array.dtype, array.shape) for array in (site, links)]
        if found != [(SERIES, (count,)), (LINK, (count, state.WITNESSES))]:
            raise ValueError("its arrays do not have the default method's layout")
        # The kernel checks no index, so a damaged file must stop here.
        if any(((n < NOBODY) | (n >= count)).any() for n in _numbers_in(site, links)):
            raise ValueError("it refers to series that it does not hold")
        if not (site["sampled"] >= 0).all():
            raise ValueError("it counts samples that it does not hold")
        model = cls(site, links, options)
        model.grow(roster)  # The rings are made anew, since a broken one would never end.
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.site, self.links, self.options)


def _numbers_in(site: Records, links: Records) -> list[Codes]:
    """Views of every field that holds the number of a series."""
    return [links["witness"], *(site[name] for name in SERIES_NUMBERS)]
