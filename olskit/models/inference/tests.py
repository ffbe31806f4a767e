"""Tests of claims about a model's coefficients, and of its terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import linalg
from olskit.formula import Term
from olskit.models.inference.bounded import BoundedTests
from olskit.models.inference.restrictions import read_claims
from olskit.models.inference.selective import SelectiveTests, hypothesis_of_terms
from olskit.models.stored import StoredModel
from olskit.support.messages import Note, listing, series
from olskit.support.needs_rows import not_saved

TOO_MANY_LEVELS = Note(
    "the big factors' levels are too many to have these errors, so what involves them is NaN"
)
_OF_CLAIMS = pd.Index(["effect", "sd", "tvalue", "pvalue", "lower", "upper"])


def _with_tests(
    estimates: np.ndarray,
    errors: np.ndarray,
    tvalues: np.ndarray,
    df: float,
    laws: Sequence[Any] | None,
    alpha: float,
) -> np.ndarray:
    """These columns, and the p-values and intervals: from t or, after a search, from the laws."""
    if laws is None:
        pvalues, ends = (
            linalg.t_pvalues(tvalues, df),
            linalg.t_interval(estimates, errors, df, alpha),
        )
    else:
        pvalues = np.array([law.pvalue() for law in laws])
        ends = np.reshape([law.interval(alpha) for law in laws], (-1, 2))
    return np.column_stack([estimates, errors, tvalues, pvalues, ends])


def overall_test(stored: StoredModel) -> linalg.FTest:
    """The F test that every slope is zero or, after a search, that no candidate has an effect."""
    if stored.selective:
        return stored.selective.overall
    fvalue, df_num = stored.fvalue.value, stored.statistics.df_model
    df_denom = stored.estimates.covariance.df
    return linalg.FTest(fvalue, linalg.f_tail(fvalue, df_num, df_denom), df_num, df_denom)


@dataclass(frozen=True)
class Tests:
    """Every test goes by the model's covariance, and allows for any search of its terms."""

    stored: StoredModel
    fit: linalg.Fit | None

    @property
    def is_classical(self) -> bool:
        return self.stored.estimates.covariance.kind == "nonrobust" and not self.stored.selective

    @property
    def can_test_anew(self) -> bool:
        """False for a searched model that was loaded: it has only the tests that were saved."""
        return isinstance(self.stored.selective, SelectiveTests | BoundedTests | None)

    @property
    def pvalues(self) -> np.ndarray:
        if selective := self.stored.selective:
            return np.array([law.pvalue() for law in selective.coefficients])
        return self.stored.coefficients.pvalues

    def conf_int(self, alpha: float) -> np.ndarray:
        linalg.check_alpha(alpha)
        if selective := self.stored.selective:
            return np.reshape([law.interval(alpha) for law in selective.coefficients], (-1, 2))
        return self.stored.coefficients.conf_int(alpha)

    def table(self, alpha: float, names: Sequence[Any] | None = None) -> pd.DataFrame:
        """The figures of every coefficient, or of those of these that the model has."""
        places = np.arange(len(self.stored.names))
        return self.table_at(
            places if names is None else places[self.stored.names.isin(names)], alpha
        )

    def table_at(self, places: np.ndarray, alpha: float) -> pd.DataFrame:
        linalg.check_alpha(alpha)
        stored, selective = self.stored, self.stored.selective
        is_quick = np.isin(places, stored.quick).all()
        coefficients = stored.estimates.coefficients if is_quick else stored.coefficients
        params, bse, tvalues = (values[places] for values in coefficients[:3])
        laws = [selective.coefficients[place] for place in places] if selective else None
        figures = _with_tests(params, bse, tvalues, coefficients.df, laws, alpha)
        headings = ["coef", "std err", "t", "p", "lower", "upper"]
        return pd.DataFrame(figures, stored.names_at(places), headings)

    def wald(self, hypothesis: linalg.Hypothesis) -> linalg.FTest:
        if selective := self._selective:
            return selective.wald(hypothesis)
        return linalg.wald_test(self.stored.estimates.covariance, hypothesis)

    def one_at_a_time(self, hypothesis: linalg.Hypothesis, alpha: float = 0.05) -> pd.DataFrame:
        """The t test and the interval of each claim's miss."""
        return pd.DataFrame(self._each_claim(hypothesis, alpha), columns=_OF_CLAIMS.copy())

    def _each_claim(self, hypothesis: linalg.Hypothesis, alpha: float) -> np.ndarray:
        selective, covariance = self._selective, self.stored.estimates.covariance
        misses, errors = hypothesis.misses, covariance.errors(hypothesis.whitened)
        with np.errstate(divide="ignore", invalid="ignore"):
            tvalues = misses / errors
        laws = selective.laws_of(hypothesis) if selective else None
        return _with_tests(misses, errors, tvalues, covariance.df, laws, alpha)

    def f_test(self, restrictions: Any, notes: list[Note]) -> linalg.FTest:
        hypothesis = self.stored.estimates.hypothesis(*self._read(restrictions))
        test = self.wald(linalg.without_redundancy(hypothesis, self.stored.estimates.sigma))
        notes += self._why_untested(hypothesis, np.isnan(test.pvalue))
        return test

    def t_test(self, restrictions: Any, alpha: float, notes: list[Note]) -> pd.DataFrame:
        matrix, values = self._read(restrictions)
        hypothesis = self.stored.estimates.hypothesis(matrix, values)
        effect, sd, tvalue, pvalue, lower, upper = self._each_claim(hypothesis, alpha).T
        notes += self._why_untested(hypothesis, np.isnan(pvalue).any())
        figures = np.array([effect + values, sd, tvalue, pvalue, lower + values, upper + values])
        return pd.DataFrame(figures.T, columns=_OF_CLAIMS.copy())

    def involves_levels(self, restrictions: Any) -> bool:
        """Whether some claims involve a coefficient whose error is not `quick`."""
        return bool(
            np.delete(np.atleast_2d(self._read(restrictions)[0]), self.stored.quick, 1).any()
        )

    def of_terms(self, terms: Sequence[Term], given: Sequence[Term] | None = None) -> linalg.FTest:
        """The test that some terms add nothing to those `given`: by default, to all the others."""
        if self.fit is None:
            raise not_saved("testing these terms")
        return self.wald(hypothesis_of_terms(self.fit, self.stored.encoder, terms, given))

    def of_term(self, term: Term, notes: list[Note]) -> linalg.FTest:
        """The test of a term together with its interactions."""
        encoder = self.stored.encoder
        terms = encoder.formula.with_interactions(term)
        test = self._of_term(terms)
        if len(terms) > 1 and test.df_num > len(encoder.columns[term]):
            interactions = series(other.name for other in terms[1:])
            text = f"tested {term.name} together with {interactions}: whether it matters at all"
            notes.append(Note(text, "anova_lm(model, typ=2) tests each apart"))
        return test

    def _of_term(self, terms: list[Term]) -> linalg.FTest:
        stored, estimates = self.stored, self.stored.estimates
        if terms[0].is_smooth:
            return next(each.test for each in stored.smooth_terms.value if each.term == terms[0])
        if stored.selective and self.fit is None:
            return stored.selective.terms[terms[0].name]
        if stored.absorbed_test and terms[0] == stored.encoder.sole_absorbed:
            return stored.absorbed_test.value
        if self.fit is not None:
            return self.of_terms(terms)
        if stored.encoder.absorbs(terms[0]):
            raise not_saved("with several big factors, testing one")
        if estimates.whitening.has_dependencies:
            raise not_saved("with aliased coefficients, testing a term")
        places = np.array(stored.encoder.columns_of(terms)) + estimates.intercept
        return self.wald(estimates.hypothesis(places[:, None] == np.arange(len(stored.names))))

    @property
    def _selective(self) -> SelectiveTests | BoundedTests | None:
        selective = self.stored.selective
        if selective is None or isinstance(selective, SelectiveTests | BoundedTests):
            return selective
        raise not_saved("a new test that allows for the search")

    def _read(self, restrictions: Any) -> tuple[np.ndarray, np.ndarray]:
        return read_claims(restrictions, list(map(str, self.stored.names)))

    def _why_untested(self, hypothesis: linalg.Hypothesis, has_nan: bool) -> list[Note]:
        estimates, is_untold = self.stored.estimates, np.isnan(hypothesis.misses)
        if is_untold.any():
            aliased = listing(self.stored.names[np.isnan(estimates.params)], most=4)
            claim = f"claim {is_untold.argmax() + 1}" if len(is_untold) > 1 else "the claim"
            return [Note(f"the data cannot tell {claim} apart from one about {aliased}: it is NaN")]
        if (
            has_nan
            and self.stored.lacks_level_errors
            and hypothesis.whitened.shape[1] > estimates.whitening.dense.rank
        ):
            return [TOO_MANY_LEVELS]
        if has_nan and (kind := estimates.covariance.kind) != "nonrobust":
            cause = "it rests on single rows or clusters, or there are too few clusters"
            return [Note(f"{kind} errors cannot estimate this test's variance: {cause}")]
        return []
