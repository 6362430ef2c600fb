"""Empty cells that are too few for trees to learn from."""

import numpy as np

from reedbed.labels._arrays import Codes, Features

FEWEST_LEARNABLE_GAPS = 50  # In one column.
USUAL_SHARE = 0.5  # Of the rows with one label.


def fill_rare_gaps(features: Features, given: Codes) -> Features:
    """Give each rare gap the middle value of the rows with the same label.

    Trees put a gap above every value, so its row would pass for the class with the highest ones.
    Filled, it takes the other columns to overrule the label. Gaps that mark a class are kept.
    """
    gaps = np.isnan(features)
    counts = gaps.sum(axis=0)
    filled = features.copy()
    for column in np.flatnonzero((counts > 0) & (counts < FEWEST_LEARNABLE_GAPS)):
        for label in np.unique(given[gaps[:, column]]):
            labelled = given == label
            known = features[labelled & ~gaps[:, column], column]
            if len(known) > USUAL_SHARE * labelled.sum():
                filled[labelled & gaps[:, column], column] = np.sort(known)[len(known) // 2]
    return filled
