"""The inference of a model whose terms a search chose: `selection.Inference`, with labels."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

import linalg
import selection
from olskit.formula import Term
from olskit.messages import listing
from olskit.models.design import Design

_CLEARLY_UNEQUAL = 2.5  # standard deviations of evidence


class Selective:
    """All of it that can be saved."""

    coefficients: list[selection.Truncated]
    terms: dict[str, linalg.FTest]
    overall: linalg.FTest
    description: str

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)


class SelectiveTests(Selective):
    """Worked out when first asked for. `searched` has the chosen columns as the search saw them."""

    def __init__(
        self,
        fit: linalg.Fit,
        design: Design,
        searched: np.ndarray,
        infer: Callable[[], selection.Inference],
    ) -> None:
        self._fit, self._design, self._searched, self._infer = fit, design, searched, infer

    @cached_property
    def coefficients(self) -> list[selection.Truncated]:
        return self.each(linalg.Claims(self._fit.params, self._fit.whitened_parameters))

    @cached_property
    def terms(self) -> dict[str, linalg.FTest]:
        return {term.name: self.wald(self._claims_of(term)) for term in self._design.formula.terms}

    @cached_property
    def overall(self) -> linalg.FTest:
        if self._tests_every_candidate:
            return self._inference.overall
        least = min((test.pvalue for test in self.terms.values()), default=np.nan)
        fit, pvalue = self._fit, float(np.minimum(least * len(self.terms), 1))
        return linalg.FTest(fit.fvalue, pvalue, fit.df_model, fit.df_inference)

    @property
    def _tests_every_candidate(self) -> bool:
        return not (self._fit.sandwich or np.isnan(self._inference.overall.fvalue))

    @property
    def description(self) -> str:
        if self.coefficients and self._inference.obstacle:
            return (
                f"A search chose the terms, and {self._inference.obstacle}: there are no p-values."
            )
        fit, uneven = self._fit, ""
        if not fit.sandwich:
            known = np.flatnonzero(~np.isnan(fit.params))
            labels = ["Intercept"] * self._design.intercept + self._design.encoder.names
            widened = known[self._inflation(fit.whitened_parameters[known]) > 1]
            if names := listing([str(labels[j]) for j in widened], most=6):
                uneven = f" For {names} they also allow for clearly unequal variances."
        return (
            f"P-values and intervals allow for the search, by {self._inference.method}.{uneven} "
            + (
                "The F test is of all the candidates."
                if self._tests_every_candidate
                else "The F statistic's p-value is the least of the terms', times their number."
            )
        )

    def each(self, claims: linalg.Claims) -> list[selection.Truncated]:
        """One at a time, with the misses for estimates."""
        known = ~np.isnan(claims.misses) & claims.whitened.any(axis=1)
        rows = claims.whitened[known]
        found = iter(self._inference.combinations(rows @ self._contrasts, self._inflation(rows)))
        unknown = selection.Truncated(np.nan, np.nan, 1.0, 1.0, np.empty((0, 2)))
        pairs = zip(known, claims.misses.tolist(), strict=True)
        return [
            (next(found) if is_known else unknown)._replace(estimate=miss)
            for is_known, miss in pairs
        ]

    def wald(self, claims: linalg.Claims) -> linalg.FTest:
        plain = self._fit.wald(claims)
        if np.isnan(plain.fvalue):
            return plain
        if self._fit.sandwich:
            classical = linalg.Estimates(sigma=self._fit.sigma, df_inference=1.0).wald(claims)
            inflation = (classical.fvalue / plain.fvalue) ** 0.5 if plain.fvalue else 1.0
        else:
            is_joint = len(claims.misses) > 1
            direction = (claims.misses @ claims.whitened)[None] if is_joint else claims.whitened
            inflation = float(self._inflation(direction)[0])
        contrasts = claims.whitened @ self._contrasts
        values = self._inference.estimates_of(contrasts) - claims.misses
        return self._inference.f_test(contrasts, values, inflation)

    @cached_property
    def _inference(self) -> selection.Inference:
        inference = self._infer()
        if self._fit.sandwich:
            inference.df = min(inference.df, self._fit.df_inference)
        return inference

    @cached_property
    def _contrasts(self) -> np.ndarray:
        """What turns a whitened combination into one of the search's own coefficients."""
        ones = np.ones((len(self._searched), int(self._design.intercept)))
        return self._fit.products_with(np.column_stack([ones, self._searched]))

    def _claims_of(self, term: Term) -> linalg.Claims:
        encoder = self._design.encoder
        others = [other for other in encoder.formula.terms if other != term]
        return self._fit.claims_beyond(encoder.columns_of(others), encoder.columns[term])

    def _inflation(self, whitened: np.ndarray) -> np.ndarray:
        """A search favours what unequal variances make look large, so clear ones always count."""
        fit = self._fit
        if not (len(whitened) and fit.sigma > 0):
            return np.ones(len(whitened))
        if fit.sandwich:
            return linalg.lengths(fit.spread(whitened)) / linalg.lengths(whitened) / fit.sigma
        ratios, evidence = linalg.variance_excess(fit, whitened)
        return np.where(evidence > _CLEARLY_UNEQUAL, np.sqrt(ratios), 1.0)
