"""Calls on formulas and their results, beside statsmodels' where it has the same one."""

import io
from collections.abc import Callable
from operator import attrgetter, methodcaller
from types import SimpleNamespace
from typing import Any

import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib import pyplot
from sklearn import linear_model, model_selection
from statsmodels.stats import outliers_influence

import olskit
from benchmarks.calls.inputs import (
    MODEST,
    SHORT,
    TALL,
    WIDE,
    Call,
    Entrant,
    Inputs,
    Shapes,
    on_inputs,
)

_STATSMODELS = SimpleNamespace(ols=smf.ols, wls=smf.wls, stats=sm.stats, graphics=sm.graphics)
Work = Callable[[Any, Any, Inputs], Any]  # of a library, its fitted model and the inputs


def _fit(formula: str, table: str = "table", shapes: Shapes = TALL, has_peer: bool = True) -> Call:
    def work(library: Any, d: Inputs) -> Any:
        return library.ols(formula, getattr(d, table)).fit().pvalues

    peer = on_inputs(work, smf) if has_peer else None
    return Call(f"formulas: {formula}", on_inputs(work, olskit), peer, shapes)


def _after_fit(library: Any, work: Work) -> Entrant:
    """Results keep what they work out, so each run gets a new one. The model is built only once."""
    models = {}

    def prepare(d: Inputs) -> Callable[[], Any]:
        if d not in models:
            models[d] = library.ols(d.formula, d.table)
        results = models[d].fit()
        return lambda: work(library, results, d)

    return prepare


def _in_both(name: str, work: Work, shapes: Shapes = MODEST) -> Call:
    return Call(
        f"results: {name}", _after_fit(olskit, work), _after_fit(_STATSMODELS, work), shapes
    )


def _read(name: str, read: Callable[[Any], Any], shapes: Shapes = MODEST) -> Call:
    return _in_both(name, lambda lib, fit, d: read(fit), shapes)


def _ours(name: str, work: Callable[[Any, Inputs], Any], shapes: Shapes = TALL) -> Call:
    return Call(
        f"results: {name}", _after_fit(olskit, lambda _, fit, d: work(fit, d)), None, shapes
    )


def _test(name: str, arguments: Callable[[Any], tuple[Any, ...]], shapes: Shapes = MODEST) -> Call:
    return _in_both(name, lambda lib, fit, d: getattr(lib.stats, name)(*arguments(fit)), shapes)


def _rendered(figure: Any) -> None:
    figure.savefig(io.BytesIO(), format="raw", dpi=72)
    pyplot.close(figure)


def _graphic(
    name: str, arguments: Callable[[Any], tuple[Any, ...]], shapes: Shapes = MODEST
) -> Call:
    def work(library: Any, fit: Any, d: Inputs) -> None:
        _rendered(getattr(library.graphics, name)(*arguments(fit)))

    return _in_both(f"graphics.{name}", work, shapes)


def _plot(name: str, *arguments: str) -> Call:
    return _ours(
        f"plot.{name}", lambda fit, d: _rendered(getattr(fit.plot, name)(*arguments)), MODEST
    )


def _alone(name: str, work: Callable[[Inputs], Any], shapes: Shapes = MODEST) -> Call:
    return Call(f"formulas: {name}", on_inputs(work), None, shapes)


def _select(method: str) -> Call:
    return _alone(
        f"select, {method}", lambda d: olskit.select("y ~ .", d.table, method=method).model.pvalues
    )


def _after_select(name: str, **options: Any) -> Call:
    def prepare(d: Inputs) -> Callable[[], Any]:
        chosen = olskit.select("y ~ .", d.table)
        return lambda: getattr(chosen, name)(**options)

    return Call(f"formulas: select(...).{name}", prepare, None, MODEST)


def _saved_and_loaded(fit: Any, d: Inputs) -> Any:
    fit.save(path := d.folder / "model.json")
    return olskit.load(path)


def _inflation(function: Any) -> Work:
    return lambda lib, fit, d: function(fit.model.exog, 1)


