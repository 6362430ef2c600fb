"""Reaching single series of a running screen, where the methods offer only whole areas."""

import numpy as np

from reedbed.sensors import Screen
from reedbed.sensors._area_context.site import AreaContext
from reedbed.sensors._default import Auto, state
from reedbed.sensors._method import NEVER, Codes, Times
from reedbed.sensors._screen import screen_around


def latest_times(screen: Screen) -> Times:
    """Unlike `Method.clock`, this gives the time of a reading that ended a long gap, too."""
    method = screen.model.method
    return method.site["time"] if isinstance(method, Auto) else method.clock()


def forget_clock(screen: Screen, series: int) -> None:
    """Let the series' next reading have any time. The other method goes back by itself."""
    if isinstance(method := screen.model.method, Auto):
        method.site["time"][series] = method.site["time_before_gap"][series] = NEVER


def with_only(screen: Screen, kept: Codes) -> Screen:
    """A screen of these series, which are ascending. The one given is of no more use."""
    method = screen.model.method
    is_kept = np.isin(np.arange(len(screen.roster)), kept)
    # `Model.part` takes whole areas, so first nothing may refer to the series that go.
    if isinstance(method, Auto):
        method.links[~is_kept[method.links["witness"]]] = state.blank_links(1)[0, 0]
        for name in state.SERIES_NUMBERS:
            method.site[name][~is_kept[method.site[name]]] = state.NOBODY
    elif isinstance(method, AreaContext):
        for area, members in zip(method.areas, method.members(), strict=True):
            running, stays = area.running, is_kept[members]
            area.running = running._replace(
                devices=running.devices[stays],
                blocks=running.blocks[stays],
                windows=running.windows[stays],
            )
    return screen_around(screen.model.part(kept)).changed()  # The copy links up what is left.
