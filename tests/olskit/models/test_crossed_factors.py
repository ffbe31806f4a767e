"""Several absorbed factors must give what their dummies give."""

import json
import pickle
import re
import shutil
import subprocess
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import olskit
from olskit import cli, stats
from olskit.report import render_report

pytestmark = pytest.mark.filterwarnings("ignore")
TWO = "y ~ x + C(worker) + C(firm) + kind + z"
FORMULAS = [
    TWO,
    "y ~ x + C(firm) + C(worker) - 1",
    "y ~ kind + C(worker) + C(firm) + x - 1",
    "y ~ x * kind + C(worker) + C(firm, Treatment(7)) + C(job)",
    "y ~ x + C(worker) + C(state):C(year)",
    "y ~ x + C(state):C(year)",
    "y ~ C(worker) + C(firm)",
]
ERRORS = [
    ("nonrobust",),
    ("HC1",),
    ("HC3",),
    ("cluster", {"groups": "worker"}),
    ("cluster", {"groups": "region"}),
    ("cluster", {"groups": "kind"}),
    ("cluster", {"groups": ["worker", "firm"]}),
    ("cluster", {"groups": "firm", "as_statsmodels": True}),
]


@pytest.fixture(autouse=True)
def absorbing_small_designs(monkeypatch):
    monkeypatch.setattr("olskit.formula.encoder.LEAST_ABSORBING", 0)


@pytest.fixture
def with_dummies(monkeypatch):
    def run(work):
        with monkeypatch.context() as patch:
            patch.setattr("olskit.formula.encoder.LEAST_ABSORBING", np.inf)
            return work()

    return run


@pytest.fixture
def too_many_to_build(monkeypatch):
    monkeypatch.setattr("olskit.design.solving._MOST_BUILDING", 0)


