import os
from pathlib import Path

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import housing
import selection
from olskit import boston
from tests.naive import ROOT, python

LINES = boston.TRAINING_FILE.read_text().splitlines()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_assignments_sample_line(training):
    both = np.r_[training, np.loadtxt(boston.TEST_FILE, delimiter=",", skiprows=1)]
    assert housing.singleVariable(both.tolist(), 9, 16) == approx((9.10, -34.66), abs=0.005)
    assert len(list(Path("figures").glob("*.png"))) == 1
    assert housing.computeR2((9.10, -34.66), both[:, 9], both[:, 16]) == approx(0.485, abs=5e-4)


def test_r2_of_a_poor_model_is_negative():
    assert housing.computeR2((-1, 0, 4), [[1, 5], [2, 6], [3, 7]], [1, 2, 3]) == -3
    with pytest.raises(ValueError, match="2 slopes, but xs has 1"):
        housing.computeR2((1, 2, 3), [1, 2], [1, 2])


def test_nested_loops_agree_with_the_pair_search(training):
    _, r2, columns = housing.bestPair(training)
    best = selection.best_pairs(training[:, :16], training[:, 16])[2]
    assert (tuple(columns), r2) == (best.columns, approx(best.rsquared))
    assert (columns, r2) == ([9, 15], approx(0.634037, abs=1e-6))


def test_discover_model(training):
    model, r2, columns = housing.discoverModel(training, 5)
    assert (columns, r2) == ([8, 9, 11, 14, 15], approx(0.701291, abs=1e-6))
    assert housing.computeR2(model, training[:, columns], training[:, 16]) == r2
    assert housing.discoverModel(training, 5, "forward")[1] == approx(0.693886, abs=1e-6)
    assert len(housing.discoverBestModel(training)[2]) == 15


@pytest.mark.parametrize("number", [-1, 17, 2.5])
def test_numbers_out_of_range(training, number):
    with pytest.raises(ValueError, match=f"K must be .* 1 to 16, not {number}"):
        housing.discoverModel(training, number)
    with pytest.raises(ValueError, match=f"column number must be .* 0 to 16, not {number}"):
        housing.singleVariable(training, number, 16)


def test_go_reads_each_file_once_and_searches_once(monkeypatch, capsys):
    calls, search = [], selection.best_subsets
    monkeypatch.setattr(
        selection, "best_subsets", lambda *a, **k: calls.append(k) or search(*a, **k)
    )
    opened, original = [], Path.open
    monkeypatch.setattr(Path, "open", lambda *a, **k: opened.append(a[0]) or original(*a, **k))
    housing.go(boston.TRAINING_FILE, boston.TEST_FILE)
    assert [path for path in opened if path.suffix == ".csv"] == [
        boston.TRAINING_FILE,
        boston.TEST_FILE,
    ]
    output = capsys.readouterr().out
    for expected in ("0.549243", "0.514835", "0.734926  0.755351", "0.701291  0.693886*", "Task 5"):
        assert expected in output
    for expected in (
        "closest to the line for LSTAT, which explains 55%",
        "One could also use forward selection",
        "At K = 11 the model takes in TRACT. TOWN and TRACT (columns 0 and 1) are codes",
        "the search would still have picked these 5 variables",
    ):
        assert expected in " ".join(output.split())
    assert len(list(Path("figures").glob("*.png"))) == 5
    assert len(calls) == 1


@pytest.mark.filterwarnings("ignore::olskit.DataNote")
def test_the_test_file_does_not_affect_tasks_1_to_4(capsys):
    Path("bare.csv").write_text("\n".join(LINES[1:]))
    outputs = []
    for files in ((boston.TRAINING_FILE, boston.TEST_FILE), ("bare.csv", boston.TRAINING_FILE)):
        housing.go(*files)
        outputs.append(capsys.readouterr().out.split("Task 1")[1].split("Task 5")[0])
    assert outputs[0] == outputs[1]


def test_a_column_beside_the_standard_ones_is_left_out(training):
    Path("more.csv").write_text("\n".join([f"Remarks,{LINES[0]}", *(f"ok,{x}" for x in LINES[1:])]))
    with pytest.warns(UserWarning, match="does not use Remarks"):
        rows, _, names = boston.read_homework("more.csv", boston.TEST_FILE)
    assert names == boston.NAMES
    assert np.array_equal(rows, training)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (None, "bad.csv: No such file"),
        ([*LINES[:5], LINES[5].rsplit(",", 1)[0], *LINES[6:]], "line 6 has 16 cells"),
        ([*LINES[:5], LINES[5] + ",1", *LINES[6:]], "line 6 has 18 cells"),
        ([*LINES[:5], LINES[5] + "k", *LINES[6:]], "line 6 has '22.9k' in column MEDV"),
        ([*LINES[:5], LINES[5].rsplit(",", 1)[0] + ",", *LINES[6:]], "MEDV in data row 5"),
        ([LINES[0].replace("AGE", "YEAR"), *LINES[1:]], "column 10 is YEAR"),
        ([line.split(",", 1)[1] for line in LINES], "it lacks TOWN"),
    ],
)
def test_bad_files_get_one_line(monkeypatch, lines, message):
    if lines:
        Path("bad.csv").write_text("\n".join(lines))
    monkeypatch.setattr("sys.argv", ["housing", str(boston.TRAINING_FILE), "bad.csv"])
    with pytest.raises(SystemExit, match=message) as stop:
        housing.main()
    assert "\n" not in stop.value.code


def test_the_script_needs_no_display(tmp_path):
    environment = os.environ | {"DISPLAY": "", "MPLBACKEND": "TkAgg", "PYTHONIOENCODING": "ascii"}
    result = python(ROOT / "housing.py", cwd=tmp_path, env=environment)
    assert result.returncode == 0, result.stderr
    assert str(tmp_path / "figures") in result.stdout
