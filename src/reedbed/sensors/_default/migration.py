"""Open the default method's arrays as version 1 of the model and of the gateway state held them.

Each series keeps its clock, range, habits, scales, reference levels and ties to its witnesses.
Version 1 measured levels from each series' `origin`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reedbed.sensors._default import baseline
from reedbed.sensors._default import constants as const
from reedbed.sensors._default.state import NOBODY, SAMPLE, Nature, Record
from reedbed.sensors._method import Records, Values

NEW, SWITCH, COUNTER, GAUGE = range(4)
MEAN_SIZE = np.sqrt(2 / np.pi)  # Of a Gaussian, in standard deviations.
OLD_STRIDE = 4
UNCHANGED = ("time", "interval", "time_before_gap", "late_streak", "flag", "reason", "seen", "run")


def from_version_1(arrays: Mapping[str, NDArray[Any]], site: Records, links: Records) -> None:
    """Fill in the blank `site` and `links`."""
    old = arrays["series"]
    if len(old) != len(site) or len(arrays["links"]) != len(site):
        raise ValueError("its arrays do not fit its series")
    for name in UNCHANGED:
        site[name] = old[name]
    site["value"] = site["level"] = old["value"]
    site["probability"] = site["known_probability"] = old["doubt"]
    site["rejected_readings"] = old["doubted_readings"]
    site["rejected_seconds"] = old["doubted_seconds"]
    site["usual_run"] = site["recent_run"] = 1 + old["usual_run"]
    site["rises"] = old["rises"]
    site["falls"] = np.where(old["nature"] == COUNTER, 0, old["seen"])
    for number, series in enumerate(old):
        baseline.survey(site, number, _typical_values(series))

    gauge, counter = old["nature"] == GAUGE, old["nature"] == COUNTER
    site["sampled"] = np.where(
        site["sampled"] < SAMPLE, site["sampled"], np.fmax(old["seen"], SAMPLE)
    )
    site["resolution"] = site["grain"] = old["resolution"]
    site["nature"][counter] = Nature.TOTAL
    site["total"][counter], site["total_before_reset"][counter] = old["states"][counter].T
    site["total_step"] = old["own"]["step_peak"]
    site["skipped"][gauge], site["age"] = 0, old["own"]["age"]
    _copy_track(old["own"], site["own"], old["origin"])
    _copy_track(old["relative"], site["relative"], -old["relative"]["far"])
    site["own"]["learnt"] = old["taught"] * gauge
    _copy_links(arrays["links"], links[:, : arrays["links"].shape[1]], old["origin"])


def _typical_values(series: Record) -> Values:
    values: Values
    if series["nature"] == NEW:
        values = series["opening"][: series["seen"]].astype(float)
    elif series["nature"] == SWITCH:
        values = np.resize(series["states"][~np.isnan(series["states"])], SAMPLE)
    elif series["nature"] == COUNTER:
        values = np.linspace(series["origin"], np.fmax(series["value"], series["origin"]), SAMPLE)
    else:
        # Its visits were counted in bins that wrap round.
        levels = np.linspace(float(series["low"]), float(series["high"]), 4 * SAMPLE)
        bins = levels // (series["bin_width"] or np.inf) % len(series["visits"])
        visits = np.cumsum(series["visits"][bins.astype(np.intp)] + 1e-9)
        shares = (np.arange(SAMPLE) + 0.5) / SAMPLE
        values = series["origin"] + np.interp(shares * visits[-1], visits, levels)
    return values


def _copy_track(old: Records, track: Records, origin: Values) -> None:
    track["last"] = origin + old["last"]
    for name, before in (("fast", "near"), ("medium", "mid"), ("slow", "far")):
        track[name], track[f"{name}_scale"] = origin + old[before], old[f"{before}_scale"]
    track["recent"], track["recent_scale"] = origin + old["steady"], old["far_scale"]
    track["step_scale"], track["recent_step"] = old["step_scale"], old["rough_steady"]
    track["peaks"], track["learnt"] = old["step_peak"][:, None], old["taught"]


def _copy_links(old: Records, links: Records, origin: Values) -> None:
    if ((old["witness"] < NOBODY) | (old["witness"] >= len(origin))).any():
        raise ValueError("it refers to series that it does not hold")
    for name in ("witness", "same_kind", "error"):
        links[name] = old[name]
    links["own_mean"] = origin[:, None] + old["own_anchor"]
    links["witness_mean"] = origin[old["witness"]] + old["witness_anchor"]
    own, other = (np.sqrt(np.abs(old[name])) for name in ("own_variance", "witness_variance"))
    correlation = np.clip(old["covariance"] / np.maximum(own * other, 1e-30), -1, 1)
    links["own_scale"], links["witness_scale"] = MEAN_SIZE * own, MEAN_SIZE * other
    links["correlation"] = correlation
    links["together"] = MEAN_SIZE * np.sqrt(2 + 2 * correlation)
    links["opposed"] = MEAN_SIZE * np.sqrt(2 - 2 * correlation)
    links["learnt"] = OLD_STRIDE * old["taught"]
    links["reference"] = links["own_mean"] - links["witness_mean"]
    links["reference_error"] = old["error"]
    links["reference_learnt"] = np.minimum(links["learnt"], const.REFERENCE)
