from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import linalg
from tests.naive import exact_ols, sweep

exact = np.vectorize(Fraction, otypes=[object])


def exact_shortest(X, y, weights, intercept):
    """The limit of a ridge, X′(WXX′ + λI)⁻¹Wy, in rational arithmetic."""
    X, y, weights = exact(X), exact(y), exact(weights)
    means = [weights @ values / weights.sum() * intercept for values in (X, y)]
    X, y = X - means[0], y - means[1]
    kernel = X @ X.T + np.diag(Fraction(1, 10**60) / weights)
    matrix = np.block([[kernel, y[:, None]], [y, np.zeros(1, int)]])
    for k in range(len(y)):
        matrix = sweep(matrix, k)
    slopes = matrix[-1, :-1] @ X
    return float(means[1] - means[0] @ slopes), slopes.astype(float)


def conditioned(rng, rows, columns, digits):
    left, _, right = np.linalg.svd(rng.normal(size=(rows, columns)), full_matrices=False)
    return left * np.logspace(0, -digits, min(rows, columns)) @ right


def dummies(rng, rows, *levels):
    return np.hstack([np.eye(count)[rng.permutation(rows) % count] for count in levels])


WIDE = {
    "plain": lambda rng: rng.normal(size=(7, 20)),
    "far from zero": lambda rng: rng.normal(1e6, 1, (7, 20)),
    "ill-conditioned": lambda rng: conditioned(rng, 7, 20, 7),
    "mixed units": lambda rng: rng.normal(size=(7, 20)) * np.logspace(-6, 6, 20),
    "repeated rows": lambda rng: rng.normal(size=(5, 20))[[0, 1, 2, 1, 3, 4, 0]],
    "low rank": lambda rng: rng.integers(-9, 9, (7, 3)) @ rng.integers(-9, 9, (3, 20)) * 1.0,
    "a tiny column": lambda rng: np.c_[rng.normal(0, 1e-15, 7), np.tile(dummies(rng, 7, 3), 4)],
}


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("kind", "power"), [*product(WIDE, [1]), ("plain", 16), ("low rank", 12)])
def test_wide_slopes_keep_their_digits(rng, kind, power, intercept):
    X, Y, weights = WIDE[kind](rng), rng.normal(size=(7, 2)), rng.integers(1, 5, 7) ** float(power)
    found = linalg.minimum_norm(X, Y, intercept, weights)
    constant, slopes = exact_shortest(X, Y[:, 1], weights, intercept)
    assert_allclose(found.slopes[1], slopes, rtol=1e-13, atol=1e-13 * np.abs(slopes).max())
    assert found.intercepts[1] == pytest.approx(constant, rel=1e-11)
    assert found.rank == found.fits()[1].df_model


def test_a_very_wide_fit_makes_no_square_of_its_columns(rng):
    X, Y = rng.normal(size=(12, 50_000)), rng.normal(size=(12, 1))
    found = linalg.minimum_norm(X, Y, False)
    assert found.rank == 12
    assert_allclose(found.slopes.T, np.linalg.lstsq(X, Y)[0], atol=1e-16)


def test_a_wide_fit_is_of_the_rows_as_they_were(rng):
    X, Y = rng.normal(size=(5, 9)), rng.normal(size=(5, 1))
    expected = linalg.quiet_ols(X, Y, True).params
    found = linalg.minimum_norm(X, Y, True)
    X[:], Y[:] = 0, 0
    assert_array_equal(found.fits()[0].params, expected)


TALL = {
    "few cells": lambda rng: rng.normal(size=(30, 3)),
    "far from zero": lambda rng: rng.normal(1e7, 1, (900, 3)),
    "correlated": lambda rng: conditioned(rng, 900, 3, 2),
    "ill-conditioned": lambda rng: conditioned(rng, 100, 3, 9),
    "extreme units": lambda rng: rng.normal(size=(30, 3)) * [1e-100, 1, 1e100],
}


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", TALL)
def test_each_of_many_targets_keeps_its_digits(rng, kind, intercept):
    X = TALL[kind](rng)
    weights = np.r_[0, rng.integers(1, 5, len(X) - 1)]
    noise = rng.normal(size=(len(X), 3)) * [1, 1e-10, 1]
    Y = X / X.std(axis=0) @ rng.normal(size=(3, 3)) + noise
    Y[0] = 1e300  # which has no weight
    found = linalg.minimum_norm(X, Y, intercept, weights)
    for target in (1, 2):
        expected = exact_ols(X[1:], Y[1:, target], weights[1:], intercept)
        fit = found.fits()[target]
        assert_allclose(found.slopes[target], expected.params[intercept:], rtol=1e-12)
        assert_allclose(found.intercepts[target], expected.params[0] * intercept, rtol=1e-12)
        assert_allclose(fit.params, expected.params, rtol=1e-12)
        assert_allclose(fit.bse, expected.bse, rtol=1e-12)
        assert fit.rsquared == pytest.approx(expected.rsquared, rel=1e-12)


