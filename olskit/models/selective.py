"""The inference of a model whose terms a search chose: `selection.Inference`, with labels."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

import linalg
import selection
from olskit.formula import Encoder, Term
from olskit.messages import listing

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
    """Worked out when first asked for. The search saw the model as `columns` of `searched`."""

    def __init__(
        self,
        fit: linalg.Fit,
        design: Any,
        searched: Encoder,
        columns: list[int],
        infer: Callable[[], selection.Inference],
    ) -> None:
        self._fit, self._design, self._infer = fit, design, infer
        self._searched, self._columns = searched, columns

    @cached_property
    def coefficients(self) -> list[selection.Truncated]:
        claims = linalg.Claims(self._fit.params, self._fit.whitened_parameters)
        return self._each(claims, self._inflation_of_coefficients)

    @cached_property
    def terms(self) -> dict[str, linalg.FTest]:
        terms = self._design.formula.terms
        tests = self._walds([self._claims_of(term) for term in terms])
        return {term.name: test for term, test in zip(terms, tests, strict=True)}

    @cached_property
    def overall(self) -> linalg.FTest:
        if self._tests_every_candidate:
            return self._inference.overall
        least = np.fmin.reduce([test.pvalue for test in self.terms.values()], initial=np.nan)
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
            labels = ["Intercept"] * self._design.intercept + self._design.encoder.names
            widened = np.flatnonzero(self._inflation_of_coefficients > 1)
            if names := listing([str(labels[j]) for j in widened], most=6):
                uneven = f" For {names} they also allow for clearly unequal variances."
        absorbed = self._design.encoder.absorbed
        levels = f" (for {absorbed.name}, by Bonferroni's bound)" if absorbed else ""
        return (
            f"P-values and intervals allow for the search, by {self._inference.method}{levels}."
            f"{uneven} "
            + (
                "The F test is of all the candidates."
                if self._tests_every_candidate
                else "The F statistic's p-value is the least of the terms', times their number."
            )
        )

    def each(self, claims: linalg.Claims) -> list[selection.Truncated]:
        """One at a time, with the misses for estimates."""
        return self._each(claims, self._inflation(claims.whitened))

    def _each(self, claims: linalg.Claims, inflation: np.ndarray) -> list[selection.Truncated]:
        inference, sizes = self._inference, linalg.lengths(claims.whitened)
        known = ~np.isnan(claims.misses) & (sizes > 0)
        weighed = known & ~self._fit.involves_levels(claims.whitened)
        rows = np.asarray(claims.whitened[weighed])
        found = iter(inference.combinations(rows @ self._contrasts, inflation[weighed]))
        errors = (sizes * inflation * inference.sigma).tolist()
        return [
            next(found)._replace(estimate=miss)
            if weighed[j]
            else selection.Truncated(miss, errors[j], inference.df, inference.tries, None)
            if known[j]
            else selection.Truncated(miss, np.nan, 1.0, 1.0, np.empty((0, 2)))
            for j, miss in enumerate(claims.misses.tolist())
        ]

    def wald(self, claims: linalg.Claims) -> linalg.FTest:
        return self._walds([claims])[0]

    def _walds(self, all_claims: list[linalg.Claims]) -> list[linalg.FTest]:
        """Several at once, since their inflations take one pass over the rows."""
        directions = np.zeros((len(all_claims), self._fit.picks.shape[1]))
        for direction, claims in zip(directions, all_claims, strict=True):
            if not self._involves_levels(claims):
                is_joint = len(claims.misses) != 1
                direction[:] = claims.misses @ claims.whitened if is_joint else claims.whitened[0]
        return list(map(self._wald, all_claims, self._inflation(directions).tolist()))

    def _wald(self, claims: linalg.Claims, inflation: float) -> linalg.FTest:
        plain, inference = self._fit.wald(claims), self._inference
        if np.isnan(plain.fvalue):
            return plain
        if self._involves_levels(claims):
            fvalue = plain.fvalue * (self._fit.sigma / inference.sigma) ** 2
            bound = linalg.f_tail(fvalue, plain.df_num, inference.df) * inference.tries
            return linalg.FTest(fvalue, float(np.minimum(bound, 1)), plain.df_num, inference.df)
        if self._fit.sandwich:
            classical = linalg.Estimates(sigma=self._fit.sigma, df_inference=1.0).wald(claims)
            inflation = (classical.fvalue / plain.fvalue) ** 0.5 if plain.fvalue else 1.0
        contrasts = claims.whitened @ self._contrasts
        return inference.f_test(
            contrasts, inference.estimates_of(contrasts) - claims.misses, inflation
        )

    def _involves_levels(self, claims: linalg.Claims) -> bool:
        """The search did not see an absorbed factor's coefficients, so only a bound serves them."""
        is_wide = isinstance(claims, linalg.WideClaims)
        return is_wide or bool(self._fit.involves_levels(claims.whitened).any())

    @cached_property
    def _inference(self) -> selection.Inference:
        inference = self._infer()
        if self._fit.sandwich:
            inference.df = min(inference.df, self._fit.df_inference)
        return inference

    @cached_property
    def _contrasts(self) -> np.ndarray:
        """What turns a whitened combination into one of the search's own coefficients."""
        own, searched = self._design.encoder, self._searched
        if not own.blocks.items() <= searched.blocks.items():
            return self._design.products(self._fit, searched, self._columns)
        places = {j: place for place, j in enumerate(searched.columns_of(list(own.columns)))}
        return self._fit.coordinates_of([places[j] for j in self._columns])

    def _claims_of(self, term: Term) -> linalg.Claims:
        encoder = self._design.encoder
        others = [other for other in encoder.formula.terms if other != term]
        return self._fit.claims_beyond(encoder.columns_of(others), encoder.columns[term])

    @cached_property
    def _inflation_of_coefficients(self) -> np.ndarray:
        return self._inflation(self._fit.whitened_parameters)

    def _inflation(self, whitened: linalg.Matrix) -> np.ndarray:
        """A search favours what unequal variances make look large, so clear ones always count."""
        fit, sizes, inflation = self._fit, linalg.lengths(whitened), np.ones(len(whitened))
        wanted = (sizes > 0) & (fit.sigma > 0)
        if fit.sandwich:
            inflation[wanted] = fit.errors(whitened[wanted]) / sizes[wanted] / fit.sigma
        elif (wanted := wanted & ~fit.involves_levels(whitened)).any():
            ratios, evidence = linalg.variance_excess(fit, np.asarray(whitened[wanted]))
            inflation[wanted] = np.where(evidence > _CLEARLY_UNEQUAL, np.sqrt(ratios), 1.0)
        return inflation
