"""Wrong labels of many kinds, at rates from a few slips to most of the table."""

import numpy as np

from reedbed._simulate.faults import log_uniform
from reedbed.labels._flips import flip
from tools.train_judge.tables import Random

KINDS = {"none": 0.28, "random": 0.22, "routes": 0.12, "shift": 0.14, "mixed": 0.04, "feature": 0.2}


def flipped(true: np.ndarray, features: np.ndarray, random: Random) -> tuple[str, np.ndarray]:
    kind = str(random.choice(list(KINDS), p=list(KINDS.values())))
    classes = true.max() + 1
    others, rates = 1 - np.eye(classes), np.zeros((classes, classes))
    if kind == "feature":
        rate = random.uniform(0.03, 0.35)
        return kind, flip(true, features, "feature", rate, seed=random.integers(2**32))
    if kind in ("random", "mixed"):
        most = min(0.65, 0.9 - 0.9 / classes) if kind == "random" else 0.15
        light = random.random() < 0.5
        rate = log_uniform(random, 0.002, 0.1) if light else random.uniform(0.05, most)
        rates += others * rate / (classes - 1)
    if kind in ("routes", "mixed"):
        shares = np.sqrt(np.bincount(true)) / np.sqrt(np.bincount(true)).sum()
        for _ in range(1 if classes == 2 else random.choice([1, 1, 1, 2, 3])):
            source, target = random.choice(classes, 2, replace=False, p=shares)
            if not rates[target, source] > 0.15:
                rates[source] = np.minimum(rates[source], 0.15 / (classes - 1))
                rates[source, target] = random.uniform(0.03, 0.45)
    if kind == "shift":  # Every class has one wrong label, as when a list slips by a line.
        order = random.permutation(classes)
        own = random.uniform(0.02, 0.45, classes)
        if classes > 2 and random.random() < 0.4:
            own[:] = own[0]
        elif classes == 2 or random.random() < 0.5:
            own[np.bincount(true).argmax()] = random.uniform(0, 0.1)
        rates[order, np.roll(order, 1)] = own[order]
    rates += np.diag(1 - rates.sum(axis=1))
    drawn = random.random((len(true), 1)) > rates.cumsum(axis=1)[true]
    return kind, np.minimum(drawn.sum(axis=1), classes - 1)
