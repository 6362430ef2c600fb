"""Replace the shipped weights. It needs REEDBED_DATA, the `lstm` extra and about ten minutes."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from reedbed.labels._default.judge import WEIGHTS
from tools.train_judge.cases import draw_case
from tools.train_judge.training import train

CASES = 12_000


def main() -> None:
    with ProcessPoolExecutor() as pool:
        cases = list(pool.map(draw_case, range(CASES), chunksize=100))
    np.savez(WEIGHTS, **train(cases))


if __name__ == "__main__":
    main()
