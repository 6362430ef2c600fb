"""Repairing labels, beside cleanlab with LightGBM; OLR, beside a plain scikit-learn loop."""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import REEDBED, Race, Work, real_data

CLEANLAB = "cleanlab with LightGBM"
PEER_SCRIPT = Path(__file__).parents[1] / "cleanlab_peer.py"
ROWS, COLUMNS = 1_000_000, 50


def _poisoned(name: str, folder: Path) -> None:
    from reedbed import labels

    table = real_data() / "tables" / f"{name}.csv.gz"
    frame = labels.poison(table, label="label", rate=0.3, output=folder / "table.csv").frame
    np.save(folder / "features.npy", frame.drop("label").cast(float).to_numpy(order="c"))
    np.save(folder / "codes.npy", np.unique(frame["label"].to_numpy(), return_inverse=True)[1])


def devices(folder: Path) -> None:
    _poisoned("cic_device", folder)


def categories(folder: Path) -> None:
    _poisoned("cic_category_20k", folder)


def million(folder: Path) -> None:
    """Three simulated classes of eight clusters each; half of the columns are whole numbers."""
    import polars as pl

    random = np.random.default_rng(0)
    cluster = random.integers(24, size=ROWS)
    features = random.standard_normal((ROWS, COLUMNS), np.float32)
    features += random.standard_normal((24, COLUMNS), np.float32)[cluster]
    features[:, ::2] = (features[:, ::2] * 20).round()
    codes = (cluster + random.integers(1, 3, ROWS) * (random.random(ROWS) < 0.3)) % 3
    np.save(folder / "features.npy", features)
    np.save(folder / "codes.npy", codes)
    pl.DataFrame(features).with_columns(label=codes).write_csv(folder / "table.csv")


def _arrays(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    return np.load(folder / "features.npy"), np.load(folder / "codes.npy")


def _command(verb: str, *options: str) -> Work:
    return [REEDBED, "labels", verb, "table.csv", "--label", "label", "-o", "out.csv", *options]


def repair_command(_folder: Path) -> Work:
    return _command("repair", "--force")


def poison_command(_folder: Path) -> Work:
    return _command("poison", "--force", "--rate", "0.3")


def study_command(_folder: Path) -> Work:
    grid = ["--rate", "0.2", "--rate", "0.4", "--cleaners", "5", "--phi", "0.25"]
    return _command("study", "--force", *grid)


def cleanlab_script(_folder: Path) -> Work:
    return [sys.executable, PEER_SCRIPT, "table.csv", "out.csv"]


def library(method: str, folder: Path) -> Work:
    from reedbed.labels import repair

    features, codes = _arrays(folder)
    repair(features[:500], label=codes[:500], method=method)  # Loads the kernels.
    return lambda: repair(features, label=codes, method=method).labels


def cleanlab_library(folder: Path) -> Work:
    from benchmarks.cleanlab_peer import relabel

    return partial(relabel, *_arrays(folder))


def forest_loop(folder: Path) -> Work:
    from sklearn.ensemble import RandomForestClassifier

    features, codes = _arrays(folder)

    def recover() -> np.ndarray:
        random, votes = np.random.default_rng(0), np.zeros((len(codes), codes.max() + 1))
        for _ in range(15):
            rows = random.choice(len(codes), len(codes) // 4, replace=False)
            forest = RandomForestClassifier(n_jobs=-1).fit(features[rows], codes[rows])
            votes[:, forest.classes_] += forest.predict_proba(features)
        return votes.argmax(axis=1)

    return recover


AUTO, OLR = partial(library, "auto"), partial(library, "olr")
RACES = [
    Race("labels repair, command, cic_device", devices, repair_command, CLEANLAB, cleanlab_script),
    Race("labels repair, olr, cic_device", devices, OLR, "a scikit-learn loop", forest_loop),
    Race("labels poison, command, cic_device", devices, poison_command),
    Race("labels study, command, cic_device, 7 profilers", devices, study_command),
    Race("labels repair, library, 20,000 rows", categories, AUTO, CLEANLAB, cleanlab_library),
    Race("labels repair, library, 1,000,000 rows", million, AUTO, CLEANLAB, cleanlab_library),
    Race("labels repair, command, 1,000,000 rows", million, repair_command),
]
