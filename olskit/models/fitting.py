"""Fitting a design: solve it, ask its residuals what is needed, and gather the model."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import linalg
from olskit.design import AnyDesign, Design, solve, with_dummies
from olskit.formula import Encoder
from olskit.models.inference.errors import Errors
from olskit.models.inference.selective import hypothesis_of_terms
from olskit.models.inference.smooth_terms import SmoothTerm, smooth_terms
from olskit.models.inference.within import rsquared_within
from olskit.models.prediction.log_response import LogScale, log_scale
from olskit.models.stored import (
    FitStatistics,
    PredictionOptions,
    Refit,
    ResidualTests,
    StoredModel,
    TrainingSummary,
)
from olskit.support.deferred import Deferred
from olskit.support.messages import Note, listing, series


class ArrayLayout(NamedTuple):
    """What `OLS` was given. A formula has the defaults."""

    positional: list[Any] | None = None  # the names of the columns, in order
    as_arrays: bool = False  # whether they had no labels, and so the results have none

    def names(self, encoder: Encoder) -> list[Any]:
        """The names of the coefficients. Those of an array's columns need not be text."""
        by_text = {str(name): name for name in self.positional or ()}
        names = [by_text.get(name, name) for name in encoder.names] if by_text else encoder.names
        constant = self.positional[0] if self.positional else "Intercept"
        return [constant, *names] if encoder.formula.intercept else list(names)


def fit_design(
    design: AnyDesign, errors: Errors, layout: ArrayLayout, use_t: bool = True, method: str = "qr"
) -> tuple[linalg.Fit, StoredModel]:
    # BLAS gains nothing on the levels' long, thin tables, and its idle threads spin against ours.
    with linalg.one_blas_thread() if design.encoder.is_crossed else nullcontext():
        return _fit_design(design, errors, layout, use_t, method)


def _fit_design(
    design: AnyDesign, errors: Errors, layout: ArrayLayout, use_t: bool, method: str
) -> tuple[linalg.Fit, StoredModel]:
    estimator = errors.estimator(design)
    classical, encoder = solve(design, method), design.encoder
    scale = log_scale(design.formula.response)
    questions: dict[str, linalg.Reducer[Any]] = {
        "residuals": linalg.Reducer(
            partial(_residual_sums, classical.unit), linalg.ResidualSums.merge, builds=False
        ),
        "training": linalg.Reducer(partial(_Totals.of, scale), _Totals.merge, builds=False),
    }
    if scale:
        questions["smearing"] = linalg.Reducer(
            partial(_smearing_sum, scale, design.typical_weight), np.add, builds=False
        )
    if estimator:
        questions["scores"] = estimator.reducer(classical)
    # A curve follows the rows whose noise is large, which only HC3 makes up for in its test.
    for_terms = linalg.Heteroskedastic("HC3")
    if classical.penalty and errors.kind in ("HC0", "HC1", "HC2"):
        questions["terms"] = for_terms.reducer(classical)
    answers = _ask(classical, questions, at_once=not isinstance(design, Design))

    covariance = classical.covariance
    alone: list[Any] = []  # the rows of leverage 1
    if estimator:
        covariance, alone = estimator.estimate(classical, answers["scores"].value)
    covariance = covariance if use_t else covariance.with_df(np.inf)
    fit = classical if covariance is classical.covariance else classical.with_covariance(covariance)
    if isinstance(design, Design):
        alone = list(design.index[alone]) if alone else []
    names = Deferred(partial(_names, layout, encoder))
    absorbed_test = (
        Deferred(partial(_absorbed_test, fit, encoder)) if encoder.sole_absorbed else None
    )
    smearing = (
        Deferred(partial(_mean, answers["smearing"], fit.nobs)) if scale else Deferred.known(1.0)
    )
    return fit, StoredModel(
        encoder=encoder,
        labels=names,
        positional=layout.positional,
        as_arrays=layout.as_arrays,
        weights_column=design.weights_column,
        own_coefficients=fit.coefficients,
        deferred_estimates=Deferred(partial(getattr, fit, "estimates")),
        deferred_statistics=Deferred(partial(FitStatistics.of, fit.statistics)),
        notes=[*design.notes, *_notes_on(fit, encoder, names, alone)],
        fvalue=Deferred(partial(getattr, fit, "fvalue")),
        absorbed_test=absorbed_test,
        smooth_terms=Deferred(
            partial(_smooth_terms, fit, encoder, for_terms, answers.get("terms"))
        ),
        residual_tests=Deferred(partial(_residual_tests, answers["residuals"])),
        inputs=Deferred(partial(getattr, design, "inputs")),
        training=Deferred(partial(_training_summary, answers["training"])),
        typical_weight=Deferred(partial(getattr, design, "typical_weight")),
        smearing=smearing,
        widening=Deferred.known(1.0),
        options=PredictionOptions(),
        selective=None,
        with_dummies=Deferred(partial(_refit, design, errors, layout, use_t)),
        clustered_by=errors.cluster_names,
        rsquared_within=Deferred(partial(rsquared_within, fit, encoder, encoder.big_factors)),
    )


