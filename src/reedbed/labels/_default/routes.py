"""Routes: pairs of classes with a flip rate of their own. `routes[k, j]` is 0 where there is none.

A class that merely looks like another leaves the same trace among the anchors as a route does.
One pair cannot show which it is, but the table can. Routes are trusted when they explain most of
the excess of wrong labels, or when nearly every class that is clear enough to judge has one.
"""

from collections.abc import Sequence

import numpy as np

from reedbed._core.arrays import Floats, Mask
from reedbed.labels._arrays import Pair, Probabilities
from reedbed.labels._default.anchors import Anchors

FEWEST_ROUTE_ROWS = 6
RETURN_SHARE = 0.25  # Flips the other way beyond this makes a route two-way.
LEAST_SWAP_RATE = 0.08
LASTING_SHARE = 0.6  # Of a swap's rate, what must remain among the most typical rows.
CLEAR_SHARE = 0.08  # Of a class's anchors, the most that may be left unexplained.
EXPLAINED_SHARE = 0.75
SYSTEMATIC_SHARE, FEWEST_SYSTEMATIC_CLASSES, FEWEST_ANCHORS = 0.7, 4, 20
SIMILAR_RATE = 0.4
LEAST_SUPPORT = 0.3


def busier(anchors: Anchors) -> Floats:
    """A first guess: between two classes, the direction with more rows."""
    return _lasting(anchors) * (anchors.excess >= anchors.excess.T)


def trusted(anchors: Anchors, shared: float) -> Floats:
    """One-way routes out of clear classes, if they and the `shared` rate explain the rest."""
    has_rows_of_its_own = anchors.sizes[:, 0] >= FEWEST_ROUTE_ROWS
    routes = _lasting(anchors) * ~_two_way(anchors) * has_rows_of_its_own
    routes *= _is_clear(anchors, _largest(routes, 2))[:, None]
    swapped = _among(possible_swaps(anchors), anchors.excess)
    unexplained_rows = (
        anchors.excess.sum() - swapped[_is_clear(anchors, _largest(swapped, 1))].sum()
    )
    unexplained_rows += (anchors.background[0] - shared) * (len(routes) - 1) * anchors.sizes.sum()
    return np.asarray(
        routes * (anchors.excess[routes > 0].sum() >= EXPLAINED_SHARE * unexplained_rows)
    )


def systematic(anchors: Anchors, votes: Probabilities) -> Floats | None:
    """One route a class at one rate, as when a list of names slips by a line; or None.

    The clear classes prove the pattern. The rest are then given a route on weaker evidence.
    """
    routes = _largest(_lasting(anchors) * ~_two_way(anchors), 1)
    clear = _is_clear(anchors, routes) & (anchors.sizes[:, 0] >= FEWEST_ANCHORS)
    found = (routes > 0) & clear[:, None]
    if found.sum() < FEWEST_SYSTEMATIC_CLASSES:
        return None
    rate = float(np.median(anchors.rates[found]))
    found &= np.abs(anchors.rates - rate) <= SIMILAR_RATE * rate
    if found.sum() < max(FEWEST_SYSTEMATIC_CLASSES, SYSTEMATIC_SHARE * clear.sum()):
        return None

    possible = (_lasting(anchors) > 0) | (anchors.sizes < FEWEST_ANCHORS)
    possible &= ~(_two_way(anchors) & (anchors.counts.T >= FEWEST_ROUTE_ROWS))
    possible &= ~found.any(axis=1, keepdims=True) & ~found.any(axis=0) & ~found.T
    support = _support(votes, rate) * possible
    while support.max() > 0:
        source, target = np.unravel_index(support.argmax(), support.shape)
        found[source, target] = True
        support[source] = support[:, target] = support[target, source] = 0
    return np.asarray(found * rate)


def _support(votes: Probabilities, rate: float) -> Floats:
    """Were class k flipped to j, label j would turn up wherever k wins: how far it does so."""
    winners, support = votes.argmax(axis=0), np.zeros((len(votes), len(votes)))
    for source in np.unique(winners):
        where_predicted = votes.compress(winners == source, axis=1)
        expected = where_predicted[source] * np.float32(rate / (1 - rate))
        support[source] = (
            np.minimum(where_predicted, expected).sum(axis=1) - LEAST_SUPPORT * expected.sum()
        )
    np.fill_diagonal(support, 0)
    return support


def possible_swaps(anchors: Anchors) -> list[Pair]:
    """Pairs whose labels go both ways even in their most typical rows."""
    busy = (anchors.excess >= FEWEST_ROUTE_ROWS) & (anchors.rates >= LEAST_SWAP_RATE)
    busy &= _two_way(anchors)
    lasting = anchors.floors + anchors.floors.T > LASTING_SHARE * (anchors.rates + anchors.rates.T)
    return [(int(one), int(other)) for one, other in np.argwhere(np.triu(busy & busy.T & lasting))]


def with_swaps(routes: Floats, anchors: Anchors, swaps: Sequence[Pair]) -> Floats:
    """Take the rates of pairs that the user has confirmed at face value."""
    return np.maximum(routes, _among(swaps, anchors.rates))


def _among(pairs: Sequence[Pair], matrix: Floats) -> Floats:
    """`matrix`, with 0 in all but both directions of `pairs`."""
    kept = np.zeros_like(matrix)
    for pair in pairs:
        kept[pair], kept[pair[::-1]] = matrix[pair], matrix[pair[::-1]]
    return kept


def _lasting(anchors: Anchors) -> Floats:
    """The rates above the background that remain among the most typical rows."""
    rate, own = anchors.background
    supported = (anchors.counts >= FEWEST_ROUTE_ROWS) & (own > 0.5) & (anchors.floors > rate)
    return np.where(supported, anchors.floors, 0)


def _two_way(anchors: Anchors) -> Mask:
    """Pairs whose reverse flips are frequent for their class, and numerous enough to count."""
    excess, share = anchors.excess, anchors.excess / (anchors.sizes + 1)
    enough = np.minimum(RETURN_SHARE * excess, 2 * FEWEST_ROUTE_ROWS)
    return np.asarray((RETURN_SHARE * share < share.T) & (enough < excess.T))


def _largest(routes: Floats, count: int) -> Floats:
    """Only the `count` largest routes out of each class."""
    rank = np.argsort(np.argsort(-routes, axis=1), axis=1)
    return np.where(rank < count, routes, 0)


def _is_clear(anchors: Anchors, routes: Floats) -> Mask:
    """For each class, whether its anchors hold little but the background and `routes`."""
    rest = np.where(routes > 0, 0, anchors.excess).sum(axis=1)
    return np.asarray(rest <= CLEAR_SHARE * anchors.sizes[:, 0])
