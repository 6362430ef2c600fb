"""Equipment that has stopped is no fault, whatever its neighbours do.

When a flow, a power or a speed is at zero, so may the other quantities of its device be, such as a
pump's pressure. The other checks and the scorer leave such readings alone.
"""

from typing import Any

from reedbed.sensors._default import clock
from reedbed.sensors._default import constants as const
from reedbed.sensors._default.state import WITNESSES, Record, Zero, inline
from reedbed.sensors._method import Records


@inline
def is_at_zero(series: Record, level: Any) -> Any:
    """For one level, or an array of them."""
    return (abs(level) <= const.FLOOR * series.high) & (series.zero != Zero.FILL.value)


@inline
def is_shut_down(number: int, site: Records) -> bool:
    if not is_at_zero(site[number], site[number].level):
        return False
    other = number
    for _ in range(WITNESSES + 1):
        sibling = site[other]
        is_off = sibling.zero == Zero.OFF.value and is_at_zero(sibling, sibling.level)
        if is_off and clock.is_fresh(sibling, site[number].time):
            return True
        other = sibling.next_sibling
    return False
