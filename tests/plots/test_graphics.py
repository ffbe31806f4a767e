import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import olskit
from olskit import graphics

FORMULA = "medv ~ rm + lstat + side"
NAME = r"_cost in $ or $\frac"  # not valid as matplotlib's mathematics


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def table(tracts):
    return tracts.iloc[::12].drop_duplicates("rm").sort_values("rm")  # statsmodels sorts them


@pytest.fixture(scope="module")
def models(table):
    return olskit.ols(FORMULA, table).fit(), smf.ols(FORMULA, table).fit()


def drawn(plot, *arguments, **options):
    ax = Figure().add_subplot()
    assert plot(*arguments, ax=ax, **options) is ax.figure
    return ax


def points(ax):
    is_dots = ax.lines and ax.lines[0].get_linestyle() == "None"
    return ax.lines[0].get_xydata() if is_dots else ax.collections[0].get_offsets().data


def last_line(ax):
    return np.polyfit(*ax.lines[-1].get_xydata().T, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"line": "s"},
        {"line": "45", "fit": True},
        {"line": "r", "a": 0.5, "loc": 2, "scale": 3},
        {"line": "q", "dist": stats.t, "distargs": (4,), "ms": 2},
        {"line": "q", "dist": stats.gumbel_r, "fit": True},
        {"line": "q", "dist": stats.chi2(3, scale=2)},
    ],
)
def test_qqplot(table, options):
    ours, theirs = (drawn(each.qqplot, table["medv"], **options) for each in (olskit, sm))
    assert_allclose(points(ours), points(theirs), atol=1e-12)
    assert_allclose(last_line(ours), last_line(theirs), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("plot_ccpr", ["rm"]),
        ("plot_fit", ["rm"]),
        ("plot_leverage_resid2", []),
        ("influence_plot", []),
    ],
)
def test_a_models_plots(models, name, arguments):
    ours, theirs = (
        drawn(getattr(module, name), model, *arguments)
        for module, model in zip((graphics, sm.graphics), models, strict=True)
    )
    assert_allclose(points(ours), points(theirs))
    assert {t.get_text() for t in ours.texts} == {t.get_text() for t in theirs.texts}
    if name == "influence_plot":
        assert_allclose(ours.collections[0].get_sizes(), theirs.collections[0].get_sizes())
    if name == "plot_fit":
        assert_allclose(ours.collections[0].get_segments(), theirs.collections[0].get_segments())


def test_partregress_takes_terms_or_arrays(table):
    y, x, others = table["medv"], table["rm"], sm.add_constant(table[["age", "nox"]])
    for arguments in (
        ("np.log(medv)", "rm", ["age", "side"], table),
        ("medv", "I(rm ** 2)", "age + nox", table),
        (y, x, others),
        (y.to_numpy(), x.to_numpy(), others.to_numpy()[:, 1:]),
    ):
        ours, theirs = (
            each.plot_partregress(*arguments, obs_labels=False, ret_coords=True)[1]
            for each in (graphics, sm.graphics)
        )
        assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("formula", ["y ~ x + z + C(g)", "y ~ C(g) + x + z - 1", "y ~ x + z - 1"])
def test_weights_and_an_absorbed_factor(rng, formula):
    table = pd.DataFrame(rng.uniform(1, 3, (400, 4)), columns=list("yxzw"))
    table["g"] = np.arange(400) % 70
    model = olskit.ols(formula, table, "w").fit()
    others = np.column_stack([table["z"], *([np.eye(70)[table["g"]]] if "g" in formula else [])])
    x, y = (sm.WLS(table[name], others, table["w"]).fit().resid for name in "xy")
    ax = drawn(model.plot.added_variable, "x")
    assert_allclose(points(ax), np.c_[x, y], atol=1e-10)
    slope = np.average(y / x, weights=table["w"] * x**2)
    assert_allclose(last_line(ax), [slope, 0], atol=1e-10)
    partial = y + slope * (table["x"] - x)
    assert_allclose(points(drawn(model.plot.partial_residual, "x")), np.c_[table["x"], partial])
    assert [ax.get_xlabel() for ax in graphics.plot_ccpr_grid(model).axes] == ["x", "z"]


def test_a_grid_has_a_plot_for_each_coefficient(models):
    ours, theirs = models
    axes = graphics.plot_partregress_grid(ours).axes
    slopes = {ax.get_xlabel().removesuffix(" | others"): last_line(ax)[0] for ax in axes}
    assert slopes == pytest.approx(dict(theirs.params))
    exog = pd.DataFrame(theirs.model.exog, columns=theirs.model.exog_names)
    assert_allclose(points(axes[0])[:, 0], sm.OLS(exog.pop("Intercept"), exog).fit().resid)


def test_abline_leaves_the_users_axes_as_they_were(table):
    ax = Figure().add_subplot(xlabel="mine")
    ax.scatter(table["rm"], table["medv"])
    limits = ax.axis()
    olskit.abline_plot(model_results=olskit.ols("medv ~ rm", table).fit(), ax=ax, c="red")
    assert (ax.axis(), ax.get_xlabel(), ax.lines[0].get_color()) == (limits, "mine", "red")
    line = ax.lines[0].get_slope(), ax.lines[0].get_xy1()[1]
    assert_allclose(line, np.polyfit(table["rm"], table["medv"], 1))


@pytest.mark.parametrize("columns", [["rad", "side", "medv"], ["side", "chas", "medv"]])
def test_interaction_plot(tracts, columns):
    arguments, options = [tracts[name] for name in columns], {"colors": ["red", "blue"], "ms": 9}
    ours = drawn(olskit.interaction_plot, *arguments, **options)
    theirs = drawn(sm.graphics.interaction_plot, *arguments, **options)
    for own, their in zip(ours.lines, theirs.lines, strict=True):
        assert_allclose(own.get_xydata(), their.get_xydata())
        assert (own.get_color(), own.get_markersize()) == (their.get_color(), 9)


def test_text_stays_text(table):
    table = table.rename(columns={"rm": NAME}).set_axis(NAME + table["town"])
    names = pd.Series([NAME, "b"] * 2, name=NAME)
    for figure in (
        graphics.plot_partregress("medv", NAME, [], table.head(8)),
        olskit.interaction_plot(names, sorted(names), range(4), legendtitle=NAME),
    ):
        figure.savefig(io.BytesIO(), dpi=20)
        assert figure.axes[0].get_xlabel().startswith(NAME.replace("$", r"\$"))


@pytest.mark.filterwarnings("ignore::olskit.RankWarning")
def test_bad_input_is_named(table):
    model = olskit.ols("medv ~ rm + I(2 * rm) + C(rad)", table).fit()
    for column, message in ("rn", "did you mean 'rm'"), ("rad", "several"), (99, "no column"):
        with pytest.raises(ValueError, match=message):
            model.plot.added_variable(column)
    with pytest.raises(ValueError, match="depends on other columns"):
        graphics.plot_ccpr(model, "I(2 * rm)")
    with pytest.raises(ValueError, match="line must be"):
        olskit.qqplot([1, 2], line="x")
    with pytest.raises(ValueError, match="row labels of trace"):
        olskit.interaction_plot(table["side"], table["chas"].reset_index(drop=True), table["rm"])
