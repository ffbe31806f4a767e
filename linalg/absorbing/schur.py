"""What is left of the dummies' normal equations once the largest factor is eliminated.

For the dummies D₁ of that factor and D₂ of the rest, it is the Schur complement S = B - C′M⁻¹C.
M = D₁′WD₁ is diagonal, C = D₁′WD₂ has at most an entry for each row and factor, and B = D₂′WD₂.
S itself may be dense, so it is built only to be factorised.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from linalg.absorbing.envelope import Envelope, envelope_work
from linalg.absorbing.graph import Pairs
from linalg.compiled import (
    EPSILON,
    LANES,
    Floats,
    Ints,
    fma,
    kernel,
    load,
    parallel_map,
    splat,
    store,
)

_SEGMENT_WORK, _MOST_SEGMENTS = 2**22, 4  # pairs x columns that repay a thread


class Ordering(NamedTuple):
    """An order in which to eliminate some of the slots, and its envelope."""

    slots: Ints
    firsts: Ints


class SchurComplement:
    """S, over the slots of the factors but the largest. `starts` has each one's first, from 0."""

    def __init__(
        self, reciprocals: Floats, pairs: Pairs, links: sparse.csr_array, starts: Ints
    ) -> None:
        self.reciprocals = reciprocals  # M⁻¹, with 0 for what is no group
        self.pairs, self.links, self.starts = pairs, links, starts  # C, and B's upper triangle
        self.size = int(starts[-1])
        self.weight_sums, diagonal = np.zeros((2, self.size))
        _add_diagonals(pairs, reciprocals, self.weight_sums, diagonal)
        self.diagonal = np.maximum(diagonal, EPSILON * self.weight_sums)

    @cached_property
    def crossings(self) -> sparse.csr_array:
        """C."""
        return self.pairs.matrix(self.size)

    @cached_property
    def building_work(self) -> float:
        return float(np.square(np.diff(self.pairs.starts), dtype=float).sum())

    def segments(self, columns: int) -> int:
        """The tasks of a product. They follow from its shape, so any threads give the same bits."""
        return min(len(self.pairs.weights) * columns // _SEGMENT_WORK + 1, _MOST_SEGMENTS)

    def times(self, columns: Floats) -> Floats:
        """S times some columns, which are padded to whole packs."""

        def of_segment(levels: tuple[int, int]) -> Floats:
            product = np.zeros(columns.shape)
            _subtract_through_means(self.pairs, self.reciprocals, *levels, columns, product)
            return product

        count, segments = len(self.pairs.weights), self.segments(columns.shape[1])
        cuts = self.pairs.starts.searchsorted(np.arange(segments + 1) * count // segments)
        product = self.weight_sums[:, None] * columns
        for part in parallel_map(of_segment, list(pairwise(cuts.tolist()))):
            product += part
        if self.links.nnz:
            product += self.links @ columns + self.links.T @ columns
        return product

    def ordering(self, slots: Ints) -> Ordering:
        """These slots in the order given."""
        firsts = np.arange(len(slots))
        _find_firsts(self.pairs, self._places(slots), firsts)
        return Ordering(slots, firsts)

    def narrow_ordering(self, is_free: np.ndarray) -> Ordering:
        """The free slots by reverse Cuthill-McKee, which keeps linked levels close.

        A narrow factor may link everything to everything. So each number of the narrowest is
        tried at the end, out of the search's way.
        """
        widths = np.diff(self.starts)
        ranks = np.repeat(np.argsort(np.argsort(-widths, kind="stable")), widths)
        orderings = []
        for count in range(len(widths), 0, -1):
            searched = np.flatnonzero(is_free & (ranks < count))
            last = np.flatnonzero(is_free & (ranks >= count))
            orderings.append(self.ordering(np.r_[self._by_distance(searched), last]))
        return min(orderings, key=lambda ordering: envelope_work(ordering.firsts))

    def built(self, ordering: Ordering) -> Envelope:
        """The rows and columns of S for an ordering's slots."""
        envelope, places = Envelope.zeros(ordering.firsts), self._places(ordering.slots)
        _subtract_pairs(self.pairs, self.reciprocals, places, envelope)
        links = self.links.tocoo()
        low, high = np.sort([places[links.row], places[links.col]], axis=0)
        envelope.values[envelope.origins[high[low >= 0]] + low[low >= 0]] += links.data[low >= 0]
        rows = np.arange(len(ordering.slots))
        envelope.values[envelope.origins + rows] = self.diagonal[ordering.slots]
        return envelope

    def dense(self, slots: Ints) -> Floats:
        """The rows and columns of S for some slots, as an array."""
        matrix, lower = np.zeros((len(slots), len(slots))), np.tri(len(slots), dtype=bool)
        values = self.built(Ordering(slots, np.zeros(len(slots), np.int64))).values
        matrix[lower] = matrix.T[lower] = values
        return matrix

    def _places(self, slots: Ints) -> Ints:
        places = np.full(self.size, -1)
        places[slots] = np.arange(len(slots))
        return places

    def _by_distance(self, slots: Ints) -> Ints:
        """Some slots, as a search through the largest factor's levels finds them, backwards."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee  # which is slow to load

        if not len(slots):
            return slots
        chained = np.empty((2, len(self.pairs.columns)), np.int32)
        count = _link_to_first(self.pairs, self._places(slots), chained)
        shape = len(slots), len(slots)
        graph = sparse.csr_array((np.ones(count, bool), tuple(chained[:, :count])), shape)
        return slots[reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True)]


@kernel
def _add_diagonals(pairs: Pairs, reciprocals: Floats, of_b: Floats, of_s: Floats) -> None:
    for level in range(len(reciprocals)):
        for i in range(pairs.starts[level], pairs.starts[level + 1]):
            weight = pairs.weights[i]
            of_b[pairs.columns[i]] += weight
            of_s[pairs.columns[i]] += weight * (1.0 - weight * reciprocals[level])


@kernel
def _subtract_through_means(
    pairs: Pairs, reciprocals: Floats, first: int, stop: int, columns: Floats, out: Floats
) -> None:
    """Take C′M⁻¹C times the columns from `out`, for some of the largest factor's levels."""
    starts, slots, weights = pairs
    for level in range(first, stop):
        start, end = np.uint64(starts[level]), np.uint64(starts[level + 1])
        for c in range(0, columns.shape[1], LANES):
            sums = splat(0.0)
            for i in range(start, end):
                sums = fma(weights[i], load(columns, slots[i], c), sums)
            mean = sums * -reciprocals[level]
            for i in range(start, end):
                store(fma(weights[i], mean, load(out, slots[i], c)), out, slots[i], c)


@kernel
def _link_to_first(pairs: Pairs, places: Ints, links: np.ndarray) -> int:
    """A sparse likeness of S's graph: each level links the first of its partners to the others."""
    count = 0
    for level in range(len(pairs.starts) - 1):
        first = -1
        for i in range(pairs.starts[level], pairs.starts[level + 1]):
            place = places[pairs.columns[i]]
            if first < 0:
                first = place
            elif place >= 0:
                links[0, count], links[1, count] = first, place
                count += 1
    return count


@kernel
def _find_firsts(pairs: Pairs, places: Ints, firsts: Ints) -> None:
    for level in range(len(pairs.starts) - 1):
        least = len(firsts)
        for i in range(pairs.starts[level], pairs.starts[level + 1]):
            place = places[pairs.columns[i]]
            if place >= 0:
                least = min(least, place)
        for i in range(pairs.starts[level], pairs.starts[level + 1]):
            place = places[pairs.columns[i]]
            if place >= 0:
                firsts[place] = min(firsts[place], least)


@kernel
def _subtract_pairs(pairs: Pairs, reciprocals: Floats, places: Ints, envelope: Envelope) -> None:
    """Take C′M⁻¹C from the entries below the diagonal."""
    starts, slots, weights = pairs
    for level in range(len(reciprocals)):
        for i in range(starts[level], starts[level + 1]):
            place, share = places[slots[i]], weights[i] * reciprocals[level]
            for j in range(starts[level], i if place >= 0 else 0):
                other = places[slots[j]]
                if other >= 0:
                    cell = envelope.origins[max(place, other)] + min(place, other)
                    envelope.values[cell] -= share * weights[j]
