"""Every plain number is the float that Python makes of it, to the last bit."""

from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from olskit.reading import read_with_notes


def read(folder, cells, **options):
    lines = ["row;value", *(f"{n};{cell}" for n, cell in enumerate(cells))]
    (path := folder / "table.csv").write_text("\n".join(lines))
    return read_with_notes(path, totals="keep", header=True, **options).table["value"]


def assert_read_exactly(folder, cells):
    expected = np.array([0.5, *map(float, cells)])
    for mark in ".,":
        found = read(folder, [cell.replace(".", mark) for cell in ["0.5", *cells]])
        assert found.to_numpy().tobytes() == expected.tobytes()


@pytest.mark.parametrize("form", ["{!r}", "{:.4f}", "{:.15g}", "{:.16e}", "{:.18e}", "{:+.25f}"])
def test_numbers_of_any_size(tmp_path, form):
    random = np.random.default_rng(0)
    values = random.normal(size=20_000) * 10.0 ** random.integers(-30, 30, 20_000)
    assert_read_exactly(tmp_path, [form.format(value) for value in values.tolist()])


@pytest.mark.parametrize("digits", [16, 17, 18, 19, 60])
def test_numbers_halfway_between_two_floats(tmp_path, digits):
    random = np.random.default_rng(1)
    values = random.uniform(1, 10, 5000) * 10.0 ** random.integers(-4, 18, 5000)
    with localcontext(prec=digits):
        halves = [(Decimal(v) + Decimal(np.nextafter(v, np.inf))) / 2 for v in values.tolist()]
    assert_read_exactly(tmp_path, [f"{half:f}" for half in halves])


PLAIN = r" ?[-+]?([0-9]{1,22}(\.[0-9]{0,22})?|\.[0-9]{1,22})([eE][-+]?[0-9]{1,2})? ?"


@given(st.lists(st.from_regex(PLAIN, fullmatch=True), min_size=1, max_size=20))
def test_any_spelling(tmp_path_factory, cells):
    assert_read_exactly(tmp_path_factory.mktemp("plain"), cells)


def test_extremes_and_words_for_them(tmp_path):
    cells = [
        "1e400",
        "-1e-400",
        "5e-324",
        "1e" + "0" * 30 + "2",
        "0" * 30 + "1",
        "inf",
        "-Infinity",
    ]
    assert_read_exactly(tmp_path, cells)
    assert read(tmp_path, ["0.5", "1.5", "-nan", "NAN"]).isna().tolist() == [False] * 2 + [True] * 2
    assert read(tmp_path, ["Nan", "Jo", "Al"]).tolist() == ["Nan", "Jo", "Al"]


@pytest.mark.parametrize("cell", ["1e", "1e+", "e5", "-", "+.", "1.5.", "1-2", "--1", "1x", "5,"])
def test_what_only_starts_like_a_number_is_none(tmp_path, cell):
    found = read(tmp_path, [*(f"{n}.5" for n in range(20)), cell])
    assert isinstance(found.iloc[-1], str)
    assert found.iloc[-1] == cell


def test_any_kind_of_space_leaves_long_identifiers_whole(tmp_path):
    found = read(tmp_path, [f"{space}{2**60 + 1}{space}" for space in " \u00a0\u2009\t"], sep=";")
    assert found.tolist() == [2**60 + 1] * 4


def test_an_exponent_shows_that_a_point_is_decimal(tmp_path):
    assert read(tmp_path, ["1.654e+00", "1.250e-01"]).tolist() == [1.654, 0.125]


def test_a_marker_is_matched_whole(tmp_path):
    marker = "9" * 20
    found = read(tmp_path, [marker, marker[:-1] + "8", "9", f" {marker} "], missing=[marker])
    assert pd.isna(found).tolist() == [True, False, False, True]
