"""An additive model while it is being searched for: its terms, their ridges, and its evidence."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

import linalg
from olskit.model_selection.discovery.additive.candidates import Candidate
from olskit.model_selection.discovery.additive.products import Products

# Of a candidate's own squares. With less left it adds nothing or, with no ridge, huge slopes.
_SPANNED, _NEARLY_SPANNED = 1e-7, 5e-4
_TOLERANCE = 0.5  # of the deviance, to which the search learns ridges
_WILD = 3.0  # robust standard deviations


class Working:
    """The model of one response. `ridges` has its terms, in the order that they came."""

    def __init__(self, products: Products, response: int, y: np.ndarray) -> None:
        self.products, self.response, self.y = products, response, y
        self.ridges: dict[Candidate, float] = {}
        self.refit()

    def refit(self, steps: int = 0) -> None:
        """Fit the terms, after this many steps of learning their ridges."""
        self.columns = self.products.columns_of(self.ridges)
        rows, start = np.r_[self.columns, self.response], 0
        self.places = {term: range(start, start := start + term.width) for term in self.ridges}
        shrunk = [term for term in self.ridges if term.is_shrunk]
        self.fit = linalg.learn_ridges(
            self.products.gram[np.ix_(rows, rows)], self.products.nobs,
            [self.places[term] for term in shrunk], np.array([self.ridges[t] for t in shrunk]),
            _TOLERANCE, steps,
        )  # fmt: skip
        self.ridges |= zip(shrunk, self.fit.ridges.tolist(), strict=True)
        self.edf = dict(zip(shrunk, self.fit.edf.tolist(), strict=True))

    @property
    def df(self) -> int:
        """The degrees of freedom that the unpenalised terms leave."""
        taken = sum(term.width for term in self.ridges if not term.is_shrunk)
        return self.products.nobs - 1 - taken

    def contribution(self, term: Candidate) -> np.ndarray:
        """The term's centred part in each row's fit."""
        coefficients = self.fit.coefficients[self.places[term]]
        mean = self.products.means[self.products.places[term]] @ coefficients
        return self.products.matrix_of([term]) @ coefficients - mean

    @property
    def resid(self) -> np.ndarray:
        products, coefficients = self.products, self.fit.coefficients
        intercept = products.means[self.response] - products.means[self.columns] @ coefficients
        return self.y - intercept - products.matrix_of(self.ridges) @ coefficients

    def leverages(self, rows: np.ndarray) -> np.ndarray:
        """Those of some rows: w (x - mean)′A⁻¹(x - mean) + w / n."""
        products, root = self.products, self.fit.root
        if not self.ridges:
            return products.weights[rows] / products.nobs
        X, inverse = products.matrix_of(self.ridges)[rows], root.T @ root
        toward_mean = inverse @ (means := products.means[self.columns])
        forms = linalg.compact_forms(X, inverse) - 2 * (X @ toward_mean) + means @ toward_mean
        return products.weights[rows] * (forms + 1 / products.nobs)

    def evidence_of(self, term: Candidate, doubt: float = 1.0) -> float:
        """The strength of a term that is in, beside the rest. `doubt` multiplies its variance."""
        place = self.places[term]
        root = self.fit.root[place.start :, place.start : place.stop]
        _, inverse = linalg.cholesky_with_inverse(root.T @ root)
        precision, coefficients = inverse.T @ inverse, self.fit.coefficients[place]
        with_y = precision @ coefficients
        gram = precision - self.ridges[term] * np.eye(len(place))
        total = self.fit.ssr + self.fit.penalty + float(coefficients @ with_y)
        df = self.df + (0 if term.is_shrunk else term.width)
        return linalg.evidence_for(gram, with_y / math.sqrt(doubt), total, df).strength

    def doubt_of(self, term: Candidate, resid: np.ndarray) -> float:
        """How far wild rows, or a larger variance where it is large, overstate a term's case.

        The first is judged by clipping the residuals without the term, and the second as HC0 would.
        """
        part, resid = map(self.products.decorrelated, (self.contribution(term), resid))
        without = resid + part
        middle = np.median(without)
        spread = np.quantile(np.abs(without - middle), 0.8) / 1.28
        clipped = np.clip(without - middle, -_WILD * spread, _WILD * spread) if spread else without
        with np.errstate(all="ignore"):
            wild = (part @ without) ** 2 / without.var() * clipped.var()
            wild /= max(part @ (clipped - clipped.mean()), 0.0) ** 2
            unequal = (part**2 @ resid**2) / (part @ part) / np.mean(resid**2)
        return float(np.fmax(wild, 1.0) * np.fmax(unequal, 1.0))


class Growth:
    """Every candidate's cross-products with the model taken out, kept up as terms enter."""

    def __init__(self, model: Working) -> None:
        self.model, self.gram = model, model.products.gram
        outside = np.delete(np.arange(len(self.gram)), model.columns)
        self.whitened = np.zeros((len(model.columns), len(self.gram)))
        self.whitened[:, outside] = model.fit.root @ self.gram[np.ix_(model.columns, outside)]
        self.total = model.fit.ssr + model.fit.penalty

    def evidence_for(self, candidate: Candidate) -> linalg.Evidence:
        gram, with_y = self._left(candidate)
        own = self.gram.diagonal()[self.model.products.places[candidate]]
        least = _SPANNED if candidate.is_shrunk else _NEARLY_SPANNED
        if gram.diagonal().max() <= least * own.max() or self.model.df < 2:
            return linalg.Evidence(-math.inf, math.inf)
        return linalg.evidence_for(gram, with_y, self.total, self.model.df)

    def enter(self, candidate: Candidate) -> None:
        """Add a candidate, after any line that it needs. The model has then to be refitted."""
        if candidate.line and candidate.line not in self.model.ridges:
            self.enter(candidate.line)
        place, (gram, with_y) = self._slice(candidate), self._left(candidate)
        size = float(self.gram.diagonal()[place].max()) or 1.0
        ridge = min(self.evidence_for(candidate).ridge, size) if candidate.is_shrunk else 0.0
        _, root = linalg.cholesky_with_inverse(
            gram + max(ridge, linalg.LEAST_RIDGE * size) * np.eye(len(gram))
        )
        rows = root @ (self.gram[place] - self.whitened[:, place].T @ self.whitened)
        self.whitened = np.vstack([self.whitened, rows])
        self.total = max(self.total - float(np.square(root @ with_y).sum()), 0.0)
        self.model.ridges[candidate] = ridge

    def _slice(self, candidate: Candidate) -> slice:
        place = self.model.products.places[candidate]
        return slice(place.start, place.stop)

    def _left(self, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
        place, y = self._slice(candidate), self.model.response
        own = self.whitened[:, place]
        return self.gram[place, place] - own.T @ own, self.gram[y, place] - self.whitened[
            :, y
        ] @ own


def terms_among(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Those that a formula spells: a curve takes the place of its line."""
    candidates = list(candidates)
    curves: dict[Any, Candidate] = {each.line: each for each in candidates if each.line}
    return [curves.get(each, each) for each in candidates if not each.line]
