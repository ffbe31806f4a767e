import os
import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from pytest import approx  # noqa: PT013

import olskit
from olskit import cli
from olskit.figures import typical_row
from olskit.report import render_report
from olskit.report.words import meanings

AWKWARD = "</script><i id=leak>$x^$ {{7*7}}"


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("OLSKIT_BROWSER") or shutil.which("chromium")
    if not path:
        pytest.skip("needs Chromium: on the path, or named by OLSKIT_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser):
    page, faults = browser.new_page(viewport={"width": 375, "height": 700}, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: faults.append(request.url))
    yield lambda html: page.set_content(html) or page
    page.close()
    assert not faults


def assert_agrees(page, model, row):
    expected = (
        model.get_prediction(row, original_scale=True).summary_frame().drop(columns="mean_se")
    )
    outputs = ("prediction", "mean-lower", "mean-upper", "lower", "upper")
    found = [float(page.get_attribute(f"#{name}", "data-value")) for name in outputs]
    assert found == approx(expected.iloc[0].tolist(), rel=1e-9)


@pytest.mark.parametrize(
    "formula",
    [
        "np.log(medv) ~ side * rm + np.log(lstat) + C(rad)",
        "medv ~ poly(rm, 3) + bs(lstat, df=5) + C(rad, Sum) + I(side == 'east'):scale(age)",
        "np.log10(medv) ~ np.where((rm > 6) & ~(side != 'west'), lstat // 3, -lstat % 4) + "
        "C(rad > 4) - 1",
    ],
)
def test_the_calculator_predicts_as_python_does(show, tracts, formula):
    model = olskit.ols(formula, tracts).fit()
    page, row = show(render_report(model, tracts)), typical_row(model.design)
    assert_agrees(page, model, row)
    assert row["rm"] == tracts["rm"].median()
    page.get_by_role("slider", name="lstat").press("End")
    page.get_by_role("spinbutton", name="rm").fill("7.25")
    page.get_by_role("combobox", name="side").select_option("east")
    assert_agrees(page, model, row | {"lstat": tracts["lstat"].max(), "rm": 7.25, "side": "east"})
    assert "lstat" in page.inner_text("#drivers")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.click("#reset")
    assert_agrees(page, model, row)


def test_bins_and_dates_can_be_factors(show, tracts):
    days = pd.to_datetime(tracts["rad"].clip(3, 5), unit="D")
    table = tracts.assign(size=pd.qcut(tracts["rm"], 3), day=days)
    model = olskit.ols("medv ~ size + C(day)", table).fit()
    page = show(render_report(model, table))
    assert_agrees(page, model, typical_row(model.design))
    for name in ("size", "day"):
        page.get_by_role("combobox", name=name).select_option(index=0)
    assert_agrees(page, model, table[["size", "day"]].min())


def test_names_and_values_stay_text(show, tracts, tmp_path):
    table = tracts[["medv", "rm"]].assign(kind=tracts["chas"].map({0: "plain", 1: AWKWARD}))
    table.rename(columns={"rm": AWKWARD, "medv": "$a_$"}).to_csv(tmp_path / "t.csv", index=False)
    cli.main(
        ["report", str(tmp_path / "t.csv"), "--target", "$a_$", "-o", str(tmp_path / "r.html")]
    )
    page = show((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert page.locator("#leak").count() == 0
    assert AWKWARD in page.locator("label").all_inner_texts()
    assert AWKWARD in page.locator("option").all_inner_texts()


def test_the_page_is_whole_and_self_contained(tracts):
    chosen = olskit.select("medv ~ rm + lstat + lat + side", tracts)
    page = render_report(chosen, tracts, notes=["a decision"])
    assert re.findall(r'<section id="(.*?)"', page) == [
        "data",
        "search",
        "model",
        "bootstrap",
        "diagnostics",
        "accuracy",
        "what-if",
    ]
    assert set(re.findall(r'(?:src|href)="(#|\w+:|)', page)) == {"#", "data:"}
    assert f"{chosen.cross_validate().loc['selected', 'rmse']:.3g}<" in page
    assert "a decision" in page


def test_coefficients_in_plain_words(tracts):
    model = olskit.ols("np.log(medv) ~ side * rm + np.log(crim) + age + I(age**2)", tracts).fit()
    words = dict(zip(model.names, meanings(model), strict=True))
    percent = 100 * (2.718281828 ** model.params["rm"] - 1)
    assert words["rm"] == f"With rm higher by 1, medv is {percent:.3g}% higher, when side is east."
    assert words["np.log(crim)"].startswith("With crim 10% higher")
    assert words["age"].startswith("One part of the effect of age")
