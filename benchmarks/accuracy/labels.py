"""How many labels are still wrong after a repair: python -m benchmarks.accuracy.labels [PART]"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

from benchmarks.harness import real_data
from reedbed import labels
from reedbed._io.read import read_table
from reedbed._learning.encoding import encode
lazy from benchmarks.cleanlab_peer import relabel

TABLES = ("cic_category", "cic_device", "aalto_device", "room_occupancy")
UNSEEN = ("nsl_kdd", "unsw_nb15", "batadal", "occupancy", "cic_device", "cic_category")
CLEAN = ("symmetric", 0.0)
FLIPS = [("symmetric", rate) for rate in (0.1, 0.3, 0.5, 0.6)]
FLIPS += [("pair", 0.2), ("pair", 0.4), ("targeted", 0.4), ("feature", 0.2)]
MILD_FLIPS = [flips for flips in FLIPS if flips[1] <= 0.3 or flips[0] == "targeted"]
NORMAL_CLASSES = [(2, 1.0), (2, 2.5), (3, 2.0), (3, 3.3), (5, 3.0), (10, 4.0)]  # With distances.
SURE, FEWEST_SURE = 0.9, 20
GROUP_ROWS = 50

Labelled = tuple[np.ndarray, np.ndarray]
Row = dict[str, object]


def load(name: str) -> Labelled:
    table = read_table(real_data() / "tables" / f"{name}.csv.gz")
    codes = np.unique(table.text("label").to_numpy(), return_inverse=True)[1]
    return encode(table, label="label")[1], codes


def trial(table: Labelled, flips: tuple[str, float], seed: int, method: str = "auto") -> Row:
    features, true = table
    given = labels.poison(features, label=true, kind=flips[0], rate=flips[1], seed=seed).labels
    if method == "cleanlab":
        repaired, sure = repaired_by(method, features, given)[0], np.zeros(len(true), bool)
    else:
        result = labels.repair(features, label=given, method=method)
        repaired, sure = result.labels, result.changed & (result.confidence > SURE)
    return {
        "method": method,
        "before": 100 * np.mean(given != true),
        "after": 100 * np.mean(repaired != true),
        "lost": len(np.setdiff1d(true, repaired)),
        "sure": sure.sum(),
        "sure_right": (repaired == true)[sure].sum(),
    }


def tally(rows: list[Row]) -> pl.DataFrame:
    """Percentages, for each method and table."""
    noisy, harm = pl.col("before") > 0, pl.col("after") - pl.col("before")
    precision = (100 * pl.col("sure_right") / pl.col("sure")).filter(pl.col("sure") >= FEWEST_SURE)
    return (
        pl.DataFrame(rows)
        .group_by("method", "table", maintain_order=True)
        .agg(
            runs=pl.len(),
            wrong_before=pl.col("before").filter(noisy).mean(),
            wrong_after=pl.col("after").filter(noisy).mean(),
            worst_harm=harm.filter(noisy).max(),
            harmed_over_half_a_point=(harm > 0.5).sum(),
            worst_broken_when_clean=pl.col("after").filter(~noisy).max(),
            classes_lost_when_clean=pl.col("lost").filter(~noisy).sum(),
            sure_changes_right=100 * pl.col("sure_right").sum() / pl.col("sure").sum(),
            worst_run=precision.min(),
        )
    )


def flips(seeds: range, methods: list[str]) -> pl.DataFrame:
    """Eight kinds of noise on four real tables, and random flips on a larger one."""
    cases = [*product(TABLES, [CLEAN, *FLIPS]), ("cic_category_20k", ("symmetric", 0.3))]
    tables = {name: load(name) for name in dict(cases)}
    return tally(
        [
            {"table": name, **trial(tables[name], noise, seed, method)}
            for method, (name, noise), seed in product(methods, cases, seeds)
        ]
    )


def overlapping_tables(seed: int) -> Iterator[tuple[str, Labelled]]:
    random = np.random.default_rng(seed)
    for name in UNSEEN:
        features, true = load(name)
        commonest = [np.unique(column, return_counts=True)[1].max() for column in features.T]
        varied = np.flatnonzero(np.array(commonest) < 0.85 * len(true))
        for count in (1, 2, 3, 5):
            columns = random.permutation(varied)[:count]
            yield f"{count} random columns of a real table", (features[:, columns], true)
    for classes, distance in NORMAL_CLASSES:
        true = random.integers(classes, size=3000)
        features = random.normal(size=(len(true), classes + 4))
        features[np.arange(len(true)), true] += distance / np.sqrt(2)
        yield "simulated normal classes", (features, true)


def overlap(seeds: range, methods: list[str]) -> pl.DataFrame:
    """Tables whose classes the features cannot separate."""
    return tally(
        [
            {"table": name, **trial(table, noise, seed, method)}
            for method, seed in product(methods, seeds)
            for (name, table), noise in product(overlapping_tables(seed), [CLEAN, *MILD_FLIPS])
        ]
    )


def usual_flips(table: Labelled, seed: int) -> dict[str, np.ndarray]:
    """The given labels under each kind of noise that `usual` scores."""
    features, true = table
    random, sizes = np.random.default_rng(seed), np.bincount(true)
    rates = np.where(sizes == sizes.max(), 0.05, random.uniform(0.05, 0.45, len(sizes)))
    kinds = {"few": ("symmetric", 0.02), "hidden": ("targeted", 0.3), "feature": ("feature", 0.3)}
    return {
        "clean": true,
        "uneven": (true + (random.random(len(true)) < rates[true])) % len(sizes),
        **{
            name: labels.poison(features, label=true, kind=kind, rate=rate, seed=seed).labels
            for name, (kind, rate) in kinds.items()
        },
    }


def usual(seeds: range, methods: list[str]) -> pl.DataFrame:
    """Flips such as people have, on tables that the judge was not trained on."""
    rows = []
    for method, name, seed in product(methods, UNSEEN, seeds):
        features, true = table = load(name)
        sizes, row, harms, ranking = np.bincount(true), {"method": method, "table": name}, [], []
        for kind, given in usual_flips(table, seed).items():
            repaired, suspicion = repaired_by(method, features, given)
            row[kind] = 100 * np.mean(repaired != true)
            rise = np.bincount(true, 1.0 * (repaired != true) - (given != true)) / sizes
            harms.append(100 * rise[sizes >= 30].max())
            if kind in ("few", "feature") and suspicion is not None:
                ranking.append(average_precision_score(given != true, suspicion))
        rows.append(row | {"class_harm": max(harms), "ranking": np.mean(ranking or np.nan)})
    worst = pl.col("clean", "class_harm").max()
    means = pl.col("few", "uneven", "hidden", "feature", "ranking").mean()
    each = pl.DataFrame(rows).group_by("method", "table", maintain_order=True).agg(means, worst)
    overall = each.group_by("method", maintain_order=True).agg(means, worst, table=pl.lit("all"))
    return pl.concat([each, overall.select(each.columns)])


def repaired_by(
    method: str, features: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    if method == "cleanlab":
        names, codes = np.unique(given, return_inverse=True)
        return names[relabel(features, codes)], None
    result = labels.repair(features, label=given, method=method)
    return result.labels, result.suspicion


def verified(seeds: range, _methods: list[str]) -> pl.DataFrame:
    """The percentage still wrong, before and after the 150 most suspect rows are verified."""
    rows = []
    for name, seed in product((*UNSEEN, "aalto_device"), seeds):
        features, true = load(name)
        row: Row = {"table": name}
        for kind, rate in (("feature", 0.3), ("symmetric", 0.3), CLEAN):
            given = labels.poison(features, label=true, kind=kind, rate=rate, seed=seed).labels
            first, checked = labels.repair_codes(features, given), np.full(len(true), -1)
            most_suspect = np.argsort(-first.suspicion, kind="stable")[:150]
            checked[most_suspect] = true[most_suspect]
            second = labels.repair_codes(features, given, verified=checked)
            for when, verdict in (("before", first), ("after", second)):
                row[f"{kind} {rate}, {when}"] = 100 * np.mean(verdict.labels != true)
        rows.append(row)
    return pl.DataFrame(rows).group_by("table", maintain_order=True).mean()


def swaps(seeds: range, _methods: list[str]) -> pl.DataFrame:
    """30% of each of the two largest classes, given the other's label."""
    rows = []
    for name, seed in product(TABLES, seeds):
        features, true = load(name)
        pair = tuple(map(str, np.sort(np.argsort(-np.bincount(true), kind="stable")[:2])))
        given = labels.poison(features, label=true, kind="swap", rate=0.3, seed=seed).labels
        alone = labels.repair(features, label=given)
        confirmed = labels.repair(features, label=given, swap=[pair])
        flipped = np.sum(given != true)
        rows.append(
            {
                "table": name,
                "reported": 100 * (pair in alone.diagnosis.possible_swaps),
                "left_unconfirmed": 100 * np.sum(alone.labels != true) / flipped,
                "left_with_swap": 100 * np.sum(confirmed.labels != true) / flipped,
            }
        )
    return pl.DataFrame(rows).group_by("table", maintain_order=True).mean()


