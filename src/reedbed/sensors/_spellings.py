"""In files, "Temp" in one row and "temp" in the next, or in the model, name one series."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import polars as pl

from reedbed._core.arrays import Integers
from reedbed.sensors._method import Batch, Codes, Name, Roster


def match_names(spelt: Roster, counts: Integers, roster: Roster, batches: Iterable[Batch]) -> Codes:
    """The number on `roster` of each series in `spelt`. New ones are enrolled in order of name.

    Spellings that report at the same moment cannot be one series, and stay apart.
    """
    areas, devices, kinds = (_usual_spellings(field, spelt, counts, roster) for field in range(3))
    usual = [
        Name(area and areas[area], devices[device], kinds[kind])
        for area, device, kind in spelt.names
    ]
    usual = _in_known_areas(usual, roster)
    clashing = _clashing(usual, batches)
    names = [
        own if name in clashing else name for own, name in zip(spelt.names, usual, strict=True)
    ]
    for name in sorted(names, key=lambda name: (name.area or "", name.device, name.kind)):
        roster.number(*name)
    return np.array([roster.numbers[name] for name in names], np.int32)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def _usual_spellings(field: int, spelt: Roster, counts: Integers, roster: Roster) -> dict[str, str]:
    """For each spelling in one field of the names: the model's, or else the commonest."""
    known = {text for name in roster.names if (text := name[field])}
    uses: Counter[str] = Counter()
    for name, count in zip(spelt.names, counts.tolist(), strict=True):
        if text := name[field]:
            uses[text] += count
    ranked = sorted(known | set(uses), key=lambda text: (text in known, uses[text], text))
    best = {folded(text): text for text in ranked}
    return {text: text if text in known else best[folded(text)] for text in uses}


def _in_known_areas(names: list[Name], roster: Roster) -> list[Name]:
    """Where the model or the readings name no area, device and kind decide, if they can."""
    namesakes: defaultdict[tuple[str, str], list[Name]] = defaultdict(list)
    for known in roster.names:
        namesakes[known.device, known.kind].append(known)

    def placed(name: Name) -> Name:
        match namesakes.get((name.device, name.kind)):
            case [only] if name.area is None or only.area is None:
                return only
        return name

    return list(map(placed, names))


def _clashing(usual: list[Name], batches: Iterable[Batch]) -> set[Name]:
    merged = Roster()
    number = np.array([merged.number(*name) for name in usual])
    shared = np.bincount(number)[number] > 1
    clashing: set[Name] = set()
    for batch in batches if shared.any() else ():
        time, series, _ = batch.take(shared[batch.series])
        moments = pl.DataFrame({"time": time, "spelt": series, "merged": number[series]})
        clashes = moments.filter(pl.col("spelt").n_unique().over("merged", "time") > 1)
        clashing.update(merged.names[at] for at in clashes["merged"].unique())
    return clashing
