"""A fitted model without its rows: all that is saved, and all that prediction needs."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import linalg
from olskit.files import write_whole
from olskit.formula import MANY_LEVELS, Encoder, Term, column_of
from olskit.messages import Note, counted, folded, listing, show
from olskit.models.document import STATISTICS, Facts, Policy, model_document, model_fields
from olskit.models.exports import Table
from olskit.models.inputs import Input, as_numbers, cautions, from_numbers
from olskit.models.log_response import LogScale, log_scale
from olskit.models.prediction import Prediction
from olskit.models.restrictions import read_claims
from olskit.models.selective import Selective
from olskit.models.summary import Folded, Summary
from olskit.models.tables import as_frame, checked_weights, per_row, to_pandas
from olskit.unsupported import ExplainsNames, explains_options

BASELINE = "training mean"


class NewRows(NamedTuple):
    X: linalg.Matrix
    table: pd.DataFrame
    weights: np.ndarray | None = None  # those of the fitted rows, if these are they


def error_table(rows: Mapping[str, Mapping[str, float]], scored: str) -> pd.DataFrame:
    """With the response that was scored named in its corner."""
    return pd.DataFrame(list(rows.values()), list(rows)).rename_axis(columns=f"errors in {scored}")


def _statistic(name: str) -> Any:
    return property(lambda self: self._statistic(name), doc=f"`linalg.Fit.{name}`")


def needs_rows(name: str) -> Any:
    def refuse(self: Any) -> None:
        raise AttributeError(f"{name} needs the fitted rows, which {self._why_no_rows}")

    return property(refuse)


class FittedModel(ExplainsNames):
    """What `load` returns. A model that was fitted here, `Results`, has its rows too."""

    encoder: Encoder
    estimates: linalg.Estimates
    names: pd.Index
    notes: list[Note]
    inputs: list[Input]
    facts: Facts
    smearing: (
        float  # for a log response: what makes a mean of exp(prediction), at the median weight
    )
    typical_weight: float
    weights_column: Any  # None without weights, and "" if they came as values
    positional: list[Any] | None  # for `OLS`: the columns of an array, in order
    as_arrays = False  # whether `OLS` was given no labels, and so gives none
    selective: Selective | None = None
    policy = Policy()
    _why_no_rows = "a saved model does not hold"
    _statistics: dict[str, Any]
    _absorbed_test: linalg.FTest

    nobs, df_model, df_resid = map(_statistic, ("nobs", "df_model", "df_resid"))
    ssr, ess, sigma, scale = map(_statistic, ("ssr", "ess", "sigma", "scale"))
    mse_resid, mse_model, cov_type = map(_statistic, ("mse_resid", "mse_model", "cov_type"))
    rsquared, rsquared_adj, rsquared_kind = map(
        _statistic, ("rsquared", "rsquared_adj", "rsquared_kind")
    )
    fvalue, f_pvalue = map(_statistic, ("fvalue", "f_pvalue"))
    llf, aic, aicc, bic = map(_statistic, ("llf", "aic", "aicc", "bic"))
    resid, fittedvalues, plot, vif = map(needs_rows, ("resid", "fittedvalues", "plot", "vif"))
    gvif, get_influence, check_assumptions = map(
        needs_rows, ("gvif", "get_influence", "check_assumptions")
    )

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def formula(self) -> str:
        return self.encoder.formula.text

    @property
    def log_scale(self) -> LogScale | None:
        return log_scale(self.encoder.formula.response)

    @property
    def outcome(self) -> str:
        """What is predicted in the end: the response, or what it is the log of."""
        return (self.log_scale or self.encoder.formula.response).name

    def document(self) -> dict[str, Any]:
        """The model as plain data. docs/saved-models.md describes it."""
        return model_document(self, {name: self._statistic(name) for name in STATISTICS})

    def without_rows(self) -> "FittedModel":
        """As if it had been saved and loaded."""
        return FittedModel(**model_fields(self.document()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `olskit.load`. It holds none of the fitted rows."""
        lines = (
            f"{json.dumps(key)}:"
            + json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
            for key, value in self.document().items()
        )
        write_whole(Path(path), "{\n" + ",\n".join(lines) + "\n}\n")

    def self_check(self) -> None:
        """Use every part once, so that damage shows as soon as a file is opened."""
        rows = self.rows_like([{}])
        if [each.name for each in self.inputs] != self.encoder.formula.inputs:
            raise ValueError("its inputs are not those of its terms")
        if self.positional:
            rows = rows.reindex(columns=self.positional, fill_value=1)
        self.quiet_prediction(rows).summary_frame()
        self.flags(rows)
        self.summary()

    # Coefficients

    @property
    def params(self) -> Any:
        return self._by_coefficient(self.estimates.params, "params")

    @property
    def bse(self) -> Any:
        return self._by_coefficient(self.estimates.bse, "bse")

    @property
    def tvalues(self) -> Any:
        return self._by_coefficient(self.estimates.tvalues, "tvalues")

    @property
    def pvalues(self) -> Any:
        if self.selective:
            return self._by_coefficient(
                [c.pvalue() for c in self.selective.coefficients], "pvalues"
            )
        return self._by_coefficient(self.estimates.pvalues, "pvalues")

    def conf_int(self, alpha: float = 0.05) -> Any:
        ends: Any = self.estimates.conf_int(alpha)
        if self.selective:
            ends = [coefficient.interval(alpha) for coefficient in self.selective.coefficients]
        ends = np.reshape(ends, (-1, 2))
        return ends if self.as_arrays else pd.DataFrame(ends, self.names)

    def cov_params(self) -> Any:
        matrix = self.estimates.cov_params()
        return matrix if self.as_arrays else pd.DataFrame(matrix, self.names, self.names)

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
        if xname is not None and len(xname) != len(self.names):
            raise ValueError(f"xname has {len(xname)} names for {len(self.names)} coefficients")
        t = "z" if self.estimates.df_inference == np.inf else "t"
        headings = ["coef", "std err", t, f"P>|{t}|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        figures = self.params, self.bse, self.tvalues, self.pvalues, self.conf_int(alpha)
        names = self.names if xname is None else list(xname)
        coefficients = Table(np.column_stack(figures), names, headings)
        kind = "Least squares" if self.weights_column is None else "Weighted least squares"
        notes = [note.sentence for note in self.notes] + (
            [self.selective.description] if self.selective else []
        )
        statistics = {name: self._statistic(name) for name in STATISTICS}
        folds = [
            Folded(term.name, places, self._verdict_on(term))
            for term, places in self.folded_terms.items()
        ]
        title = title or f"{kind}: {yname or self.formula}"
        return Summary(title, statistics, coefficients, notes, self.printed, folds)

    @property
    def folded_terms(self) -> dict[Term, range]:
        """Those with too many levels to print, and the places of their coefficients."""
        encoder, first = self.encoder, self.estimates.intercept
        return {
            term: range(own.start + first, own.stop + first)
            for term, own in encoder.columns.items()
            if any(
                len(encoder.levels[f].levels) > MANY_LEVELS
                for f in term.factors
                if f in encoder.levels
            )
        }

    @property
    def printed(self) -> np.ndarray:
        """The places of the other coefficients."""
        hidden = [place for places in self.folded_terms.values() for place in places]
        return np.delete(np.arange(len(self.names)), hidden)

    def _verdict_on(self, term: Term) -> linalg.FTest | None:
        """The absorbed factor's test alone costs little."""
        return self.test_term(term.name) if term == self.encoder.absorbed else None

    # Tests

    def f_test(self, restrictions: Any) -> linalg.FTest:
        """Test claims such as "rm = 0, nox = -dis", or that `restrictions @ params` is zero."""
        return self.wald(
            self.estimates.claims(*read_claims(restrictions, list(map(str, self.names))))
        )

    def t_test(self, restrictions: Any, alpha: float = 0.05) -> pd.DataFrame:
        """Test the same kind of claims one at a time."""
        matrix, values = read_claims(restrictions, list(map(str, self.names)))
        table = self.test_each(self.estimates.claims(matrix, values), alpha)
        table[["effect", "lower", "upper"]] += values[:, None]
        return table

    def test_term(self, name: str) -> linalg.FTest:
        """Test that a term, such as a whole factor, adds nothing to all the others."""
        term = self.encoder.formula.find_term(name)
        if self.selective:
            return self.selective.terms[term.name]
        if term == self.encoder.absorbed:
            return self._absorbed_test
        if len(self.estimates.dependencies):
            raise ValueError("with aliased coefficients, testing a term needs the fitted rows")
        places = np.array(self.encoder.columns[term]) + self.estimates.intercept
        return self.f_test(places[:, None] == np.arange(len(self.names)))

    def wald(self, claims: linalg.Claims) -> linalg.FTest:
        self._check_is_not_selected()
        return self.estimates.wald(claims)

    def test_each(self, claims: linalg.Claims, alpha: float = 0.05) -> pd.DataFrame:
        self._check_is_not_selected()
        return self._plain_tests(claims, alpha)

    def _plain_tests(self, claims: linalg.Claims, alpha: float) -> pd.DataFrame:
        df, errors = self.estimates.df_inference, self.estimates.errors(claims.whitened)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = claims.misses / errors
        lower, upper = linalg.t_interval(claims.misses, errors, df, alpha).T
        pvalues = [linalg.f_tail(value * value, 1, df) for value in t]
        names = ["effect", "sd", "tvalue", "pvalue", "lower", "upper"]
        return pd.DataFrame(
            dict(zip(names, [claims.misses, errors, t, pvalues, lower, upper], strict=True))
        )

    def _check_is_not_selected(self) -> None:
        if self.selective:
            raise ValueError("a new test that allows for the search needs the fitted rows")

    # Prediction

    @explains_options
    def predict(
        self, exog: Any = None, weights: Any = None, *, original_scale: bool | None = None
    ) -> Any:
        """A value for every row; NaN where an input is missing, or unlike any that was fitted.

        With `original_scale`, a log response is predicted in its own units.
        """
        notes: list[Note] = []
        rows = self._new_rows(exog, notes)
        values = self._predict(rows, weights, self._scale(original_scale), notes)
        show(notes)
        is_bare = self.as_arrays if exog is None else isinstance(exog, np.ndarray | list | tuple)
        return values if is_bare and self.positional else pd.Series(values, rows.table.index)

    @explains_options
    def get_prediction(
        self, exog: Any = None, weights: Any = None, *, original_scale: bool | None = None
    ) -> Prediction:
        """Predictions with intervals. `weights` default to the rows' own, or else to the median."""
        prediction = self._get_prediction(exog, weights, original_scale)
        show(prediction.notes)
        return prediction

    def quiet_prediction(
        self, rows: pd.DataFrame, original_scale: bool = True, weights: Any = None
    ) -> Prediction:
        """By default at the median weight, and with the notes left on the result."""
        weights = self.typical_weight if weights is None else weights
        own_units = original_scale and self.log_scale is not None
        return self._get_prediction(rows, weights, own_units)

    def _get_prediction(self, exog: Any, weights: Any, original_scale: bool | None) -> Prediction:
        notes: list[Note] = []
        rows, scale = self._new_rows(exog, notes), self._scale(original_scale)
        weights = self._new_weights(rows, weights, notes)
        raw = self.estimates.get_prediction(rows.X, weights)
        raw = replace(raw, se_obs=raw.se_obs * self.policy.widening)
        return Prediction(raw, rows.table.index, scale, self._smearing(weights), notes)

    def flags(self, exog: Any) -> pd.Series:
        """For each row, why its prediction is more of a guess than most; blank for the others."""
        rows = self._new_rows(exog, [])
        return pd.Series(self._flags(rows), rows.table.index, name="flags")

    def evaluate(self, data: Any = None, *, original_scale: bool | None = None) -> pd.DataFrame:
        """The errors on `data`, beside those of always predicting the training mean."""
        scale, (actual, predicted) = self._scale(original_scale), self.scored(data, original_scale)
        mean = self.facts.outcome_mean if scale else self.facts.response_mean
        predictions = {"model": predicted, BASELINE: np.full(len(actual), mean)}
        scores = {
            name: linalg.metrics.errors(actual, values) for name, values in predictions.items()
        }
        return error_table(scores, (scale or self.encoder.formula.response).name).assign(
            nobs=len(actual)
        )

    def scored(
        self, data: Any, original_scale: bool | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The responses and the predictions of the rows that have both."""
        notes: list[Note] = []
        scale, (rows, actual) = self._scale(original_scale), self._with_responses(data, notes)
        predicted = self._predict(rows, None, scale, notes)
        if not (known := ~np.isnan(predicted)).any():
            raise ValueError("none of the rows can be scored")
        if not known.all():
            notes.append(Note(f"did not score {counted((~known).sum(), 'row')} with no prediction"))
        show(notes)
        return (scale.back(actual) if scale else actual)[known], predicted[known]

    def rows_like(self, changes: list[dict[Any, Any]]) -> pd.DataFrame:
        """Rows of typical inputs, but for these changes. Dates are given as days."""
        columns = {i.name: [row.get(i.name, i.typical) for row in changes] for i in self.inputs}
        kinds = self.encoder.kinds
        return pd.DataFrame(
            {k: from_numbers(v, kinds[k]) for k, v in columns.items()}, range(len(changes))
        )

    def _statistic(self, name: str) -> Any:
        return self._statistics[name]

    def _by_coefficient(self, values: Any, name: str) -> Any:
        series = pd.Series(values, self.names, float, name, copy=True)
        return series.to_numpy(copy=True) if self.as_arrays else series

    def _with_responses(self, data: Any, notes: list[Note]) -> tuple[NewRows, np.ndarray]:
        table, usable = self.encoder.take(data := self._frame(data), self.encoder.formula.columns)
        if not usable.all():
            notes.append(
                Note(f"did not score {counted((~usable).sum(), 'row')} with missing values")
            )
        return self._new_rows(data[usable], notes), self.encoder.response(table)

    def _predict(
        self, rows: NewRows, weights: Any, scale: LogScale | None, notes: list[Note]
    ) -> np.ndarray:
        values = self.estimates.predict(rows.X)
        return (
            scale.back(values, self._smearing(self._new_weights(rows, weights, notes)))
            if scale
            else values
        )

    def _smearing(self, weights: np.ndarray | None) -> Any:
        return LogScale.for_weights(
            self.smearing, None if weights is None else weights / self.typical_weight
        )

    def _scale(self, original: bool | None) -> LogScale | None:
        response = self.encoder.formula.response
        if original and not self.log_scale and response.expression.kind != "column":
            raise ValueError(f"only a log response has an original scale, not {response.name}")
        return self.log_scale if (self.policy.own_units if original is None else original) else None

    def _new_rows(self, exog: Any, notes: list[Note]) -> NewRows:
        table = self._frame(exog)
        X = self.encoder.encode_rows(self._fenced(table), notes)
        if (
            self.estimates.can_break
            and (broken := (culprits := self.estimates.culprits(X)) >= 0).any()
        ):
            row, name = table.index[broken.argmax()], self.encoder.names[culprits[broken.argmax()]]
            cause = f"row {row} needs the coefficient of {name}"
            count = counted(broken.sum(), "row")
            notes.append(
                Note(f"no prediction for {count}: {cause}, which the fitted rows could not tell")
            )
            X = linalg.blanked(X, broken)
        rows = NewRows(X, table)
        if self.policy.fences is not None and (flagged := (flags := self._flags(rows)) != "").any():
            example = f"in row {table.index[flagged.argmax()]}, {flags[flagged.argmax()]}"
            notes.append(
                Note(
                    f"flagged {counted(flagged.sum(), 'row')}: {example}",
                    "the model's flags say why for each",
                )
            )
        return rows

    def _fenced(self, table: pd.DataFrame) -> pd.DataFrame:
        if not self.policy.fences:
            return table
        columns, _ = self.encoder.take(table, self.encoder.formula.inputs, with_gaps=True)
        typical = {each.name: each.typical for each in self.inputs}
        for name, low, high in self.policy.fences:
            values = as_numbers(columns[name]).clip(low, high)
            # A cell that is no number is left for the encoder to name.
            if np.array_equal(np.isnan(values), columns[name].isna()):
                if name not in self.encoder.formula.tolerant:
                    values = np.where(np.isnan(values), typical[name], values)
                held = from_numbers(values, self.encoder.kinds[name])
                columns[name] = pd.Series(held, table.index)
        return pd.DataFrame({name: column.array for name, column in columns.items()}, table.index)

    def _flags(self, rows: NewRows) -> np.ndarray:
        fills = self.policy.fences is not None
        table, usable = self.encoder.take(rows.table, self.encoder.formula.inputs, with_gaps=fills)
        flags = np.where(usable, "", "an input is missing").astype(object)
        found = cautions(self.encoder, self.inputs, table)
        is_plain = ~np.any([which for _, which in found] or [np.zeros(usable.sum())], axis=0)
        X = rows.X[usable]
        leverage = self.estimates.leverage_at(X)
        found.append(
            (
                "no fitted row has a combination like this",
                is_plain & ~(leverage <= self.facts.most_leverage * 1.000001),
            )
        )
        if not self.log_scale and self.facts.lowest >= 0:
            found.append(
                (f"no {self.outcome} in the data is negative", self.estimates.predict(X) < 0)
            )
        for reason, which in found:
            places = np.flatnonzero(usable)[which]
            flags[places] = [f"{flag}; {reason}" if flag else reason for flag in flags[places]]
        return flags

    def _new_weights(self, rows: NewRows, weights: Any, notes: list[Note]) -> np.ndarray | None:
        if weights is None and (rows.weights is not None or self.weights_column is None):
            return rows.weights
        if (
            weights is None
            and self.weights_column
            and folded(self.weights_column) in map(folded, rows.table.columns)
        ):
            weights = column_of(rows.table, self.weights_column).fillna(self.typical_weight)
        if weights is None:
            weights = self.typical_weight
            notes.append(
                Note(f"the new rows have no weights, so each is given the median, {weights:g}")
            )
        if np.isscalar(weights) and not isinstance(weights, str):
            weights = np.full(len(rows.X), weights)
        return checked_weights(per_row(weights, rows.table, "weights")).to_numpy()

    def _frame(self, exog: Any) -> pd.DataFrame:
        """New rows as a table. For `OLS`, columns that lack the fitted names go by position."""
        exog, names, inputs = to_pandas(exog), self.positional, self.encoder.formula.inputs
        if exog is None:
            raise ValueError(
                f"this model has no rows of its own: give it some, with {listing(inputs)}"
            )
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
                values, exog.index if isinstance(exog, pd.DataFrame) else None, names
            )
        table = as_frame(exog)
        if self.estimates.intercept and names[0] in table and (table[names[0]] != 1).any():
            raise ValueError(
                f"the column {names[0]!r} is the constant, so it must be 1 in every row"
            )
        return table