CALLS = [
    _fit("y ~ x0 + x1 + x2"),
    _fit("y ~ x0 * group + I(x1 ** 2)", shapes=MODEST),
    _fit("y ~ bs(x0, df=5) + cr(x1, df=4)"),
    _fit("y ~ x0 + x1 + C(unit)", "panel", MODEST),
    _fit("y ~ x0 + x1 + C(unit) + C(other)", "panel", MODEST),
    _fit("y ~ x0 + x1 + group", "days", MODEST),
    _fit("y ~ poly(x0, 3) + pool(group) + season(when)", "days", has_peer=False),
    _fit("y ~ curve(x0) + curve(x1) + shrink(unit)", "panel", has_peer=False),
    _fit("y ~ surface(x0, x1)", shapes=MODEST, has_peer=False),
    _alone(
        "select, forward, wide",
        lambda d: olskit.select("y ~ .", d.numbers, method="forward", max_size=3),
        WIDE,
    ),
    *(
        _read(name, attrgetter(name))
        for name in ("resid", "fittedvalues", "rsquared", "f_pvalue", "aic")
    ),
    _read("HC3_se", attrgetter("HC3_se")),
    *(_read(name, methodcaller(name)) for name in ("conf_int", "cov_params")),
    _read("summary", lambda fit: str(fit.summary())),
    _read("f_test", methodcaller("f_test", "x0 = x1 = 0")),
    _read("t_test", methodcaller("t_test", "x0 = 1")),
    _read("get_robustcov_results", lambda fit: fit.get_robustcov_results("HC1").bse),
    _read("cooks_distance", lambda fit: fit.get_influence().cooks_distance),
    _read("influence summary_frame", lambda fit: fit.get_influence().summary_frame(), SHORT),
    _read("outlier_test", methodcaller("outlier_test"), SHORT),
    _in_both("predict", lambda lib, fit, d: fit.predict(d.table)),
    _in_both("predict one row", lambda lib, fit, d: fit.predict(d.table[:1])),
    _in_both("get_prediction", lambda lib, fit, d: fit.get_prediction(d.table).summary_frame()),
    _in_both("anova_lm, type 1", lambda lib, fit, d: lib.stats.anova_lm(fit)),
    _in_both("anova_lm, type 2", lambda lib, fit, d: lib.stats.anova_lm(fit, typ=2)),
    _in_both(
        "compare_f_test", lambda lib, fit, d: fit.compare_f_test(lib.ols("y ~ x0", d.table).fit())
    ),
    *(
        _test(name, lambda fit: (fit.resid,))
        for name in ("durbin_watson", "jarque_bera", "omni_normtest")
    ),
    *(
        _test(name, lambda fit: (fit.resid, fit.model.exog))
        for name in ("het_breuschpagan", "het_white")
    ),
    _test("het_goldfeldquandt", lambda fit: (fit.model.endog, fit.model.exog)),
    _test("acorr_ljungbox", lambda fit: (fit.resid, 5)),
    _test("acorr_breusch_godfrey", lambda fit: (fit, 3)),
    *(_test(name, lambda fit: (fit,)) for name in ("linear_reset", "linear_rainbow")),
    Call(
        "results: variance_inflation_factor",
        _after_fit(olskit, _inflation(olskit.variance_inflation_factor)),
        _after_fit(_STATSMODELS, _inflation(outliers_influence.variance_inflation_factor)),
        MODEST,
    ),
    _ours("linear_harvey_collier", lambda fit, d: olskit.stats.linear_harvey_collier(fit)),
    _ours("test_term", lambda fit, d: fit.test_term("group")),
    _ours("vif and gvif", lambda fit, d: (fit.vif(), fit.gvif())),
    _ours("check_assumptions", lambda fit, d: str(fit.check_assumptions())),
    _ours("effects", lambda fit, d: fit.effects()),
    _ours("flags", lambda fit, d: fit.flags(d.table)),
    _ours("evaluate", lambda fit, d: fit.evaluate(d.table)),
    _ours("compare", lambda fit, d: str(olskit.compare(fit, fit))),
    _ours("save and load", _saved_and_loaded),
    _ours("bootstrap", lambda fit, d: olskit.bootstrap(fit, resamples=200), MODEST),
    _graphic("qqplot", lambda fit: (fit.resid,)),
    *(_graphic(name, lambda fit: (fit, "x0")) for name in ("plot_fit", "plot_ccpr")),
    *(
        _graphic(name, lambda fit: (fit,), SHORT)
        for name in ("influence_plot", "plot_leverage_resid2")
    ),
    _graphic("plot_partregress_grid", lambda fit: (fit,)),
    *(_plot(name) for name in ("diagnostics", "coefficients", "effects")),
    *(_plot(name, "x0") for name in ("fit", "added_variable", "partial_residual")),
    Call(
        "formulas: cross_validate",
        on_inputs(lambda d: olskit.cross_validate("y ~ .", d.numbers, folds=10)),
        on_inputs(
            lambda d: model_selection.cross_val_predict(
                linear_model.LinearRegression(), d.X, d.y, cv=10
            )
        ),
    ),
    _alone(
        "cross_validate, loo",
        lambda d: olskit.cross_validate(d.formula, d.table, folds="loo"),
        TALL,
    ),
    *map(_select, ["exact", "forward", "backward", "stepwise", "marginal", "lasso"]),
    _after_select("stability", resamples=20),
    _after_select("cross_validate", folds=5),
    _alone("discover", lambda d: olskit.discover(d.table, "y", progress=False)),
]
