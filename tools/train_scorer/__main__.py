"""The command. `REEDBED_DATA` names the folder that holds `sites`."""

import argparse
import os
from pathlib import Path

import numpy as np

from reedbed.sensors._default import network
from tools.train_scorer.backgrounds import SITES, Background
from tools.train_scorer.training import train


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the default sensor method's scorer.")
    parser.add_argument("--output", type=Path, default=network.SHIPPED)
    parser.add_argument("--sites", nargs="*", default=SITES, help="The real backgrounds.")
    parser.add_argument("--rounds", type=int, default=44)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = Path(os.environ["REEDBED_DATA"], "sites")
    backgrounds = [Background(folder / f"{n}.parquet") for n in options.sites]
    rounds = train(
        backgrounds, rounds=options.rounds, steps=700, readings=2_000_000, seed=options.seed
    )
    for done, (weights, (forward, backward)) in enumerate(rounds, 1):
        print(f"round {done}: loss {forward:.4f} live, {backward:.4f} with hindsight", flush=True)
        np.save(options.output, weights)


if __name__ == "__main__":
    main()