def groups(seeds: range, _methods: list[str]) -> pl.DataFrame:
    """Simulated captures of about 50 rows, each with a telltale column; one in ten mislabelled."""
    rows = []
    for name, seed in product(TABLES, seeds):
        features, true = load(name)
        random, group = np.random.default_rng(seed), np.empty(len(true), int)
        for code, size in enumerate(np.bincount(true)):
            group[true == code] = code * len(true) + np.arange(size) % max(1, size // GROUP_ROWS)
        group = np.unique(group, return_inverse=True)[1]
        count, classes = group.max() + 1, true.max() + 1
        telltale = random.normal(size=count)[group] + random.normal(0, 0.01, len(true))
        features = np.column_stack([features, telltale])
        wrong = random.choice(count, count // 10, replace=False)
        shift = random.integers(1, classes, count)[group] * np.isin(group, wrong)
        given = (true + shift) % classes
        result = labels.repair(features, label=given, group=group)
        found = np.array(result.diagnosis.wrong_groups, int)
        rows.append(
            {
                "table": name,
                "groups_found": 100 * np.isin(wrong, found).mean(),
                "groups_falsely_found": len(np.setdiff1d(found, wrong)),
                "wrong_before": 100 * np.mean(given != true),
                "wrong_without_group": 100
                * np.mean(labels.repair(features, label=given).labels != true),
                "wrong_with_group": 100 * np.mean(result.labels != true),
            }
        )
    return pl.DataFrame(rows).group_by("table", maintain_order=True).mean()


PARTS: dict[str, Callable[[range, list[str]], pl.DataFrame]] = {
    part.__name__: part for part in (usual, flips, overlap, verified, swaps, groups)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", action="append", choices=["auto", "olr", "cleanlab"])
    asked = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # The peer's, about rare classes.
    layout = {
        "tbl_formatting": "MARKDOWN",
        "tbl_hide_column_data_types": True,
        "fmt_str_lengths": 60,
    }
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=-1, float_precision=2, **layout):
        for part in asked.parts:
            print(PARTS[part].__doc__)
            print(PARTS[part](range(asked.seeds), asked.method or ["auto"]), flush=True)


if __name__ == "__main__":
    main()
