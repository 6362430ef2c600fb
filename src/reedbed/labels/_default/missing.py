"""Empty cells that are too few for trees to learn from."""

import numpy as np

from reedbed._learning.classes import Codes
from reedbed.labels._arrays import FeatureMatrix

FEWEST_LEARNABLE = 50  # Missing values in one column.
USUAL_SHARE = 0.5  # Of the rows with one label.


def fill_rare_missing(features: FeatureMatrix, given: Codes) -> FeatureMatrix:
    """Give each rare missing value the median of the rows with the same label.

    Trees rank NaN above every number, so its row would pass for the class with the highest values.
    Once it is filled, only the other columns can overrule the label. A value that is missing in
    most rows of a class is a sign of that class, and stays missing.
    """
    missing = np.isnan(features)
    counts = missing.sum(axis=0)
    filled = features.copy()
    for column in np.flatnonzero((counts > 0) & (counts < FEWEST_LEARNABLE)):
        for label in np.unique(given[missing[:, column]]):
            labelled = given == label
            known = features[labelled & ~missing[:, column], column]
            if len(known) > USUAL_SHARE * labelled.sum():
                filled[labelled & missing[:, column], column] = np.sort(known)[len(known) // 2]
    return filled
