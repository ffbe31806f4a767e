"""Slow, obvious reference implementations, and the small data sets that many tests share."""

import math
import subprocess
import sys
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
FILES = Path(__file__).parent / "files"

A = SimpleNamespace(
    x=np.arange(1.0, 7),
    y=np.array([2.0, 3, 5, 4, 7, 8]),
    z=np.array([2.0, 1, 4, 3, 6, 4]),
    d=np.array([0.0, 0, 0, 1, 1, 1]),
)
B = SimpleNamespace(
    a=np.arange(1.0, 9),
    b=np.array([2.0, 1, 4, 3, 6, 4, 9, 5]),
    c=np.array([5.0, 3, 8, 1, 9, 2, 7, 4]),
    e=np.array([1.0, 0, 0, 1, 1, 0, 1, 0]),
    y=np.array([16.0, 9, 25, 2, 28, 6, 20, 13]),
)
G = SimpleNamespace(
    g=np.array(list("aaabbbccc")),
    x=np.array([1.0, 4, 2, 3, 1, 5, 4, 6, 5]),
    y=np.array([1.0, 2, 0, 5, 4, 6, 10, 11, 9]),
)


def python(*arguments, **options):
    options = {"cwd": ROOT, "capture_output": True, "encoding": "utf-8", "timeout": 150} | options
    return subprocess.run([sys.executable, *map(str, arguments)], **options)


def exact_gram(X, y, weights=None, intercept=True):
    rows = [[Fraction(1)] * intercept + [Fraction(v) for v in row] for row in np.c_[X, y].tolist()]
    weights = [1] * len(rows) if weights is None else [Fraction(w) for w in weights.tolist()]
    table = np.array(rows, dtype=object)
    return (table.T * np.array(weights, dtype=object)) @ table


def sweep(matrix, k):
    """Gauss-Jordan on one column: its block becomes minus the inverse."""
    pivot, column = matrix[k, k], matrix[k].copy()
    matrix = matrix - np.outer(column, column) / pivot
    matrix[k] = matrix[:, k] = column / pivot
    matrix[k, k] = -1 / pivot
    return matrix


def exact_ols(X, y, weights=None, intercept=True):
    """Least squares in rational arithmetic."""
    matrix = exact_gram(X, y, weights, intercept)
    total = (sweep(matrix, 0) if intercept else matrix)[-1, -1]
    for k in range(len(matrix) - 1):
        matrix = sweep(matrix, k)
    variance = matrix[-1, -1] / (len(y) - len(matrix) + 1)
    return SimpleNamespace(
        params=matrix[-1, :-1].astype(float),
        bse=np.sqrt((-matrix.diagonal()[:-1] * variance).astype(float)),
        sigma=math.sqrt(variance),
        rsquared=float(1 - matrix[-1, -1] / total),
    )


def exact_subsets(X, y, max_size, weights=None):
    """The SSR of every independent subset, in rational arithmetic."""
    scores = {}

    def extend(matrix, chosen, rest):
        scores[chosen] = float(matrix[-1, -1])
        for place, column in enumerate(rest if len(chosen) < max_size else ()):
            if matrix[place, place] != 0:
                later = matrix[place + 1 :, place]
                smaller = matrix[place + 1 :, place + 1 :] - np.outer(
                    later, later / matrix[place, place]
                )
                extend(smaller, (*chosen, column), rest[place + 1 :])

    extend(sweep(exact_gram(X, y, weights), 0)[1:, 1:], (), range(X.shape[1]))
    return scores


def ssr(X, y, columns, weights=None):
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)
    design = np.c_[np.ones(len(y)), X[:, list(columns)]] * root[:, None]
    residuals = y * root - design @ np.linalg.lstsq(design, y * root, rcond=None)[0]
    return residuals @ residuals


def allowed_subsets(groups, keep=(), requires=None):
    """Every set of group numbers that obeys the constraints, with its columns."""
    for size in range(len(groups) + 1):
        for chosen in combinations(range(len(groups)), size):
            columns = sorted(column for group in chosen for column in groups[group])
            needs = {other for group in chosen for other in (requires or {}).get(group, ())}
            if set(keep) <= set(columns) and needs <= set(chosen):
                yield chosen, columns


def legal_formulas(terms, keep=(), hierarchy=True):
    """Every set of terms, such as "a" and "a:b", in which an interaction has its margins."""
    parts = {term: set(term.split(":")) for term in terms}
    for size in range(len(terms) + 1):
        for chosen in combinations(terms, size):
            margins = {m for term in chosen for m in terms if hierarchy and parts[m] < parts[term]}
            if margins | set(keep) <= set(chosen):
                yield chosen


def refit_terms(table, terms, intercept=True):
    """Fit y on an indicator for every cell of every term: no contrasts, and no pivoting."""
    blocks = [np.ones((len(table), int(intercept)))]
    for term in terms:
        inputs = table[term.split(":")]
        numbers = inputs.select_dtypes("number")
        cells = inputs.drop(columns=numbers.columns).assign(_="").sum(axis=1)
        blocks.append(
            pd.get_dummies(cells).to_numpy(float) * numbers.prod(axis=1).to_numpy()[:, None]
        )
    design, y, rows = np.hstack(blocks), table["y"].to_numpy(), len(table)
    params, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-10)
    ssr = np.sum((y - design @ params) ** 2)
    deviance = rows * (np.log(2 * np.pi * ssr / rows) + 1)
    return SimpleNamespace(
        ssr=ssr, rank=rank, aic=deviance + 2 * rank, bic=deviance + rank * np.log(rows)
    )


def least_ssrs(X, y, largest):
    """The least SSR at each size, from every subset's own normal equations."""
    centred = np.c_[X, y] - np.c_[X, y].mean(axis=0)
    gram, least = centred.T @ centred, []
    for size in range(largest + 1):
        every = np.array(list(combinations(range(X.shape[1]), size)), dtype=int)
        explained = []
        for subsets in np.array_split(every, len(every) // 20_000 + 1):
            products = gram[subsets, -1]
            slopes = np.linalg.solve(
                gram[subsets[:, :, None], subsets[:, None]], products[..., None]
            )
            explained.append((slopes[..., 0] * products).sum(axis=1).max())
        least.append(gram[-1, -1] - max(explained))
    return least


def every_ssr(X, y):
    """The size and SSR of all 2ᵖ subsets: each column in turn is left out or partialled out."""
    centred = np.c_[X, y] - np.c_[X, y].mean(axis=0)
    grams, sizes = (centred.T @ centred)[None], np.zeros(1, int)
    for _ in range(X.shape[1]):
        rest, first = grams[:, 1:, 1:], grams[:, 1:, :1]
        grams = np.r_[rest, rest - first * first.transpose(0, 2, 1) / grams[:, :1, :1]]
        sizes = np.r_[sizes, sizes + 1]
    return sizes, grams[:, 0, 0]
