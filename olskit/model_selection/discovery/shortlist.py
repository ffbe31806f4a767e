"""From every term that the columns offer, to the few dozen among which a choice can be proven."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

import selection
from olskit.model_selection.discovery.columns import Column
from olskit.model_selection.discovery.shapes import Shapes
from olskit.model_selection.discovery.terms import Candidate, straight_terms

_STRONGEST = 14  # inputs whose products are tried even if they do nothing alone
_MOST_BENT = 100  # inputs
_ROOM = 40  # terms, up to which the straight ones are all listed
_MOST_STRAIGHT = 60
_ROUNDS = 3


class Shortlist(NamedTuple):
    terms: list[str]
    kept: list[str]
    tried: int  # columns
    is_whole: bool  # nothing but straight terms, and all of them


def shortlist(
    columns: Mapping[Any, Column],
    y: np.ndarray,
    weights: np.ndarray | None,
    keep: Collection[Any],
    straight: bool,
) -> Shortlist:
    offers = {name: straight_terms(name, column) for name, column in columns.items()}
    lines = [term for terms in offers.values() for term in terms]
    kept = [offers[name][0] for name in keep if offers.get(name)]
    tried, shapes = sum(len(term.values) for term in lines), list[Candidate]()
    if not lines:
        return Shortlist([], [], 0, True)
    chosen, order = _forward(lines, kept, y, weights)
    if not straight and (numbers := _by_strength([t for t in lines if t.is_number], y)):
        root_weights = np.ones(len(y)) if weights is None else np.sqrt(weights)
        search = Shapes(y, root_weights, numbers[:_MOST_BENT])
        first = chosen[:_STRONGEST] + numbers[: min(_STRONGEST, len(y) // 15)]
        for _ in range(_ROUNDS):
            search.assume(first + chosen)
            if not search.grow():
                break
            shapes = search.admitted
            chosen, order = _forward(lines, kept, y, weights, shapes)
        tried += search.tried
    needed = {t.text for t in (*kept, *chosen, *(m for shape in shapes for m in shape.margins))}
    needed |= {t.text for t in lines if t.is_number and any(t.inputs == s.inputs for s in shapes)}
    is_whole = len(lines) <= _ROOM and sum(len(t.values) for t in lines) < len(y) - 2
    room = min(_ROOM - len(shapes), len(y) // 4)
    for term in lines if is_whole else order:
        needed |= {term.text} if is_whole or len(needed) < room else set()
    terms = [term.text for term in lines if term.text in needed] + [t.text for t in shapes]
    return Shortlist(terms, [term.text for term in kept], tried, is_whole and not shapes)


def _by_strength(numbers: list[Candidate], y: np.ndarray) -> list[Candidate]:
    def strength(term: Candidate) -> float:
        x = term.values[0] - term.values.mean()
        return abs(x @ (y - y.mean())) / np.sqrt(x @ x)

    return sorted(numbers, key=strength, reverse=True)


def _forward(
    lines: list[Candidate],
    kept: list[Candidate],
    y: np.ndarray,
    weights: np.ndarray | None,
    shapes: Collection[Candidate] = (),
) -> tuple[list[Candidate], list[Candidate]]:
    """The straight terms that BIC takes beside the shapes, and all in the order of their entry."""
    terms = [*lines, *shapes]
    labels = np.repeat(np.arange(len(terms)), [len(term.values) for term in terms])
    fixed = {t.text for t in (*kept, *shapes, *(m for shape in shapes for m in shape.margins))}
    is_fixed = np.array([term.text in fixed for term in terms])
    X = np.vstack([term.values for term in terms]).T
    most = min(len(terms), int(is_fixed.sum()) + min(_MOST_STRAIGHT, max(len(y) // 4, 2)))
    path = selection.forward(
        X, y, most, np.flatnonzero(is_fixed[labels]).tolist(), labels, weights, criterion="bic"
    )
    if path.interrupted:
        raise KeyboardInterrupt
    # With about as many columns as rows, BIC falls for ever: so each pays for the choice too.
    price = 2 * np.log(X.shape[1]) * (X.shape[1] > len(y) / 2)
    best = min(path.values(), key=lambda subset: subset.bic + price * subset.size)
    order: list[Any] = list(dict.fromkeys(g for subset in path.values() for g in subset.groups))
    order = [group for group in order if group < len(lines)]
    return [lines[g] for g in order if g in best.groups], [lines[g] for g in order]
