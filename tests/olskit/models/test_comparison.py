"""The table for a paper, and event studies."""

import csv
import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import olskit

pytestmark = pytest.mark.filterwarnings("ignore")
BY_SHOP = {"cov_type": "cluster", "cov_kwds": {"groups": "shop"}}


@pytest.fixture(scope="module")
def panel():
    random, row = np.random.default_rng(0), np.arange(640)
    table = pd.DataFrame({"shop": row // 8, "period": row % 8 - 4, "treated": row // 8 % 2})
    table["x"], table["z"] = random.normal(size=(2, 640))
    table["kind"] = random.choice(list("abc"), 640)
    effect = table.treated * (table.period >= 0)
    table["y"] = np.sin(table.shop) + table.period / 4 + table.x + effect + random.normal(size=640)
    return table.sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def models(panel):
    return {
        "pooled": olskit.ols("y ~ x + z + kind", panel).fit(),
        "within": olskit.ols("y ~ x + z + C(shop) + C(period)", panel).fit(**BY_SHOP),
    }


def rows_of(table):
    return {row[0]: row[1:] for row in table.data[1:] if row[0]}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"keep": ["z", "x"]}, ["z", "x"]),
        ({"keep": "kind", "drop": "kind[T.b]"}, ["kind[T.c]"]),
        ({"drop": [re.compile("^C|^k"), "Intercept"], "order": "z"}, ["z", "x"]),
        ({"keep": "x", "order": "z", "rename": {"x": "Price"}}, ["Price"]),
        ({"keep": []}, []),
    ],
)
def test_choosing_rows(models, options, expected):
    table = olskit.compare(models, **options)
    assert list(rows_of(table))[: len(expected) + 1] == [*expected, "C(shop)"]
    exported = pd.read_csv(io.StringIO(table.as_csv()), index_col=0).index
    assert list(exported[: 2 * len(expected) + 1 : 2]) == [*expected, "nobs"]


def test_stars_and_what_is_beneath(models, panel):
    theirs = smf.ols("y ~ x + z + kind", panel).fit()
    lower, upper = theirs.conf_int(0.1).loc["x"]
    beneath = {
        "se": f"({theirs.bse.x:.3f})",
        "t": f"({theirs.tvalues.x:.3f})",
        "ci": f"[{lower:.3f}, {upper:.3f}]",
    }
    for kind, text in beneath.items():
        table = olskit.compare(models, keep="x", stars=True, beneath=kind, alpha=0.1, digits=3)
        assert [row[1] for row in table.data[1:3]] == [f"{theirs.params.x:.3f}***", text]
    assert table.notes == [
        "90% confidence intervals are in brackets.",
        "* p < 0.1, ** p < 0.05, *** p < 0.01",
    ]
    p = theirs.pvalues.z
    table = olskit.compare(models, keep="z", stars=[p * 0.999, p * 1.001], beneath=None, digits=2)
    assert [row[1] for row in table.data[1:3]] == [f"{theirs.params.z:.2f}*", "No"]
    assert float(table.as_csv().splitlines()[2].split(",")[1]) == pytest.approx(p)


def test_factors_errors_and_the_within_rsquared(models, panel, tmp_path):
    def within(factors):
        full, rest = (smf.ols(f"y ~ {factors}{x}", panel).fit() for x in (" + C(period)+x+z", ""))
        return 1 - full.ssr / rest.ssr

    table = olskit.compare(models, factors="period")
    rows = rows_of(table)
    assert rows["C(shop)"] == rows["C(period)"] == ["No", "Yes"]
    assert rows["errors"] == ["classical", "by shop"]
    assert not any(name.startswith("C(period)[") for name in rows)
    assert_allclose(table["rsquared_within"], [np.nan, within("C(shop) + C(period)")])
    assert_allclose(models["within"].rsquared_within, within("C(shop)"))
    models["within"].save(tmp_path / "model.json")
    loaded = models | {"within": olskit.load(tmp_path / "model.json")}
    assert str(olskit.compare(loaded)) == str(olskit.compare(models))


