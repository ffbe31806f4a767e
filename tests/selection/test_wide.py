"""The exact search among far more columns than rows."""

from itertools import combinations

import numpy as np
import pytest

import selection


def test_pairs_are_proven_beside_a_factor_and_a_product(rng):
    X = rng.normal(size=(12, 70))
    groups = [[0, 1], *([j] for j in range(2, 70))]
    for y in rng.normal(size=12), X[:, 0] - X[:, 1] + X[:, 9] + rng.normal(0, 0.1, 12):

        def ssr(pair, y=y):
            A = np.c_[np.ones(12), X[:, groups[pair[0]] + groups[pair[1]]]]
            return np.linalg.lstsq(A, y, rcond=None)[1][0]

        allowed = [pair for pair in combinations(range(69), 2) if 68 not in pair or 5 in pair]
        found = selection.best_subsets(X, y, 2, groups=groups, requires={68: [5]})
        assert found.proven
        assert tuple(found[2].groups) == min(allowed, key=ssr)


def test_a_problem_too_large_for_the_squares_is_refused_by_its_shape():
    X = np.broadcast_to(0.0, (12_000, 70_000))
    with pytest.raises(ValueError, match=r"12,000 rows x 70,000 columns.*forward or stepwise"):
        selection.best_subsets(X, np.zeros(12_000), 3)
