"""A fitted model with its rows: residuals, diagnostics and tests that refit."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

import linalg
from olskit.formula import Term
from olskit.messages import Note, listing
from olskit.models.assumptions import Assumptions, check_assumptions, weighted_resid
from olskit.models.design import Design
from olskit.models.diagnostics import Influence
from olskit.models.document import Facts
from olskit.models.fitted import FittedModel, NewRows
from olskit.models.inputs import Input, describe_inputs
from olskit.models.selective import SelectiveTests

if TYPE_CHECKING:
    from olskit.models.figures import ModelPlots


class Arrays(NamedTuple):
    """What statsmodels keeps on `results.model`."""

    formula: str
    exog: np.ndarray
    endog: np.ndarray
    exog_names: list[Any]
    endog_names: str


def fit_design(
    design: Design,
    cov_type: str = "nonrobust",
    clusters: np.ndarray | None = None,
    use_t: bool = True,
    method: str = "qr",
    *,
    names: Sequence[Any] = (),
    positional: list[Any] | None = None,
) -> "Results":
    labels = pd.Index(names or ["Intercept"] * design.intercept + design.encoder.names)
    fit = linalg.fit_rows(design.X, design.y, design.intercept, design.weights, method)
    fit.centre_if_constant_is_spanned()
    notes = list(design.notes)
    if fit.rank < len(labels):
        aliasing = linalg.describe_aliasing(fit, design.encoder.names)
        notes.append(Note(aliasing, category=linalg.RankWarning))
    if (cov_type := str(cov_type).replace("hc", "HC")) != "nonrobust" or clusters is not None:
        fit, pinned = linalg.robust(fit, cov_type, clusters)
        lost = np.isnan(fit.bse) & ~np.isnan(fit.params)
        if pinned:
            rows = listing(design.index[pinned])
            notes.append(
                Note(
                    f"the leverage is 1 at row {rows}, so {cov_type} cannot estimate "
                    "the variance of what rests on it"
                )
            )
        elif clusters is not None and lost.any():
            cause = (
                "the model fits each cluster's own mean, so the clusters have nothing to differ in"
            )
            notes.append(
                Note(f"no clustered standard error exists for {listing(labels[lost])}: {cause}")
            )
    if not use_t:
        fit.df_inference = np.inf
    return Results(design, fit, clusters, names=labels, positional=positional, notes=notes)


class Results(FittedModel):
    """`fit` holds the arrays, and `design` the rows and terms."""

    selective: SelectiveTests | None

    def __init__(
        self, design: Design, fit: linalg.Fit, clusters: np.ndarray | None, **fields: Any
    ) -> None:
        super().__init__(encoder=design.encoder, estimates=fit, **fields)
        self.design, self.fit, self.clusters, self.dropped = design, fit, clusters, design.dropped
        self.weights_column = None if design.weights is None else design.weights_column or ""

    @property
    def resid(self) -> pd.Series:
        return pd.Series(self.fit.resid, self.design.index, name="resid", copy=True)

    @property
    def fittedvalues(self) -> pd.Series:
        return pd.Series(self.fit.fittedvalues, self.design.index, name="fittedvalues", copy=True)

    @cached_property
    def model(self) -> Arrays:
        design = self.design
        exog = np.column_stack(
            [np.ones((len(design.y), int(design.intercept))), np.asarray(design.X)]
        )
        return Arrays(
            self.formula, exog, design.y.copy(), list(self.names), design.formula.response.name
        )

    # Tests

    def test_term(self, name: str) -> linalg.FTest:
        """Test that a term, such as a whole factor, adds nothing to all the others."""
        return self.test_terms([self.encoder.formula.find_term(name)])

    def test_terms(
        self, terms: Sequence[Term], given: Sequence[Term] | None = None
    ) -> linalg.FTest:
        given = (
            [t for t in self.encoder.formula.terms if t not in terms] if given is None else given
        )
        return self.wald(self.fit.claims_beyond(*map(self.encoder.columns_of, (given, terms))))

    def wald(self, claims: linalg.Claims) -> linalg.FTest:
        return (self.selective or self.fit).wald(claims)

    def test_each(self, claims: linalg.Claims, alpha: float = 0.05) -> pd.DataFrame:
        table = self._plain_tests(claims, alpha)
        if self.selective:
            tests = [(each.pvalue(), *each.interval(alpha)) for each in self.selective.each(claims)]
            table[["pvalue", "lower", "upper"]] = np.reshape(tests, (-1, 3))
        return table

    # Diagnostics

    def get_influence(self) -> Influence:
        return self._influence

    def vif(self) -> pd.Series:
        return pd.Series(self._with_intercept.vif, self.names[self.design.intercept :], name="vif")

    def gvif(self) -> pd.Series:
        """The generalised VIF of each term, which does not depend on how a factor is coded."""
        columns, fit = self.encoder.columns, self._with_intercept
        values = {term.name: fit.generalised_vif(own) for term, own in columns.items()}
        return pd.Series(values, dtype=float, name="gvif")

    def check_assumptions(self) -> Assumptions:
        return check_assumptions(self.design, self.fit)

    @property
    def plot(self) -> "ModelPlots":
        from olskit.models.figures import ModelPlots  # matplotlib is slow to import

        return ModelPlots(self, self.design, self._influence.arrays)

    @cached_property
    def _influence(self) -> Influence:
        return Influence(self.fit, self.design.index)

    @property
    def _with_intercept(self) -> linalg.Fit:
        design = self.design
        return (
            self.fit
            if design.intercept
            else linalg.quiet_ols(design.X, design.y, True, design.weights)
        )

    # What a saved model is told, worked out from the rows

    @cached_property
    def inputs(self) -> list[Input]:
        return describe_inputs(self.encoder, self.design.table)

    @cached_property
    def smearing(self) -> float:
        return (
            self.log_scale.smearing(self.fit.resid, self.design.weights) if self.log_scale else 1.0
        )

    @cached_property
    def typical_weight(self) -> float:
        return 1.0 if self.design.weights is None else float(np.median(self.design.weights))

    @property
    def outcomes(self) -> np.ndarray:
        return self.log_scale.back(self.design.y) if self.log_scale else self.design.y

    @cached_property
    def facts(self) -> Facts:
        weights, outcomes = self.design.weights, self.outcomes
        means = (float(np.average(v, weights=weights)) for v in (self.design.y, outcomes))
        leverage = self._influence.arrays.leverage / (1.0 if weights is None else weights)
        return Facts._make([*means, *map(float, (outcomes.min(), outcomes.max(), leverage.max()))])

    def _statistic(self, name: str) -> Any:
        if name == "durbin_watson":
            return linalg.durbin_watson(weighted_resid(self.design, self.fit))
        if name == "jarque_bera_pvalue":
            return linalg.jarque_bera(weighted_resid(self.design, self.fit)).pvalue
        if self.selective and name in ("fvalue", "f_pvalue"):
            return self.selective.overall[name == "f_pvalue"]
        return getattr(self.fit, name)

    def _new_rows(self, exog: Any, notes: list[Note]) -> NewRows:
        if exog is None:
            return NewRows(
                self.design.X, pd.DataFrame(index=self.design.index), self.design.weights
            )
        return super()._new_rows(exog, notes)

    def _with_responses(self, data: Any, notes: list[Note]) -> tuple[NewRows, np.ndarray]:
        if data is None:
            return self._new_rows(None, notes), self.design.y
        return super()._with_responses(data, notes)