def panel(rows=900, islands=1, seed=0):
    """90 workers and 63 firms. Islands share neither."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"worker": np.arange(rows) % 90})
    table["firm"] = random.integers(63 // islands, size=rows) * islands + table.worker % islands
    for name, count in {"job": 62, "state": 10, "year": 8}.items():
        table[name] = random.permutation(np.arange(rows) % count)
    table["region"], table["kind"] = table.firm // 4, random.choice(list("abc"), rows)
    table["z"], table["noise"], errors = random.normal(size=(3, rows))
    table["x"] = np.sin(table.worker) + np.cos(table.firm) + 50 + random.normal(size=rows)
    table["w"], effects = random.uniform(0.2, 3, rows), np.cos(table.worker) + np.sin(table.firm)
    return table.assign(y=effects + table.x + 0.3 * table.z + errors * (1 + abs(table.z)))


def with_lone_rows(table):
    """A chain, whose rows are lone only in turn; and a row that has a column to itself."""
    chain = table[:4].assign(worker=[0, 200, 200, 201], firm=[100, 100, 101, 101])
    table = pd.concat([table, chain], ignore_index=True)
    return table.assign(spike=(table.index == 5) * 1.0)


def close(ours, theirs, rtol=1e-8):
    assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol, 1e-9)


@pytest.mark.parametrize("formula", FORMULAS)
def test_every_classical_figure_against_statsmodels(formula, too_many_to_build):
    table = panel()
    ours, theirs = (
        olskit.ols(formula, table, "w").fit(),
        smf.wls(formula, table, weights=table.w).fit(),
    )
    assert ours.encoder.further_levels
    assert ours.encoder.dense_count < 15
    assert list(ours.names) == list(theirs.params.index)
    for name in ["params", "bse", "pvalues", "resid", "rsquared_adj", "aic", "df_model", "fvalue"]:
        close(getattr(ours, name), getattr(theirs, name))
    close(ours.conf_int(0.1), theirs.conf_int(0.1))
    claims = np.random.default_rng(0).normal(size=(3, len(ours.names)))
    close(ours.f_test(claims).fvalue, theirs.f_test(claims).fvalue)
    new = table[:60].assign(x=table.x[:60] + 1, worker=np.arange(60)[::-1])
    expected = theirs.get_prediction(new, weights=new.w).summary_frame()
    loaded = ours.without_rows()
    for model in ours, loaded:
        close(model.get_prediction(new).summary_frame(), expected)
    close(loaded.bse, theirs.bse)
    assert str(loaded.summary()) == str(ours.summary())


@pytest.mark.parametrize("errors", ERRORS, ids=str)
@pytest.mark.parametrize("islands", [1, 3])
def test_slopes_with_groups_lone_rows_and_nested_levels(errors, islands, with_dummies):
    table = with_lone_rows(panel(islands=islands))
    table["local"] = table.noise * (table.region == 3)

    def fit():
        return olskit.ols(TWO + " + spike + local", table, "w").fit(*errors)

    ours, dense = fit(), with_dummies(fit)
    slopes = ["x", "z", "kind[T.b]", "spike", "local"]
    assert ours.encoder.is_crossed
    assert ours.df_resid == dense.df_resid
    close(ours.params, dense.params)
    close(ours.bse[slopes], dense.bse[slopes])
    close(ours.conf_int().loc[slopes], dense.conf_int().loc[slopes])
    close(ours.test_term("kind"), dense.test_term("kind"))
    assert ("no row links" in str(ours.notes)) == (islands > 1)


@pytest.mark.parametrize("errors", [("nonrobust",), ("HC1",), ("cluster", {"groups": "job"})])
def test_what_is_asked_of_the_levels(errors, with_dummies):
    table = panel()

    def figures():
        model = olskit.ols(TWO, table).fit(*errors)
        smaller = [olskit.ols(f"y ~ C(worker) + {x}", table).fit(*errors) for x in ("x", "C(firm)")]
        influence = model.get_influence()
        return [
            model.bse, model.fvalue, model.cov_params(), model.vif(), model.gvif(), model.HC2_se,
            model.condition_number, model.test_term("firm"), model.rsquared_within * 0,
            model.t_test("C(firm)[T.3] = C(worker)[T.5]"), model.summary().tables[1],
            model.get_prediction(table[:5]).summary_frame(), model.without_rows().bse,
            model.effects()[["effect", "lower", "pvalue"]], influence.cooks_distance,
            influence.dfbetas, influence.summary_frame()["dfb_x"],
            *(olskit.anova_lm(model, typ=typ) for typ in (1, 2, 3)),
            *(olskit.anova_lm(small, model) for small in smaller),
            stats.linear_reset(model).pvalue, stats.linear_harvey_collier(model),
            model.plot.added_variable("x").axes[0].collections[0].get_offsets(),
            [ord(letter) for letter in str(model.check_assumptions())],
        ]  # fmt: skip

    for ours, dense in zip(figures(), with_dummies(figures), strict=True):
        close(ours, dense, 1e-6)


def test_robust_errors_of_too_many_levels_are_nan(too_many_to_build):
    table = panel()
    model, plain = olskit.ols(TWO, table).fit("HC1"), olskit.ols(TWO, table).fit()
    with pytest.warns(UserWarning, match="too many"):
        assert list(model.bse.dropna().index) == ["kind[T.b]", "kind[T.c]", "x", "z"]
    with pytest.warns(UserWarning, match="too many"):
        assert model.t_test("C(firm)[T.3] = 0").pvalue.isna().all()
    for ask in (
        lambda: model.fvalue,
        lambda: model.test_term("firm").fvalue,
        lambda: model.get_prediction(table[:1]).se_mean,
    ):
        with pytest.warns(UserWarning, match="too many"):
            assert np.isnan(ask()).all()
    for each in model, model.without_rows():
        close(*(m.get_prediction(table).conf_int(obs=True) for m in (each, plain)))
        assert np.isnan(each.get_prediction(table).se_mean).all()
        close(each.bse["x"], smf.ols(TWO, table).fit(cov_type="HC1").bse["x"])
    assert model.effects().set_index("input").loc["x", "pvalue"] == pytest.approx(model.pvalues.x)
    with pytest.raises(ValueError, match="too costly"):
        model.cov_params()


def test_levels_that_are_too_many_to_invert(too_many_to_build, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("linalg.absorbing.system.MOST_INVERTED", 0)
    table = panel(1100)
    ours, theirs = olskit.ols(TWO, table).fit().without_rows(), smf.ols(TWO, table).fit()
    close(*(model.get_prediction(table[:40]).summary_frame() for model in (ours, theirs)))
    close(ours.t_test("C(firm)[T.3] = 0").sd, [theirs.bse["C(firm)[T.3]"]])
    with pytest.warns(UserWarning, match="too many"):
        assert ours.bse.count() == 4
    with pytest.raises(ValueError, match="1,000 rows at a time"):
        ours.get_prediction(table)
    with pytest.raises(ValueError, match="a report needs"):
        render_report(olskit.ols(TWO, table).fit(), table)
    chosen = olskit.select(TWO + " + noise", table, keep=["worker", "firm"])
    assert chosen.model.without_rows().pvalues["x"] < 1e-9
    table.to_csv(path := str(tmp_path / "panel.csv"), index=False)
    cli.main(["fit", path, TWO])
    assert f"{theirs.params['x']:.5g}" in capsys.readouterr().out


def test_the_slopes_need_nothing_of_the_levels(monkeypatch):
    for costly in "linalg.LevelSystem._inverted", "olskit.models.fitting.with_dummies":
        monkeypatch.setattr(costly, None)
    for errors in ("nonrobust",), ("cluster", {"groups": ["worker", "firm"]}):
        model = olskit.ols(TWO, panel()).fit(*errors)
        assert model.params["x"] / model.bse["x"] == model.tvalues["x"]
        assert "names" not in vars(model.encoder)
        assert model.t_test("x = 0").lower[0] == pytest.approx(model.conf_int().loc["x", 0])
        assert "kind[T.c]" in str(model.summary())
        assert "kind[T.c]" in str(olskit.compare(model, stars=True))
        assert "Intercept" in str(olskit.compare(olskit.ols("y ~ x", panel()).fit(), model))


def test_errors_that_wait_are_ordinary_series():
    model = olskit.ols(TWO, panel()).fit()
    whole = pd.Series(model.stored.coefficients.bse, model.names, name="bse")
    for use in (
        lambda s: s * 2, lambda s: whole / s, np.sqrt, lambda s: s.loc[["x", "Intercept"]],
        lambda s: pickle.loads(pickle.dumps(s)), lambda s: pd.concat([s, s]), lambda s: s[3:],
        lambda s: pd.DataFrame({"bse": s})["bse"], lambda s: s[["z", "x"]],
    ):  # fmt: skip
        pd.testing.assert_series_equal(use(model.bse), use(whole))
    assert model.bse.x == model.bse.loc["x"] == whole["x"]
    edited = model.bse
    edited.loc["x"] = 7.0
    assert edited["x"] == 7.0 != model.bse["x"]
    assert pickle.loads(pickle.dumps(model)).bse["x"] == whole["x"]


def test_spanned_columns_and_unlinked_groups(with_dummies):
    table = panel(islands=3).assign(pay=lambda t: 1e6 * np.sin(t.worker) + t.firm**2 / 7 + 1990.1)
    table["nearly"] = np.cos(table.firm) + 1e-5 * table.noise

    def fit():
        return olskit.ols(TWO + " + pay + nearly", table).fit()

    ours, dense = fit(), with_dummies(fit)
    close(ours.params, dense.params, 1e-6)
    assert np.isnan(ours.params["pay"])
    assert "pay is a linear combination of" in str(ours.notes)
    claims = ["C(firm)[T.1] = C(firm)[T.4]", "C(firm)[T.1] = C(firm)[T.2]", "x = 1", "pay = 0"]
    close(ours.t_test(claims), dense.t_test(claims), 1e-6)
    new = table[:3].assign(pay=table.pay[:3] + np.r_[0, 1e3, 0], worker=[0, 1, 999])
    assert ours.predict(new).isna().tolist() == [False, True, True]
    model = olskit.ols(TWO, table).fit()
    new = table[:3].assign(worker=[3, 2, 2])
    for each in model, model.without_rows():
        with pytest.warns(UserWarning, match="row 1 are in groups that no fitted row links"):
            assert each.predict(new).isna().tolist() == [False, True, False]


@pytest.mark.parametrize(("countries", "years"), [(1, 62), (10, 7)])
def test_three_factors_that_depend_where_no_two_do(countries, years, with_dummies, monkeypatch):
    """In each country, a cohort is a period less an age."""
    random = np.random.default_rng(0)
    age, period = random.integers(years, size=(2, 1500))
    table = pd.DataFrame({"age": age, "period": period, "cohort": period - age})
    table += 1000 * random.integers(countries, size=(1500, 1))
    table["x"], table["y"] = random.normal(size=(2, 1500))

    def fit():
        return olskit.ols("y ~ x + C(age) + C(period) + C(cohort)", table).fit()

    ours, dense = fit(), with_dummies(fit)
    assert ours.df_resid == dense.df_resid
    close(ours.params, dense.params)
    close(ours.bse, dense.bse)
    monkeypatch.setattr("linalg.absorbing.system._MOST_RANK_WORK", 0)
    bounded = fit()
    assert bounded.df_resid == dense.df_resid - 2 * (countries > 1)
    assert ("lower bound" in str(bounded.notes)) == (countries > 1)
    close(bounded.params["x"], dense.params["x"])
    new = table[:2].assign(age=table.age[:2] + np.r_[0, -1 if age[1] else 1])
    assert bounded.predict(new).isna().tolist() == [False, True]
    close(*(m.get_prediction(new[:1]).se_mean / m.sigma for m in (bounded, dense)))


@pytest.mark.parametrize("factorises", [True, False])
def test_ten_digits_on_a_thin_ring(factorises, monkeypatch):
    """Worker j is at firms j and j + 1. Only a flow round the ring is left, and within cells."""
    monkeypatch.setattr("linalg.absorbing.schur._SEGMENT_WORK", 1000 if factorises else 10**9)
    if not factorises:
        monkeypatch.setattr("linalg.absorbing.solver._MOST_ENTRIES", 0)
    random, row = np.random.default_rng(0), np.arange(4 * 1500)
    table = pd.DataFrame({"worker": row // 4, "firm": (row // 4 + row // 2 % 2) % 1500})
    drift = np.sin(table.firm / 240) * 300 + table.worker / 10
    table["x"] = drift + random.normal(size=len(row))
    table["y"] = table.x - 2 * drift + random.normal(size=len(row))
    values, flow = table[["x", "y"]].to_numpy(), np.where(row // 2 % 2, 1.0, -1.0)
    left = np.vstack([(values[::2] - values[1::2]) / 2**0.5, flow @ values / len(row) ** 0.5])
    slope = left[:, 0] @ left[:, 1] / (left[:, 0] @ left[:, 0])
    error = np.sqrt(np.square(left @ [-slope, 1]).sum() / 3000 / (left[:, 0] @ left[:, 0]))
    model = olskit.ols("y ~ x + C(worker) + C(firm)", table).fit()
    assert_allclose([model.params["x"], model.bse["x"]], [slope, error], 1e-11)


def test_a_solve_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr("linalg.absorbing.solver.MOST_STEPS", 3)
    with pytest.raises(ValueError, match="did not converge"):
        olskit.ols(TWO, panel()).fit()


def test_extreme_units(with_dummies):
    def fit():
        formula = "I(y * 1e150) ~ I(x * 1e150) + I(z * 1e-100) + C(worker) + C(firm)"
        return olskit.ols(formula, panel()).fit("cluster", {"groups": "job"}).summary().shown[-2:]

    assert_allclose(fit(), with_dummies(fit), 1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"criterion": "cv", "folds": 3},
        {"cov_type": "cluster", "cov_kwds": {"groups": "worker"}},
    ],
)
def test_selection_with_the_factors_kept(options, with_dummies):
    def choose():
        formula = "y ~ kind + C(firm) + x * z + C(worker) + noise"
        return olskit.select(formula, panel(), keep=["worker", "firm"], weights="w", **options)

    ours, dense = choose(), with_dummies(choose)
    assert ours.model.encoder.is_crossed
    assert ours.table.terms.equals(dense.table.terms)
    close(ours.table.drop(columns="terms"), dense.table.drop(columns="terms"))
    close(ours.model.summary().shown, dense.model.summary().shown[1:], 1e-6)
    close(ours.model.without_rows().pvalues["x"], dense.model.pvalues["x"], 1e-6)
    if not options:
        levels = ours.model.names.str.startswith("C(worker")
        close(ours.model.pvalues[levels], dense.model.pvalues[levels], 1e-6)


def test_resampling(with_dummies):
    def figures():
        table = with_lone_rows(panel(400))
        return olskit.cross_validate(TWO, table, 4), olskit.bootstrap(TWO, table, 5).draws

    for ours, dense in zip(figures(), with_dummies(figures), strict=True):
        close(ours, dense, 1e-6)


def test_blocks_and_smooths_are_refused_when_their_dummies_are_too_many(tmp_path, monkeypatch):
    panel().to_csv(tmp_path / "panel.csv", index=False)
    blocks = olskit.TableFile(tmp_path / "panel.csv")
    close(olskit.ols(TWO, blocks).fit().params, olskit.ols(TWO, panel()).fit().params)
    monkeypatch.setattr("olskit.design.solving._MOST_BUILDING", 0)
    with pytest.raises(ValueError, match=r"C\(worker\) and C\(firm\) .* rows in memory"):
        olskit.ols(TWO, blocks).fit()
    with pytest.raises(ValueError, match="not beside curve"):
        olskit.ols(TWO + " + curve(noise)", panel()).fit()


@pytest.mark.parametrize("field", ["columns", "starts", "weights"])
def test_damaged_pairs_are_found(field, tmp_path):
    document = olskit.ols(TWO, panel()).fit().document()
    del document["checksum"]
    document["estimates"]["crossed"]["pairs"][field][3] = -1 if field == "weights" else 10**6
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="is damaged"):
        olskit.load(tmp_path / "model.json")


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_the_report(cov_type, too_many_to_build):
    table = panel(islands=3)
    page = render_report(olskit.ols(TWO, table).fit(cov_type), table)
    assert "only within groups that rows link" in page
    assert re.search(r"With x higher [^<]*between", page)


@pytest.mark.skipif(not shutil.which("node"), reason="the calculator's script needs Node")
@pytest.mark.parametrize("formula", FORMULAS[:5])
def test_the_calculator(formula):
    table = panel(islands=3)
    model, new = olskit.ols(formula, table).fit(), table[:6].assign(worker=[3, 2, 2, 0, 7, 8])
    script = (files("olskit") / "report/predict.js").read_text(encoding="utf-8") + (
        f"const model = {json.dumps(model.document())}, rows = {new.to_json(orient='records')};"
        "const of = (row) => predict(model, Object.entries(row), {t: 1, tolerant: []}).figures;"
        "console.log(JSON.stringify(rows.map(of).map((f) => [f.prediction, f['mean-upper']])));"
    )
    output = subprocess.run(["node"], input=script, capture_output=True, text=True, check=True)
    expected = model.get_prediction(new)
    mean = expected.predicted_mean
    close(json.loads(output.stdout), np.c_[mean, mean + expected.se_mean], 1e-6)
