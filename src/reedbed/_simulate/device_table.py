"""A simulated training table: minutes of traffic, each labelled with the device that made it."""

import numpy as np
import polars as pl

FEATURES = ["packets", "mean_size", "size_spread", "mean_gap_ms", "peers", "reply_ms"]
TYPICAL = {
    "bulb": (4, 95, 14, 15_000, 2, 12),
    "camera": (310, 910, 420, 190, 3, 24),
    "lock": (7, 190, 85, 8_500, 1, 140),
    "plug": (16, 118, 32, 3_700, 2, 45),
    "speaker": (95, 480, 510, 630, 8, 18),
    "thermostat": (24, 330, 150, 2_500, 4, 75),
}
CAPTURES_A_DEVICE, ROWS_A_CAPTURE = 6, 80
CAPTURE_SPREAD, ROW_SPREAD = 0.06, 0.3  # In the logarithm of each feature.


def simulate_table(rng: np.random.Generator) -> pl.DataFrame:
    devices = np.repeat(list(TYPICAL), CAPTURES_A_DEVICE)
    usual = np.array([TYPICAL[device] for device in devices])
    usual = usual * rng.lognormal(0, CAPTURE_SPREAD, usual.shape)
    capture = rng.permutation(np.repeat(np.arange(len(devices)), ROWS_A_CAPTURE))
    values = usual[capture] * rng.lognormal(0, ROW_SPREAD, (len(capture), len(FEATURES)))
    names = np.array([f"run-{number:02}" for number in rng.permutation(len(devices))])
    features = pl.DataFrame(np.ceil(values).astype(int), FEATURES)
    return features.select(pl.Series("capture", names[capture]), pl.all(), device=devices[capture])
