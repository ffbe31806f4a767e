"""A fitted model on named data: `linalg`'s numbers, with labels."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

import linalg
from linalg import metrics
from linalg import FTest, t_interval
from linalg import describe_aliasing, quiet_ols
from linalg import RobustFit
from olskit.assumptions import Assumptions, check_assumptions
from olskit.claims import read_claims
from olskit.design import Design, as_frame, checked_weights, per_row
from olskit.diagnostics import Influence
from olskit.messages import DataNote, counted, folded, listing, note
from olskit.scales import LogScale, log_scale
from olskit.summary import Summary
from olskit.validation import BASELINE, error_table

if TYPE_CHECKING:
    from olskit.figures import ModelPlots


class Arrays(NamedTuple):
    """What statsmodels keeps on `results.model`."""

    formula: str
    exog: np.ndarray
    endog: np.ndarray
    exog_names: list[Any]
    endog_names: str


class Prediction:
    def __init__(
        self, framed: linalg.Prediction, index: pd.Index, scale: LogScale | None, smearing: Any
    ) -> None:
        self._raw, self._index, self._scale, self._smearing = framed, index, scale, smearing
        self.predicted_mean = self._back(framed.predicted_mean, smearing)
        slope = 1.0 if scale is None else scale.rate * (self.predicted_mean + scale.offset)
        self.se_mean, self.se_obs = framed.se_mean * slope, framed.se_obs * slope

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> np.ndarray:
        # Quantiles pass through the exponential unchanged; only a mean needs the correction.
        return self._back(self._raw.conf_int(obs, alpha), 1.0 if obs else self._smearing)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        names = [
            "mean",
            "mean_se",
            "mean_ci_lower",
            "mean_ci_upper",
            "obs_ci_lower",
            "obs_ci_upper",
        ]
        columns = [
            self.predicted_mean,
            self.se_mean,
            self.conf_int(False, alpha),
            self.conf_int(True, alpha),
        ]
        return pd.DataFrame(np.column_stack(columns), self._index, names)

    def _back(self, values: np.ndarray, smearing: Any) -> np.ndarray:
        return values if self._scale is None else self._scale.back(values.T, smearing).T


def _statistic(name: str) -> Any:
    return property(lambda self: getattr(self.fit, name), doc=f"`linalg.Fit.{name}`")


def _by_coefficient(name: str) -> Any:
    return property(
        lambda self: pd.Series(getattr(self.fit, name), self.names, name=name, copy=True)
    )


def _by_row(name: str) -> Any:
    return property(
        lambda self: pd.Series(getattr(self.fit, name), self.design.index, name=name, copy=True)
    )


class Results:
    """`fit` holds the arrays, and `design` the rows and terms."""

    params, bse = _by_coefficient("params"), _by_coefficient("bse")
    tvalues, pvalues = _by_coefficient("tvalues"), _by_coefficient("pvalues")
    resid, fittedvalues = _by_row("resid"), _by_row("fittedvalues")
    nobs, df_model, df_resid = map(_statistic, ("nobs", "df_model", "df_resid"))
    ssr, ess, sigma, scale = map(_statistic, ("ssr", "ess", "sigma", "scale"))
    mse_resid, mse_model, cov_type = map(_statistic, ("mse_resid", "mse_model", "cov_type"))
    rsquared, rsquared_adj = map(_statistic, ("rsquared", "rsquared_adj"))
    fvalue, f_pvalue = map(_statistic, ("fvalue", "f_pvalue"))
    llf, aic, aicc, bic = map(_statistic, ("llf", "aic", "aicc", "bic"))

    def __init__(
        self,
        design: Design,
        cov_type: str = "nonrobust",
        groups: np.ndarray | None = None,
        use_t: bool = True,
        method: str = "qr",
        *,
        names: Sequence[Any] | None = None,
        positional: Sequence[Any] | None = None,
        remarks: Sequence[str] = (),
    ) -> None:
        self.design, self.formula, self.dropped = design, design.formula.text, design.dropped
        self.names = pd.Index(names or ["Intercept"] * design.intercept + design.encoder.names)
        self._positional, self.remarks, self.clusters = positional, list(remarks), groups
        self.fit = linalg.fit_rows(design.X, design.y, design.intercept, design.weights, method)
        self.fit.centre_if_constant_is_spanned()
        if self.fit.rank < len(self.names):
            self._remark(describe_aliasing(self.fit, design.encoder.names), linalg.RankWarning)
        cov_type = str(cov_type).replace("hc", "HC")
        if cov_type != "nonrobust" or groups is not None:
            self.fit = robust = RobustFit(self.fit, cov_type, groups)
            if len(robust.pinned):
                self._remark(
                    f"row {listing(design.index[robust.pinned])} has leverage 1, so {cov_type} "
                    "cannot estimate the variance of what rests on it"
                )
            elif (
                groups is not None
                and (lost := np.isnan(robust.bse) & ~np.isnan(robust.params)).any()
            ):
                self._remark(
                    f"no clustered standard error exists for {listing(self.names[lost])}: the "
                    "model fits each cluster's own mean, which leaves the clusters nothing to "
                    "differ in"
                )
        if not use_t:
            self.fit.df_inference = np.inf

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def summary(self, alpha: float = 0.05) -> Summary:
        return Summary(self, alpha)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        return pd.DataFrame(self.fit.conf_int(alpha), self.names)

    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(self.fit.cov_params(), self.names, self.names)

    @cached_property
    def model(self) -> Arrays:
        design = self.design
        exog = np.column_stack([np.ones((len(design.y), int(design.intercept))), design.X])
        return Arrays(
            self.formula, exog, design.y.copy(), list(self.names), design.formula.response.name
        )

    # Tests

    def f_test(self, restrictions: Any) -> FTest:
        """Test claims such as "rm = 0, nox = -dis", or that `restrictions @ params` is zero."""
        return self.fit.f_test(*read_claims(restrictions, [str(name) for name in self.names]))

    def t_test(self, restrictions: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Test the same kind of claims one at a time."""
        matrix, values = read_claims(restrictions, [str(name) for name in self.names])
        effects, spread = self.fit.combine(matrix)
        errors = np.hypot.reduce(spread, axis=1)
        tests = [self.fit.f_test(row, value) for row, value in zip(matrix, values, strict=True)]
        columns = [effects, errors, (effects - values) / errors, [test.pvalue for test in tests]]
        columns += list(t_interval(effects, errors, self.fit.df_inference, alpha).T)
        names = ["effect", "sd", "tvalue", "pvalue", "lower", "upper"]
        return pd.DataFrame(dict(zip(names, columns, strict=True)))

    def test_term(self, name: str) -> FTest:
        """Test that a term, such as a whole factor, adds nothing to all the others."""
        columns = self.design.encoder.columns[self.design.find_term(name)]
        others = [j for j in range(self.design.X.shape[1]) if j not in columns]
        return self.fit.test_beyond(others, columns)

    # Diagnostics

    def get_influence(self) -> Influence:
        return Influence(self.fit, self.design.index)

    def vif(self) -> pd.Series:
        design, fit = self.design, self.fit
        if not design.intercept:
            fit = quiet_ols(design.X, design.y, True, design.weights)
        return pd.Series(fit.vif, self.names[design.intercept :], name="vif")

    def check_assumptions(self) -> Assumptions:
        return check_assumptions(self.design, self.fit)

    @property
    def plot(self) -> "ModelPlots":
        from olskit.figures import ModelPlots  # matplotlib is slow to import

        return ModelPlots(self)

    # Prediction

    @property
    def log_scale(self) -> LogScale | None:
        return log_scale(self.design.formula.response.expression)

    @property
    def smearing(self) -> float:
        """For a log response, what turns exp(prediction) into a mean, at the median weight."""
        return (
            self.log_scale.smearing(self.fit.resid, self.design.weights) if self.log_scale else 1.0
        )

    @property
    def typical_weight(self) -> float:
        return 1.0 if self.design.weights is None else float(np.median(self.design.weights))

    def predict(
        self, exog: Any = None, weights: Any = None, *, original_scale: bool = False
    ) -> pd.Series:
        """A value for every row; NaN where an input is missing, or unlike any that was fitted.

        With `original_scale`, a log response is predicted in its own units.
        """
        X, index = self._new_rows(exog)
        values = self.fit.predict(X)
        if scale := self._scale(original_scale):
            values = scale.back(values, self._smearing(self._new_weights(exog, index, weights)))
        return pd.Series(values, index)

    def get_prediction(
        self, exog: Any = None, weights: Any = None, *, original_scale: bool = False
    ) -> Prediction:
        """Predictions with intervals. `weights` default to the rows' own, or else to the median."""
        X, index = self._new_rows(exog)
        scale, weights = self._scale(original_scale), self._new_weights(exog, index, weights)
        smearing = self._smearing(weights) if scale else 1.0
        return Prediction(self.fit.get_prediction(X, weights), index, scale, smearing)

    def evaluate(self, data: Any = None, *, original_scale: bool = False) -> pd.DataFrame:
        """The errors on `data`, beside those of always predicting the training mean."""
        scale, design = self._scale(original_scale), self.design
        trained = scale.back(design.y) if scale else design.y
        actual, predicted = self.scored(data, original_scale)
        baseline = np.full(len(actual), np.average(trained, weights=design.weights))
        predictions = {"model": predicted, BASELINE: baseline}
        scores = {name: metrics.errors(actual, values) for name, values in predictions.items()}
        return error_table(scores, design, scale).assign(nobs=len(actual))

    def scored(self, data: Any, original_scale: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The responses and the predictions of the rows that have both."""
        rows, actual = (None, self.design.y) if data is None else self.design.scored_rows(data)
        predicted = self.predict(rows, original_scale=original_scale).to_numpy()
        known, scale = ~np.isnan(predicted), self._scale(original_scale)
        if not known.any():
            raise ValueError("none of the rows can be scored")
        if not known.all():
            note(f"did not score {counted((~known).sum(), 'row')} with no prediction")
        return (scale.back(actual) if scale else actual)[known], predicted[known]

    def _new_weights(self, exog: Any, index: pd.Index, weights: Any) -> np.ndarray | None:
        design = self.design
        if weights is None and (exog is None or design.weights is None):
            return design.weights
        rows = pd.DataFrame(index=index) if exog is None else self._frame(exog)
        if weights is None and folded(design.weights_column) in map(folded, rows.columns):
            weights = design.weights_column
        if weights is None:
            weights = self.typical_weight
            note(f"the new rows have no weights, so each is taken to have the median, {weights:g}")
        weights = (
            np.full(len(index), weights)
            if np.isscalar(weights) and not isinstance(weights, str)
            else weights
        )
        return checked_weights(per_row(weights, rows, "weights")).to_numpy()

    def _smearing(self, weights: np.ndarray | None) -> Any:
        scale = self.log_scale
        return scale.smearing(self.fit.resid, self.design.weights, weights) if scale else 1.0

    def _scale(self, original: bool) -> LogScale | None:
        response = self.design.formula.response
        if original and not self.log_scale and response.expression.kind != "column":
            raise ValueError(f"only a log response has an original scale, not {response.name}")
        return self.log_scale if original else None

    def _frame(self, exog: Any) -> pd.DataFrame:
        """New rows as a table. For `OLS`, columns that lack the fitted names go by position."""
        names, inputs = self._positional, self.design.formula.inputs
        if isinstance(exog, pd.Series) and [exog.name] == inputs:
            exog = exog.to_frame()
        if names is None:
            return as_frame(exog)
        if not isinstance(exog, pd.DataFrame | dict) or not any(name in exog for name in inputs):
            values = np.asarray(exog)
            values = values.reshape(-1, 1) if len(names) == 1 else np.atleast_2d(values)
            if values.shape[1] != len(names):
                raise ValueError(f"the model has {len(names)} columns, not {values.shape[1]}")
            exog = pd.DataFrame(
                values, exog.index if isinstance(exog, pd.DataFrame) else None, list(names)
            )
        table = as_frame(exog)
        if self.design.intercept and names[0] in table and (table[names[0]] != 1).any():
            raise ValueError(
                f"the column {names[0]!r} is the constant, so it must be 1 in every row"
            )
        return table

    def _new_rows(self, exog: Any) -> tuple[np.ndarray, pd.Index]:
        if exog is None:
            return self.design.X, self.design.index
        data = self._frame(exog)
        X = self.design.encode(data)
        if self.fit.rank < len(self.names) and (broken := self.fit.broken_dependencies(X)).any():
            row, column = np.argwhere(broken)[0]
            note(
                f"no prediction for {counted(broken.any(axis=1).sum(), 'row')}: row "
                f"{data.index[row]} needs the coefficient of {self.design.encoder.names[column]}, "
                "which the fitted rows could not tell from the others"
            )
            X[broken.any(axis=1)] = np.nan
        return X, data.index

    def _remark(self, message: str, category: type[Warning] = DataNote) -> None:
        self.remarks.append(message[0].upper() + message[1:] + ".")
        note(message, category)
