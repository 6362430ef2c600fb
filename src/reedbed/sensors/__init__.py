"""Is each sensor reading credible, and if not, why?"""

lazy from reedbed.sensors._area_context.parameters import Parameters
lazy from reedbed.sensors._check import check
lazy from reedbed.sensors._checked import Checked
lazy from reedbed.sensors._fit import Fitted, fit
lazy from reedbed.sensors._method import Flag
lazy from reedbed.sensors._screen import Screen, Verdict
lazy from reedbed.sensors._study import Study, study

__all__ = [
    "Checked",
    "Fitted",
    "Flag",
    "Parameters",
    "Screen",
    "Study",
    "Verdict",
    "check",
    "fit",
    "study",
]