def test_names_stay_text(models):
    name = r"=a|b *c* <i>_$&[d](e)\f"
    labels = {"x": name, "C(shop)": name + "2"}
    table = olskit.compare({name: models["within"]}, keep="x", rename=labels, stars=True)
    assert r"| =a\|b \*c\* &lt;i&gt;\_\$&amp;\[d\](e)\\f " in table.as_markdown()
    lines = table.as_markdown().split("\n\n")[0].splitlines()
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {3}
    assert "<i>" not in table.as_html()
    cells = [cell for row in csv.reader(io.StringIO(table.as_csv())) for cell in row]
    assert {f"'{name}", f"'{name}2"} < set(cells)
    assert not any(cell.startswith("=") for cell in cells)
    latex = table.as_latex()
    assert r"\textless{}i\textgreater{}\_\$\&{[}d{]}(e)\textbackslash{}f &" in latex
    rules = re.findall(r"^\\(\w+)rule$", latex, re.MULTILINE)
    assert rules == ["top", "mid", "mid", "mid", "bottom"]
    assert "rule" not in table.as_latex(booktabs=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "w"}, "keep has 'w'"),
        ({"rename": {"w": "W"}}, "no row 'w'"),
        ({"factors": "x"}, "no model has a factor 'x'"),
        ({"stars": [5]}, "stars must be"),
        ({"beneath": "p"}, "beneath must be"),
        ({"digits": -1}, "digits must be"),
    ],
)
def test_bad_options(models, options, message):
    with pytest.raises(ValueError, match=message):
        olskit.compare(models, **options)


@pytest.mark.parametrize("kind", [int, bool])
@pytest.mark.parametrize("periods", ["C(period)", "C(period, ref=-1)"])
def test_an_event_study(panel, kind, periods):
    times = [-4, -3, -2, 0, 1, 2, 3]
    dummies = {f"d{t + 4}": panel.treated * (panel.period == t) for t in times}
    formula = f"y ~ {'+'.join(dummies)} + C(shop) + C(period)"
    theirs = smf.ols(formula, panel.assign(**dummies)).fit()
    table = panel.astype({"treated": kind})
    ours = olskit.ols(f"y ~ C(period, ref=-1):treated + C(shop) + {periods}", table).fit()
    assert not ours.notes
    for model in ours, ours.without_rows():
        bars, points = model.plot.event_study(alpha=0.1).axes[0].collections
        estimates = np.insert(theirs.params[list(dummies)].to_numpy(), 3, 0)
        assert_allclose(points.get_offsets(), np.c_[range(-4, 4), estimates])
        ends = np.insert(theirs.conf_int(0.1).loc[list(dummies)].to_numpy(), 3, 0, axis=0)
        assert_allclose(np.array(bars.get_segments())[:, :, 1], ends)


def test_a_reference_must_be_a_level(panel):
    with pytest.raises(ValueError, match="not one of its levels"):
        olskit.ols("y ~ C(shop, ref=-1):x", panel)
    model = olskit.ols("y ~ x + kind", panel).fit()
    with pytest.raises(ValueError, match="name the term"):
        model.plot.event_study()
    with pytest.raises(ValueError, match="for each level"):
        model.plot.event_study("x")


@pytest.mark.parametrize("least_absorbing", [0, np.inf])
@pytest.mark.parametrize("cells", ["C(state):C(period)", "C(state) * C(period)"])
def test_a_combined_factor_is_big_whether_or_not_it_is_absorbed(
    panel, cells, least_absorbing, monkeypatch
):
    monkeypatch.setattr("olskit.formula.encoder.LEAST_ABSORBING", least_absorbing)
    table = panel.assign(state=panel.shop % 10)
    left = table[["x", "y"]] - table.groupby(["state", "period"])[["x", "y"]].transform("mean")
    model = olskit.ols(f"y ~ x + {cells}", table).fit()
    for each in model, model.without_rows():
        assert_allclose(each.rsquared_within, left.x.corr(left.y) ** 2)
        rows = rows_of(olskit.compare(each))
        assert rows["C(state):C(period)"] == ["Yes"]
        assert not any("[" in name for name in rows)


