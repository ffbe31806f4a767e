"""The result of every fit, whether its rows are in memory, read in blocks, or gone."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import linalg
from olskit.design import AnyDesign, Design
from olskit.display.partly_known import partly_known
from olskit.formula import plain_level
from olskit.models.diagnostics.assumptions import Assumptions, check_assumptions, weighted_resid
from olskit.models.diagnostics.influence import Influence
from olskit.models.effects.estimation import EffectRows, estimate_effects
from olskit.models.effects.records import InputEffects, effects_table
from olskit.models.inference.nesting import Fitted, nested_tests
from olskit.models.inference.smooth_terms import refuse_ridges, smooth_table
from olskit.models.inference.tests import TOO_MANY_LEVELS, Tests, overall_test
from olskit.models.prediction.prediction import Prediction
from olskit.models.prediction.predictor import Predictor
from olskit.models.saving.reading import read_model, stored_model_from
from olskit.models.saving.writing import document_of, write_document
from olskit.models.stored import StoredModel
from olskit.models.summary import Summary, summarize
from olskit.support.advice import ExplainsNames, explains_options
from olskit.support.deferred import Deferred
from olskit.support.messages import Note, find_column, show
from olskit.support.needs_rows import NeedsRowsError, not_in_memory, not_saved

if TYPE_CHECKING:
    from olskit.models.diagnostics.figures import ModelPlots

_MOST_SAVED = 2_000_000  # coefficients x further levels, to keep those levels' robust errors
_WITHOUT_SMOOTHS = "ask a model of the plain columns"


def load(path: str | os.PathLike[str]) -> "Results":
    """The model that `save` wrote: it predicts, with intervals, and has its summary."""
    return Results(read_model(path))


def fitted_for_nesting(models: Sequence["Results"], what: str) -> list[Fitted]:
    """A robust test between models that absorb different factors needs their dummies."""
    are_alike = all(model.encoder.absorbed == models[0].encoder.absorbed for model in models)
    are_classical = all(model.cov_type == "nonrobust" for model in models)
    return [(m if are_alike or are_classical else m.with_dummies).need_fitted(what) for m in models]


class Results(ExplainsNames):
    """A fitted model, under statsmodels' names.

    `stored` is all that is saved. A loaded model has nothing else: what it lacks, like what rows in
    blocks cannot give, raises `NeedsRowsError`. `model` is what the fit was called on.
    """

    def __init__(
        self,
        stored: StoredModel,
        fit: linalg.Fit | None = None,
        design: AnyDesign | None = None,
        model: Any = None,
    ) -> None:
        self.stored, self._fit, self._design, self._model = stored, fit, design, model
        self.tests = Tests(stored, fit)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.stored, self.need_rows)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def with_stored(self, **changes: Any) -> "Results":
        """The same fit with other fields of its `StoredModel`, as a search gives it."""
        changes["with_dummies"] = Deferred.known(None)  # a refit would lack the changes
        return Results(replace(self.stored, **changes), self._fit, self._design, self._model)

    @cached_property
    def with_dummies(self) -> "Results":
        """The model with one factor absorbed, if this has several and that can be afforded."""
        refit = self.stored.with_dummies.value
        return Results(*refit, self._model) if refit else self

    @property
    def for_levels(self) -> "Results":
        """The model to ask about the errors of levels: robust ones need the dummies."""
        return self.with_dummies if self.stored.lacks_level_errors else self

    # The parts that a model may lack

    def need_fit(self, what: str) -> linalg.Fit:
        if self._fit is None:
            raise not_saved(what)
        return self._fit

    def need_design(self, what: str) -> AnyDesign:
        if self._design is None:
            raise not_saved(what)
        return self._design

    def need_rows(self, what: str) -> Design:
        """The design, if its rows are in memory."""
        design = self.need_design(what)
        if not isinstance(design, Design):
            raise not_in_memory(what)
        return design

    def need_fitted(self, what: str) -> Fitted:
        return Fitted(self.need_rows(what), self.need_fit(what), self.tests)

    @property
    def has_rows(self) -> bool:
        return isinstance(self._design, Design)

    @property
    def fit(self) -> linalg.Fit:
        return self.need_fit("fit")

    @property
    def design(self) -> Design:
        return self.need_rows("design")

    @property
    def model(self) -> Any:
        self.need_design("model")
        return self._model

    # What was fitted

    encoder = property(attrgetter("stored.encoder"))
    formula = property(attrgetter("stored.encoder.formula.text"))
    names = property(attrgetter("stored.names"))
    notes = property(attrgetter("stored.notes"))
    inputs = property(attrgetter("stored.inputs.value"))
    selective = property(attrgetter("stored.selective"))
    smearing = property(attrgetter("stored.smearing.value"))
    log_scale = property(attrgetter("predictor.log_scale"))
    outcome = property(attrgetter("predictor.outcome"))

    @property
    def dropped(self) -> pd.Index:
        """The labels of the rows that were left out."""
        return self.need_rows("dropped").dropped

    # Statistics

    nobs = property(attrgetter("stored.statistics.nobs"))
    df_model = property(attrgetter("stored.statistics.df_model"))
    df_resid = property(attrgetter("stored.statistics.df_resid"))
    ssr = property(attrgetter("stored.statistics.ssr"))
    ess = property(attrgetter("stored.statistics.ess"))
    mse_resid = scale = property(attrgetter("stored.statistics.mse_resid"))
    mse_model = property(attrgetter("stored.statistics.mse_model"))
    rsquared = property(attrgetter("stored.statistics.rsquared"))
    rsquared_adj = property(attrgetter("stored.statistics.rsquared_adj"))
    rsquared_kind = property(attrgetter("stored.statistics.rsquared_kind"))
    rsquared_within = property(attrgetter("stored.rsquared_within.value"))
    llf = property(attrgetter("stored.statistics.llf"))
    aic = property(attrgetter("stored.statistics.aic"))
    aicc = property(attrgetter("stored.statistics.aicc"))
    bic = property(attrgetter("stored.statistics.bic"))
    sigma = property(attrgetter("stored.estimates.sigma"))
    cov_type = property(attrgetter("stored.estimates.covariance.kind"))

    @property
    def fvalue(self) -> float:
        return self._overall_test().fvalue

    @property
    def f_pvalue(self) -> float:
        return self._overall_test().pvalue

    @property
    def k_constant(self) -> int:
        return int(self.rsquared_kind == "centred")

    @property
    def use_t(self) -> bool:
        return self.stored.estimates.covariance.df != np.inf

    @property
    def mse_total(self) -> float:
        return (self.ess + self.ssr) / (self.nobs - self.k_constant)

    @property
    def centered_tss(self) -> float:
        if self.k_constant:
            return self.ess + self.ssr
        return linalg.Statistics.of(self._with_intercept("centered_tss")).tss

    # Coefficients

    @property
    def params(self) -> Any:
        return self._by_parts(self._params, "params")

    @property
    def bse(self) -> Any:
        return self._by_parts(self._figures, "bse")

    @property
    def tvalues(self) -> Any:
        return self._by_parts(self._figures, "tvalues")

    @property
    def pvalues(self) -> Any:
        return self._by_parts(self._figures, "pvalues")

    def conf_int(self, alpha: float = 0.05) -> Any:
        return self._by_parts(self._intervals, alpha)

    def cov_params(self) -> Any:
        matrix = self.with_dummies.stored.estimates.cov_params()
        return matrix if self.stored.as_arrays else pd.DataFrame(matrix, self.names, self.names)

    @explains_options
    def summary(
        self,
        alpha: float = 0.05,
        *,
        xname: Sequence[Any] | None = None,
        yname: str | None = None,
        title: str | None = None,
        slim: bool = False,
    ) -> Summary:
        """`xname` and `yname` rename the coefficients and the response. It is always `slim`."""
        return summarize(self.tests, alpha, xname, yname, title)

    # Tests

    def f_test(self, restrictions: Any) -> linalg.FTest:
        """Test claims such as "rm = 0, nox = -dis", or that `restrictions @ params` is zero."""
        notes: list[Note] = []
        test = self._tests_of(restrictions).f_test(restrictions, notes)
        show(notes)
        return test

    def t_test(self, restrictions: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Test the same kind of claims one at a time."""
        notes: list[Note] = []
        table = self._tests_of(restrictions).t_test(restrictions, alpha, notes)
        show(notes)
        return table

    def test_term(self, name: str) -> linalg.FTest:
        """Test that a term, such as a whole factor, adds nothing to the others.

        Its interactions are tested with it: alone, it would be tested at their baseline.
        """
        notes: list[Note] = []
        term = self.encoder.formula.find_term(name)
        involves_levels = any(
            map(self.encoder.absorbs, self.encoder.formula.with_interactions(term))
        )
        test = (self._for_robust_levels() if involves_levels else self).tests.of_term(term, notes)
        show(notes)
        return test

    def smooth_terms(self) -> pd.DataFrame:
        """Each curve, surface and shrunk factor: its effective degrees of freedom and its test."""
        return smooth_table(self.stored.smooth_terms.value)

    def compare_f_test(self, restricted: "Results") -> tuple[float, float, float]:
        """F, its p-value, and the difference in degrees of freedom."""
        row = nested_tests(fitted_for_nesting([restricted, self], "compare_f_test")).iloc[1]
        return float(row["F"]), float(row["Pr(>F)"]), float(row["df_diff"])

    # Other errors

    HC0_se = property(lambda self: self._by_coefficient(self._robust("HC0").bse, "HC0_se"))
    HC1_se = property(lambda self: self._by_coefficient(self._robust("HC1").bse, "HC1_se"))
    HC2_se = property(lambda self: self._by_coefficient(self._robust("HC2").bse, "HC2_se"))
    HC3_se = property(lambda self: self._by_coefficient(self._robust("HC3").bse, "HC3_se"))
    cov_HC0 = property(lambda self: self._robust("HC0").cov_params())
    cov_HC1 = property(lambda self: self._robust("HC1").cov_params())
    cov_HC2 = property(lambda self: self._robust("HC2").cov_params())
    cov_HC3 = property(lambda self: self._robust("HC3").cov_params())

    def get_robustcov_results(
        self, cov_type: str = "HC1", use_t: bool | None = None, **cov_kwds: Any
    ) -> "Results":
        self._plain_fit("get_robustcov_results")
        return self._model.fit(cov_type, cov_kwds, self.use_t if use_t is None else use_t)

    # Prediction

    @explains_options
    def predict(
        self, exog: Any = None, weights: Any = None, *, original_scale: bool | None = None
    ) -> Any:
        """A value for every row; NaN where an input is missing, or unlike any that was fitted.

        With `original_scale`, a log response is predicted in its own units.
        """
        notes: list[Note] = []
        values = self.predictor.predict(exog, weights, original_scale, notes)
        show(notes)
        return values

    @explains_options
    def get_prediction(
        self, exog: Any = None, weights: Any = None, *, original_scale: bool | None = None
    ) -> Prediction:
        """Predictions with intervals. `weights` default to the rows' own, or else to the median."""
        prediction = self._for_robust_levels().predictor.with_intervals(
            exog, weights, original_scale
        )
        show(prediction.notes)
        return prediction

    def flags(self, exog: Any) -> pd.Series:
        """For each row, why its prediction is more of a guess than most; blank for the others."""
        return self.predictor.flags(exog)

    def evaluate(self, data: Any = None, *, original_scale: bool | None = None) -> pd.DataFrame:
        """The errors on `data`, beside those of always predicting the training mean."""
        notes: list[Note] = []
        table = self.predictor.evaluate(data, original_scale, notes)
        show(notes)
        return table

    # Effects

    def effects(self, data: Any = None) -> pd.DataFrame:
        """What each input does through all its terms, on the fitted rows or on `data`.

        A number goes from its first quartile to its third. A level is set against the commonest.
        """
        return effects_table(self.input_effects(data), self.encoder.kinds, self.log_scale)

    def input_effects(
        self, data: Any = None, inputs: Sequence[Any] | None = None
    ) -> list[InputEffects]:
        """The same as records, the most important first: of all the inputs, or of those named."""
        names = self.encoder.formula.inputs
        names = names if inputs is None else [find_column(name, names) for name in inputs]
        if data is None:
            if self._effects is None:
                raise NeedsRowsError(
                    "this model was saved without its effects, which are measured on rows: "
                    "pass the fitted ones, as in model.effects(table), or fit and save it again"
                )
            wanted = set(map(plain_level, names))
            return [each for each in self._effects if each.name in wanted]
        if not self.tests.can_test_anew:
            text = "new effects of a saved model cannot allow for its search, so have no intervals"
            show([Note(text, "select it again")])
        rows = EffectRows.given(self.encoder, self.predictor.frame(data))
        return estimate_effects(self.for_levels.tests, rows, names)

    # Collinearity

    @property
    def condition_number(self) -> float:
        refuse_ridges(self.encoder, "condition_number", _WITHOUT_SMOOTHS)
        return linalg.condition_number(self.with_dummies.need_fit("condition_number").space)

    def vif(self) -> pd.Series:
        refuse_ridges(self.encoder, "vif", _WITHOUT_SMOOTHS)
        values = linalg.vif(self._with_intercept("vif"))
        return pd.Series(values, self.names[self.stored.estimates.intercept :], name="vif")

    def gvif(self) -> pd.Series:
        """The generalised VIF of each term, which does not depend on how a factor is coded."""
        refuse_ridges(self.encoder, "gvif", _WITHOUT_SMOOTHS)
        space = self.with_dummies._with_intercept("gvif")
        values = {
            term.name: linalg.generalised_vif(space, columns)
            for term, columns in self.encoder.columns.items()
        }
        return pd.Series(values, dtype=float, name="gvif")

    # Residuals and diagnostics

    @property
    def resid(self) -> Any:
        return self._by_row("resid", self.need_fitted("resid").fit.resid)

    @property
    def fittedvalues(self) -> Any:
        return self._by_row("fittedvalues", self.need_fitted("fittedvalues").fit.fittedvalues)

    @property
    def wresid(self) -> Any:
        return self._by_row("wresid", weighted_resid(self.need_rows("wresid"), self.fit))

    @property
    def resid_pearson(self) -> np.ndarray:
        return weighted_resid(self.need_rows("resid_pearson"), self.fit) / self.fit.unit

    def get_influence(self) -> Influence:
        self.need_rows("get_influence")
        return self._influence

    @explains_options
    def outlier_test(
        self,
        method: str = "bonf",
        alpha: float = 0.05,
        order: bool = False,
        cutoff: float | None = None,
    ) -> Any:
        """Each row's studentized residual, its p-value, and that allowing for all the rows.

        `alpha` has no effect: statsmodels takes it too.
        """
        self.need_rows("outlier_test")
        table = self._influence.outlier_test(method, order, cutoff)
        return table.to_numpy() if self.stored.as_arrays else table

    def check_assumptions(self) -> Assumptions:
        return check_assumptions(self.need_rows("check_assumptions"), self.fit)

    @property
    def plot(self) -> "ModelPlots":
        from olskit.models.diagnostics.figures import ModelPlots

        return ModelPlots(
            self.predictor, self.tests, self.need_rows, self.get_influence, self.input_effects
        )

    # Saving

    def document(self) -> dict[str, Any]:
        """The model as plain data. docs/saved-models.md describes it."""
        cells = len(self.names) * self.encoder.further_levels
        model = self.for_levels if cells <= _MOST_SAVED else self
        return document_of(replace(model.stored, effects=self._effects))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `olskit.load`. It holds none of the fitted rows."""
        write_document(path, self.document())

    def without_rows(self) -> "Results":
        """The model as if it had been saved and loaded."""
        return Results(stored_model_from(self.document()))

    @cached_property
    def _effects(self) -> list[InputEffects] | None:
        if self._design is None:
            return self.stored.effects
        return estimate_effects(
            self.for_levels.tests, EffectRows.fitted(self._design), self.encoder.formula.inputs
        )

    @cached_property
    def _influence(self) -> Influence:
        return Influence(
            self.fit, self.design, self.names, self.stored.printed, self._fit_with_dummies
        )

    def _fit_with_dummies(self) -> linalg.Fit:
        return self.with_dummies.fit

    def _overall_test(self) -> linalg.FTest:
        return overall_test((self if self.selective else self._for_robust_levels()).stored)

    def _for_robust_levels(self) -> "Results":
        """`for_levels`, with a note if even that has no errors for them."""
        if self.for_levels.stored.lacks_level_errors:
            show([TOO_MANY_LEVELS])
        return self.for_levels

    def _tests_of(self, restrictions: Any) -> Tests:
        needs_dummies = self.stored.lacks_level_errors and self.tests.involves_levels(restrictions)
        return (self.for_levels if needs_dummies else self).tests

    def _by_parts(self, figures: Callable[[Any, np.ndarray | None], Any], option: Any) -> Any:
        """Figures for each coefficient. Those of crossed factors' levels wait to be used."""
        if not self.encoder.is_crossed:
            return figures(option, None)
        return partly_known(figures(option, self.stored.quick), partial(figures, option, None))

    def _params(self, name: str, places: np.ndarray | None) -> Any:
        params = self.stored.own_coefficients.params
        if places is None:
            return self._by_coefficient(params, name)
        return pd.Series(params[places], self.stored.names_at(places), name=name)

    def _figures(self, name: str, places: np.ndarray | None) -> Any:
        if places is not None:
            heading = {"bse": "std err", "tvalues": "t", "pvalues": "p"}[name]
            return self.tests.table_at(places, 0.05)[heading].rename(name)
        source = self.tests if name == "pvalues" else self.stored.coefficients
        self._say_if_levels_lack_errors()
        return self._by_coefficient(getattr(source, name), name)

    def _intervals(self, alpha: float, places: np.ndarray | None) -> Any:
        if places is not None:
            return self.tests.table_at(places, alpha)[["lower", "upper"]].set_axis(range(2), axis=1)
        ends = self.tests.conf_int(alpha)
        self._say_if_levels_lack_errors()
        return ends if self.stored.as_arrays else pd.DataFrame(ends, self.names)

    def _say_if_levels_lack_errors(self) -> None:
        whitening = self.stored.estimates.whitening
        if isinstance(whitening, linalg.CrossedWhitening):
            lacks_robust = self.for_levels.stored.lacks_level_errors
            if lacks_robust or (self.cov_type == "nonrobust" and not whitening.system.can_invert):
                show([TOO_MANY_LEVELS])

    def _with_intercept(self, what: str) -> linalg.ColumnSpace:
        fit = self.need_fit(what)
        return fit.with_intercept or fit.space

    def _plain_fit(self, what: str) -> linalg.Fit:
        fit = self.need_fit(what)
        if self.selective:
            raise ValueError("other errors must allow for the search too: pass cov_type to select")
        return fit

    def _robust(self, kind: str) -> linalg.Fit:
        self._plain_fit(kind)
        return linalg.with_robust_errors(self.with_dummies.fit, linalg.Heteroskedastic(kind))

    def _by_coefficient(self, values: np.ndarray, name: str) -> Any:
        if self.stored.as_arrays:
            return values.copy()
        return pd.Series(np.array(values, float), self.names, name=name, copy=False)

    def _by_row(self, name: str, values: np.ndarray) -> Any:
        if self.stored.as_arrays:
            return values.copy()
        return pd.Series(values, self.design.index, name=name, copy=True)