def _names(layout: ArrayLayout, encoder: Encoder) -> pd.Index:
    names = layout.names(encoder)  # a big factor's are too many to keep in a cache
    return pd.Index(names) if encoder.absorbed else _index_of(*names).view()


def _refit(design: AnyDesign, errors: Errors, layout: ArrayLayout, use_t: bool) -> Refit | None:
    if not design.encoder.is_crossed or (built := with_dummies(design)) is None:
        return None
    fit, stored = fit_design(built, errors, layout, use_t)
    return Refit(stored, fit, built)


@lru_cache(maxsize=32, typed=True)
def _index_of(*names: Any) -> pd.Index:
    """pandas takes longer to index a few names than the solver takes to fit a few rows."""
    return pd.Index(list(names))


def _ask(
    fit: linalg.Fit, questions: dict[str, linalg.Reducer[Any]], at_once: bool
) -> dict[str, Deferred[Any]]:
    """Rows in memory answer each question when it is wanted. Blocks answer all in one pass."""
    if not at_once:
        return {name: Deferred(partial(fit.reduce, asked)) for name, asked in questions.items()}
    answers = fit.reduce(linalg.together(list(questions.values())))
    return dict(zip(questions, map(Deferred.known, answers), strict=True))


def _notes_on(
    fit: linalg.Fit, encoder: Encoder, names: Deferred[pd.Index], alone: Sequence[Any]
) -> list[Note]:
    """What the fit cannot tell. `alone` are the labels of the rows of leverage 1."""
    notes, covariance = [], fit.covariance
    whitening = fit.space.whitening
    if isinstance(whitening, linalg.CrossedWhitening):
        notes += _notes_on_links(whitening, encoder)
    if fit.rank < len(fit.params) and fit.aliased:
        text = linalg.describe_aliasing(fit, encoder.names)
        if any(fit.aliased.values()):
            text += "; those others' coefficients take it to be 0, and say nothing by themselves"
        brief = (
            "some terms only repeat what others say, so the equation has no number for them, and "
            "the others' numbers may stand for both"
        )
        notes.append(Note(text, category=linalg.RankWarning, brief=brief))
    if alone:
        effect = f"{covariance.kind} cannot estimate the variance of what rests on it"
        rows = listing(alone)
        brief = f"part of the equation rests wholly on row {rows}, and so has no range"
        notes.append(Note(f"the leverage is 1 at row {rows}, so {effect}", brief=brief))
    if not (isinstance(covariance, linalg.Sandwich) and covariance.kind == "cluster"):
        return notes
    is_lost = np.isnan(fit.bse) & ~np.isnan(fit.params)
    has_nested = len(covariance.unknown) > len(alone)
    if isinstance(whitening, linalg.CrossedWhitening):
        is_lost &= np.isin(np.arange(len(fit.params)), whitening.slopes)
        has_nested = len(covariance.unknown) > 0
    if is_lost.any() and (has_nested or not alone):
        cause = "each rests on a cluster's own mean or slope, and nothing shows how that would vary"
        if covariance.subtracted is not None and not has_nested:
            cause = (
                "the two-way estimate of its variance is negative, as it can be with few clusters"
            )
        lost = listing(names.value[is_lost], most=4)
        brief = (
            "for some terms the clusters cannot show how far off they may be: they have no range"
        )
        notes.append(Note(f"no clustered standard error exists for {lost}: {cause}", brief=brief))
    return notes