@pytest.mark.parametrize("kind", [int, bool])
def test_an_event_study_of_many_periods_is_no_big_factor(kind):
    row = np.arange(64 * 70)
    table = pd.DataFrame({"shop": row // 70, "t": row % 70, "on": (row // 70 % 2).astype(kind)})
    table["y"] = np.random.default_rng(0).normal(size=len(row))
    model = olskit.ols("y ~ C(t, ref=9):on + C(shop) + C(t)", table).fit()
    full, rest = (smf.ols(f"y ~ C(shop) + C(t){x}", table).fit() for x in ("+ C(t):I(1 * on)", ""))
    assert_allclose(model.rsquared_within, 1 - full.ssr / rest.ssr)
    assert sum("ref=9" in name for name in rows_of(olskit.compare(model))) == 69


def test_what_big_factors_hide_is_shown_only_if_it_is_kept(models, panel):
    theirs = smf.ols("y ~ x + z + C(shop) + C(period)", panel).fit()
    assert rows_of(olskit.compare(models))["Intercept"][1] == ""
    assert "Intercept" not in rows_of(olskit.compare(models["within"], drop=["Intercept", "shop"]))
    names = ["C(shop)[T.3]", "Intercept"]
    rows = rows_of(olskit.compare(models["within"], keep=names, digits=4))
    assert [rows[name] for name in names] == [[f"{theirs.params[name]:.4f}"] for name in names]
    slopes = olskit.ols("y ~ C(shop):x", panel).fit()
    assert "not shown" in str(olskit.compare(slopes))
    assert "not shown" not in str(olskit.compare(slopes, keep="C(shop):x"))


def test_rows_may_share_a_label(models):
    labels = {"C(shop)": "Effects", "C(period)": "Effects"}
    table = olskit.compare(models, factors="period", rename=labels)
    assert table.data.count(["Effects", "No", "Yes"]) == 2
    assert table.as_csv().count("Effects,No,Yes") == 2


def test_options_in_other_forms(models, panel):
    plain = olskit.compare(models, drop=["x", "z"], digits=2)
    other = olskit.compare(models, drop=pd.Index(["x", "z"]), order=None, factors=None, digits=2.0)
    assert other.data == plain.data
    unfitted = olskit.ols("y ~ x", panel)
    for given in unfitted, {"a": unfitted}, "y ~ x":
        with pytest.raises(ValueError, match="fitted model"):
            olskit.compare(given)


def test_html_lines_up_without_a_style_sheet(models):
    table = olskit.compare(models, keep="x", rename={"x": "<b> & --x"})
    rows = list(ElementTree.fromstring(f"<div>{table.as_html()}</div>").iter("tr"))
    assert [[cell.text or "" for cell in row] for row in rows] == table.data
    assert all("text-align: left" in row[0].get("style") for row in rows)
    assert all("text-align: right" in cell.get("style") for row in rows for cell in row[1:])
    assert [row[0].text for row in rows if row.get("style")] == ["<b> & --x", "C(shop)", "nobs"]
    assert "-{}-x" in table.as_latex()


def test_periods_that_are_text_are_plotted_in_order(panel):
    means = panel.groupby(["period", "treated"]).y.mean().unstack()
    gaps = means[1] - means[0]
    formula = "y ~ C(period, ref='-1'):treated + C(shop) + C(period)"
    model = olskit.ols(formula, panel.astype({"period": str})).fit()
    points = model.plot.event_study().axes[0].collections[1].get_offsets().tolist()
    assert_allclose(sorted(points), np.c_[gaps.index, gaps - gaps[-1]], atol=1e-12)


def test_named_models_show_their_responses_if_those_differ(panel):
    of_y, of_z = (olskit.ols(f"{response} ~ x", panel).fit() for response in "yz")
    assert ["response", "y", "z"] in olskit.compare({"one": of_y, "two": of_z}).data
    assert "response" not in olskit.compare({"one": of_y, "two": of_y}).as_csv()


def test_a_pooled_model_has_a_blank_for_its_within_rsquared(panel):
    models = [olskit.ols(formula, panel).fit() for formula in ("y ~ x", "y ~ x + C(shop)")]
    [row] = [row for row in olskit.compare(models, digits=2).data if row[0] == "rsquared_within"]
    assert row[1:] == ["", f"{models[1].rsquared_within:.2f}"]