@pytest.mark.parametrize("weight", [1e-200, 1, 1e200])
def test_targets_in_extreme_units(rng, weight):
    X, y, units = (
        rng.normal(size=(2000, 3)),
        rng.normal(size=(2000, 1)),
        np.array([1e-200, 1, 1e200]),
    )
    found = linalg.minimum_norm(X, y * units, True, np.full(2000, weight))
    expected = np.linalg.lstsq(np.c_[np.ones(2000), X], y)[0].T
    assert_allclose(np.c_[found.intercepts, found.slopes], expected * units[:, None], rtol=1e-11)


def test_a_constant_among_the_targets_is_fitted_exactly(rng):
    found = linalg.minimum_norm(rng.normal(size=(2000, 3)), np.full((2000, 2), 0.1), True)
    assert_array_equal(found.intercepts, 0.1)
    assert_array_equal(found.slopes, 0)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("digits", [0, 2.5, 8])
def test_a_sparse_fit_is_the_dense_one(rng, digits, intercept):
    numbers = conditioned(rng, 500, 2, digits) + np.array([0, 1e4 * intercept])
    X = np.c_[dummies(rng, 500, 30, 25), np.zeros(500), numbers]
    Y, weights = rng.normal(size=(500, 2)), np.r_[0, rng.uniform(0.1, 3, 499)]
    found = linalg.minimum_norm(linalg.Sparse(sparse.csc_array(X)), Y, intercept, weights)
    dense = linalg.minimum_norm(X, Y[:, 1:], intercept, weights)
    assert found.rank == dense.rank == 56 - intercept
    assert_allclose(
        found.slopes[1:], dense.slopes, rtol=1e-12, atol=1e-12 * np.abs(dense.slopes).max()
    )
    ours, theirs = found.fits()[1], dense.fits()[0]
    assert ours.aliased == theirs.aliased
    assert_allclose(ours.bse, theirs.bse, rtol=1e-12)


def one_hot(rng, rows, *levels):
    parts = [
        sparse.eye_array(count, format="csr")[rng.integers(count, size=rows)] for count in levels
    ]
    return sparse.hstack(parts, format="csr")


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("noise", [0, 1e-4, 1, 1e6])
def test_well_mixed_sparse_columns_need_no_triangle(rng, noise, intercept):
    X = sparse.hstack([one_hot(rng, 3000, 400, 150, 60), sparse.csr_array((3000, 1))], format="csr")
    Y = X @ rng.normal(size=(611, 2)) + noise * rng.normal(size=(3000, 2))
    weights = np.r_[0, rng.uniform(0.5, 2, 2999)]
    found = linalg.minimum_norm(linalg.Sparse(X), Y[:, :1], intercept, weights)
    assert found.rank is None

    dense, roots = X.toarray(), np.sqrt(weights)
    means = [weights @ values / weights.sum() * intercept for values in (dense, Y[:, 0])]
    centred = (dense - means[0]) * roots[:, None], (Y[:, 0] - means[1]) * roots
    slopes, _, rank, _ = np.linalg.lstsq(*centred, rcond=1e-9)
    assert_allclose(found.slopes[0], slopes, rtol=0, atol=1e-12 * np.abs(slopes).max())
    assert_allclose(found.intercepts, means[1] - means[0] @ slopes, atol=1e-12 * (1 + noise))
    X.data[:] = Y[:] = weights[:] = 0  # the fits have rows of their own
    assert found.fits()[0].rank == rank + intercept


@pytest.mark.parametrize("kind", ["tiny", "underflowing", "nearly dependent", "far from zero"])
def test_steps_miss_no_column(rng, kind):
    X, hidden = one_hot(rng, 3000, 400, 200), rng.integers(-9, 9, 3000)
    offset, unit = {
        "tiny": (0, 2.0**-60),
        "underflowing": (0, 2.0**-600),
        "nearly dependent": (X[:, :200].sum(axis=1), 2.0**-30),
        "far from zero": (2.0**30, 1),
    }[kind]
    X = sparse.hstack([X, sparse.csr_array((offset + hidden * unit)[:, None])], format="csr")
    found = linalg.minimum_norm(linalg.Sparse(X), 3.0 * hidden[:, None], True)
    assert found.slopes[0, -1] * unit == pytest.approx(3, rel=1e-9)


def test_a_sparse_matrix_may_list_a_cell_twice():
    columns = np.r_[0, 0, np.arange(1, 40) % 20]
    X = sparse.csr_array((np.ones(41), columns, np.r_[0, np.arange(2, 42)]))
    found = linalg.minimum_norm(linalg.Sparse(X), X @ np.arange(1.0, 21)[:, None], False)
    assert_allclose(found.slopes[0], np.arange(1, 21))
    assert X.nnz == 41