def _smooth_terms(
    fit: linalg.Fit, encoder: Encoder, estimator: linalg.Estimator, scores: Deferred[Any] | None
) -> list[SmoothTerm]:
    """The smooth terms. Given `scores`, they are tested with the errors that those make."""
    if scores:
        covariance = estimator.estimate(fit, scores.value).covariance
        fit = fit.with_covariance(covariance.with_df(fit.covariance.df))
    return smooth_terms(fit, encoder)


def _notes_on_links(whitening: linalg.CrossedWhitening, encoder: Encoder) -> list[Note]:
    """What the rows cannot tell of crossed factors' levels, and what that does to the count."""
    system, notes = whitening.system, []
    factors = series(dict.fromkeys(term.name for term, _ in encoder.absorbed))
    if count := whitening.unlinked_count:
        text = (
            f"the levels of {factors} fall into groups that no row links, which aliases {count:,} "
            "more of them, with NaN for a coefficient: compare levels only within a group"
        )
        brief = f"the levels of {factors} can be compared only within groups that rows link"
        notes.append(Note(text, category=linalg.RankWarning, brief=brief))
    if not system.is_rank_exact:
        text = (
            f"{factors} depend on each other in more ways than were counted, so the residual "
            "degrees of freedom are a lower bound, and standard errors may be a little too large"
        )
        notes.append(Note(text, category=linalg.RankWarning))
    return notes


def _absorbed_test(fit: linalg.Fit, encoder: Encoder) -> linalg.FTest:
    assert encoder.sole_absorbed
    terms = encoder.formula.with_interactions(encoder.sole_absorbed)
    return fit.wald(hypothesis_of_terms(fit, encoder, terms))


def _residual_sums(unit: float, batch: linalg.Batch) -> linalg.ResidualSums:
    return linalg.ResidualSums.of(batch.weighted_resid / unit)


def _residual_tests(sums: Deferred[linalg.ResidualSums]) -> ResidualTests:
    return ResidualTests(sums.value.durbin_watson, sums.value.jarque_bera.pvalue)


def _smearing_sum(scale: LogScale, typical_weight: float, batch: linalg.Batch) -> float:
    return scale.smearing(batch.resid, batch.weights, typical_weight) * len(batch.y)


def _mean(total: Deferred[float], count: int) -> float:
    return float(total.value / count)


class _Totals(NamedTuple):
    sums: np.ndarray  # of the weights, and of the weighted responses and outcomes
    largest: np.ndarray  # outcome, negated outcome, and leverage at weight 1

    @staticmethod
    def of(scale: LogScale | None, batch: linalg.Batch) -> "_Totals":
        weights, outcomes = batch.weights, scale.back(batch.y) if scale else batch.y
        return _Totals(
            np.array([weights.sum(), weights @ batch.y, weights @ outcomes]),
            np.array([outcomes.max(), -outcomes.min(), (batch.least_leverage / weights).max()]),
        )

    def merge(self, later: "_Totals") -> "_Totals":
        return _Totals(self.sums + later.sums, np.maximum(self.largest, later.largest))


def _training_summary(totals: Deferred[_Totals]) -> TrainingSummary:
    weight, response, outcome = totals.value.sums.tolist()
    highest, negated_lowest, leverage = totals.value.largest.tolist()
    return TrainingSummary(response / weight, outcome / weight, -negated_lowest, highest, leverage)
