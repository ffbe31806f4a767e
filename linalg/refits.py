"""Many refits of one model on reweighted rows: the bootstrap, and cross-validation.

In the coordinates where the fitted columns are orthonormal, a refit's normal equations are
close to the identity. So they are safe to solve directly, however ill-conditioned X is, and
one matrix product forms them for hundreds of resamples. The exception is a refit that leaves
out nearly all of some direction, such as a rare level or a wild value: it goes back to the rows.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from linalg.compiled import Floats, Ints, kernel
from linalg.fit import Fit
from linalg.regression import quiet_ols

_CELLS = 2**24  # in any one temporary array
_LOST = 1e-5  # a direction that keeps less of its weight than this would lose too many digits


def bootstrap_params(
    fit: Fit, resamples: int, random: np.random.Generator, clusters: Ints | None = None
) -> Floats:
    """The parameters on rows drawn with replacement; NaN where a resample cannot tell one.

    `clusters` numbers the rows' clusters from 0, and those are then drawn whole.
    """
    augmented = _augmented(fit)
    rows, width = augmented.shape
    units = rows if clusters is None else int(clusters.max()) + 1
    left, right = np.tril_indices(width)
    batch = max(1, min(_CELLS // rows, _CELLS // len(left), resamples))
    run = max(1, _CELLS // 16 // len(left))
    picks, draws = fit.whitened_parameters, []
    for done in range(0, resamples, batch):
        counts = np.zeros((min(batch, resamples - done), units))
        _count(np.asarray(random.integers(units, size=counts.shape, dtype=np.int32)), counts)
        counts = counts if clusters is None else counts[:, clusters]
        grams = np.zeros((len(counts), len(left)))
        for start in range(0, rows, run):
            part = augmented[start : start + run]
            grams += counts[:, start : start + run] @ (part[:, left] * part[:, right])
        steps = _solve(grams, width)
        draws.append(fit.params + steps @ picks.T)
        if len(lost := np.flatnonzero(np.isnan(steps).any(axis=1))):
            draws[-1][lost] = list(_refit(fit, counts[lost]))
    return np.concatenate(draws)


def _refit(fit: Fit, counts: Floats) -> Iterator[Floats]:
    rows, known = fit.rows, ~np.isnan(fit.params)
    X = rows.X[:, known[fit.intercept :]]
    for weights in counts if rows.weights is None else counts * rows.weights:
        drawn, params = weights > 0, np.full(len(known), np.nan)
        refit = quiet_ols(X[drawn], rows.y[drawn], fit.intercept, weights[drawn])
        for column, others in refit.aliased.items():
            refit.params[[column, *others]] = np.nan
        params[known] = refit.params
        yield params


def held_out_resid(fit: Fit, folds: Sequence[Ints]) -> list[Floats]:
    """Each fold's residuals under the fit to all the other rows; NaN where that needs a refit."""
    augmented, weights = _augmented(fit), fit.rows.weights
    whole, lower = augmented.T @ augmented, np.tril_indices(fit.rank + 1)
    residuals = []
    for fold in folds:
        part = augmented[fold]
        step = _solve((whole - part.T @ part)[lower][None], fit.rank + 1)[0]
        scaled = part[:, -1] - part[:, :-1] @ step
        residuals.append(scaled / (1 if weights is None else np.sqrt(weights[fold])))
    return residuals


def _augmented(fit: Fit) -> Floats:
    augmented = np.empty((len(fit.resid), fit.rank + 1))
    for run, Q, resid in fit.whitened_rows():
        augmented[run, :-1], augmented[run, -1] = Q, resid
    return augmented


def _solve(grams: Floats, width: int) -> Floats:
    steps = np.zeros((len(grams), width - 1))
    _solve_packed(grams, steps)
    return steps


@kernel
def _count(drawn: np.ndarray, counts: Floats) -> None:
    for resample in range(len(drawn)):
        for row in drawn[resample]:
            counts[resample, row] += 1.0


@kernel
def _solve_packed(grams: Floats, steps: Floats) -> None:
    """Cholesky on packed lower triangles whose last row is the right-hand side."""
    size = steps.shape[1]
    for n in range(len(grams)):
        L, step = grams[n], steps[n]
        for j in range(size):  # the diagonal is kept inverted, and NaN where it is lost
            own = j * (j + 1) // 2
            for i in range(j, size + 1):
                row = i * (i + 1) // 2
                value = L[row + j]
                for k in range(j):
                    value -= L[row + k] * L[own + k]
                if i > j:
                    L[row + j] = value * L[own + j]
                else:
                    L[own + j] = 1.0 / np.sqrt(value) if value > _LOST else np.nan
        for j in range(size - 1, -1, -1):
            own = j * (j + 1) // 2
            step[j] = (step[j] + L[size * (size + 1) // 2 + j]) * L[own + j]
            for k in range(j):
                step[k] -= L[own + k] * step[j]
