"""Many refits of one model on reweighted rows: the bootstrap, and cross-validation.

In the coordinates where the fitted columns are orthonormal, a refit's normal equations are
close to the identity. So they are safe to solve directly, however ill-conditioned X is, and
one matrix product forms them for hundreds of resamples.
"""

from collections.abc import Sequence

import numpy as np

from linalg.fit import Fit
from linalg.jit import kernel
from linalg.simd import Floats, Ints

_CELLS = 2**24  # in any one temporary array
_LOST = 1e-9  # a direction that keeps less of its weight than this is missing from a refit


def bootstrap_params(fit: Fit, resamples: int, random: np.random.Generator) -> Floats:
    """The parameters on rows drawn with replacement; NaN where a resample cannot tell one."""
    augmented = _augmented(fit)
    rows, width = augmented.shape
    left, right = np.tril_indices(width)
    batch = max(1, min(_CELLS // rows, _CELLS // len(left), resamples))
    run = max(1, _CELLS // 16 // len(left))
    picks, draws = fit.whitened_parameters, []
    for done in range(0, resamples, batch):
        counts = np.zeros((min(batch, resamples - done), rows))
        _count(np.asarray(random.integers(rows, size=counts.shape, dtype=np.int32)), counts)
        grams = np.zeros((len(counts), len(left)))
        for start in range(0, rows, run):
            part = augmented[start : start + run]
            grams += counts[:, start : start + run] @ (part[:, left] * part[:, right])
        draws.append(fit.params + _apply(picks, *_solve(grams, width)).T)
    return np.concatenate(draws)


def held_out_resid(fit: Fit, folds: Sequence[Ints]) -> list[Floats]:
    """Each fold's residuals under the fit to all the other rows; NaN where that cannot tell."""
    augmented, weights = _augmented(fit), fit.rows.weights
    whole, lower = augmented.T @ augmented, np.tril_indices(fit.rank + 1)
    residuals = []
    for fold in folds:
        part = augmented[fold]
        changes = _apply(part[:, :-1], *_solve((whole - part.T @ part)[lower][None], fit.rank + 1))
        residuals.append(
            (part[:, -1] - changes[:, 0]) / (1 if weights is None else np.sqrt(weights[fold]))
        )
    return residuals


def _augmented(fit: Fit) -> Floats:
    augmented = np.empty((len(fit.resid), fit.rank + 1))
    for run, Q, resid in fit.whitened_rows():
        augmented[run, :-1], augmented[run, -1] = Q, resid
    return augmented


def _solve(grams: Floats, width: int) -> tuple[Floats, Floats]:
    steps, blind = np.zeros((2, len(grams), width - 1))
    _solve_packed(grams, steps, blind)
    return steps, blind


def _apply(combinations: Floats, steps: Floats, blind: Floats) -> Floats:
    """How each refit changes each combination; NaN if it leans on a missing direction."""
    changes = combinations @ steps.T
    if blind.any():
        limit = 1e-6 * np.outer(np.abs(combinations).max(axis=1), np.abs(blind).max(axis=1))
        changes[np.abs(combinations @ blind.T) > limit] = np.nan
    return changes


@kernel
def _count(drawn: np.ndarray, counts: Floats) -> None:
    for resample in range(len(drawn)):
        for row in drawn[resample]:
            counts[resample, row] += 1.0


@kernel
def _solve_packed(grams: Floats, steps: Floats, blind: Floats) -> None:
    """Cholesky on packed lower triangles whose last row is the right-hand side.

    `blind` gets a vector of no special direction from each null space, or zeros.
    """
    size = steps.shape[1]
    for n in range(len(grams)):
        L, step, null = grams[n], steps[n], blind[n]
        for j in range(size):  # the diagonal is kept inverted, and zero where it is lost
            own = j * (j + 1) // 2
            for i in range(j, size + 1):
                row = i * (i + 1) // 2
                value = L[row + j]
                for k in range(j):
                    value -= L[row + k] * L[own + k]
                if i > j:
                    L[row + j] = value * L[own + j]
                else:
                    L[own + j] = 1.0 / np.sqrt(value) if value > _LOST else 0.0
        for j in range(size - 1, -1, -1):
            own = j * (j + 1) // 2
            step[j] = (step[j] + L[size * (size + 1) // 2 + j]) * L[own + j]
            null[j] = null[j] * L[own + j] if L[own + j] else np.sqrt(j + 2.5)
            for k in range(j):
                step[k] -= L[own + k] * step[j]
                null[k] -= L[own + k] * null[j]
