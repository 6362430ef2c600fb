"""A method with everything that it needs to be used and stored: names, options and limits."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reedbed._core.errors import InputError
from reedbed.sensors._limits import Limits
from reedbed.sensors._method import (
    Arrays,
    Codes,
    Flag,
    Hindsight,
    Judgement,
    Method,
    Options,
    Reason,
    Roster,
    Times,
    Values,
)

log = logging.getLogger(__name__)

METHODS = ("auto", "area-context")


def method_named(name: str) -> type[Method]:
    """Only the method in use is imported, since each brings its own kernels."""
    if name == "auto":
        from reedbed.sensors._default import Auto

        return Auto
    if name == "area-context":
        from reedbed.sensors._area_context.site import AreaContext

        return AreaContext
    raise InputError(f'there is no method "{name}"', f"Choose {' or '.join(METHODS)}")


class Model:
    """Judges whole ticks. Series may join `roster` at any time."""

    def __init__(self, roster: Roster, method: Method, options: Options, limits: Limits) -> None:
        self.roster, self.options, self.limits = roster, options, limits
        self._method = method
        self._known = len(roster)

    @classmethod
    def cold(cls, options: Options, limits: Limits) -> "Model":
        """The default method, knowing nothing yet."""
        roster, nothing = Roster(), (np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))
        return cls(roster, method_named("auto").fit(roster, *nothing, options), options, limits)

    @property
    def method(self) -> Method:
        """The method, told of every series on the roster."""
        if self._known < len(self.roster.names):
            self._method.grow(self.roster)
            self._known = len(self.roster.names)
        return self._method

    def judge(
        self, time: Times, series: Codes, value: Values, *, hindsight: bool = False
    ) -> Judgement:
        """With `hindsight`, the readings are in time order, and a method that can uses it."""
        method, broken = self.method, None
        if self.limits.by_kind:
            # The method sees an impossible value as a missing one, so it learns nothing from it.
            broken = self.limits.broken(self.roster, series, value)
            value = np.where(broken, np.nan, value)
        if hindsight and isinstance(method, Hindsight):
            judgement = method.review(self.roster, time, series, value)
        else:
            judgement = method.judge(time, series, value)
        if broken is not None:
            judgement.flag[broken] = Flag.BAD
            judgement.reason[broken] = Reason.OUTSIDE_LIMITS
            judgement.score[broken] = 1
        return judgement

    def part(self, series: Codes) -> "Model":
        """A model of these series alone, which make up whole areas."""
        limits = Limits(self.limits.by_kind)
        return Model(self.roster.part(series), self.method.part(series), self.options, limits)

    def copy(self) -> "Model":
        return self.part(np.arange(len(self.roster), dtype=np.int32))

    def state(self) -> tuple[dict[str, Any], Arrays]:
        metadata = {
            "method": self.method.name,
            "series": [list(name) for name in self.roster.names],
            "options": dataclasses.asdict(self.options),
            "limits": {kind: list(span) for kind, span in self.limits.by_kind.items()},
        }
        return metadata, {name: array.copy() for name, array in self.method.arrays().items()}

    @classmethod
    def from_state(cls, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Model":
        settings = dict(metadata["options"])
        if settings.pop("adapt", False):  # Only version 1 has this.
            log.warning(
                "This model was fitted with `adapt`. What it learnt of each series is kept, but "
                "its adapted weights are set aside: they belong to an earlier scorer."
            )
        roster, options = Roster(metadata["series"]), Options(**settings)
        own_arrays = {name: array.copy() for name, array in arrays.items()}
        method = method_named(metadata["method"]).from_arrays(roster, own_arrays, options)
        return cls(roster, method, options, Limits(metadata["limits"]))
