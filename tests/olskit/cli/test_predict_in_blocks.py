from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import olskit
from olskit import cli
from olskit.cli import output
from olskit.reading import blocks, source


@pytest.fixture(autouse=True)
def new(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"x": rng.integers(1, 50, 300), "g": rng.choice(["a", "b"], 300)})
    train = table.assign(y=np.exp(table["x"] / 20 + rng.normal(size=300)))
    olskit.ols("np.log(y) ~ x + g", train).fit().save("model.json")
    table = table.astype({"x": "Int64"}).assign(ref=list(map(str, range(300))), name="Jo")
    table.loc[[90, 250], "x"], table.loc[[10, 150, 280], "x"] = None, 900
    table.loc[[20, 160], "g"], table.loc[170, "ref"], table.loc[180, "name"] = "c", "007", "Zoë, Jr"
    table.to_csv("new.csv", index=False)
    table.to_parquet("new.parquet")
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 900)
    monkeypatch.setattr(blocks, "SAMPLE_CELLS", 60)


@pytest.mark.parametrize(
    ("name", "out"),
    [("new.csv", "o.csv"), ("new.csv", "o.json"), ("new.csv", "o.txt"), ("new.parquet", "o.txt")],
)
def test_a_large_file_gives_what_a_small_one_does(name, out, capsys, monkeypatch):
    results = []
    for limit in (10**6, 100):
        monkeypatch.setattr(source, "LARGE_BYTES", limit)
        cli.main(["predict", "model.json", name, "-o", out])
        content, notes = Path(out).read_bytes(), capsys.readouterr().err
        results.append((content.split() if "txt" in out else content, sorted(notes.splitlines())))
    assert results[0] == results[1]
    assert "flagged 3 rows" in notes
    assert "2 rows: g is 'c' at row 21" in notes
    assert content.startswith("\ufeff".encode()) == ("csv" in out)


def test_an_error_in_a_late_block_leaves_the_old_output(monkeypatch):
    monkeypatch.setattr(source, "LARGE_BYTES", 100)
    with open("new.csv", "a") as file:
        file.write("ask,a,1,Jo\n")
    Path("o.csv").write_text("old")
    with pytest.raises(SystemExit, match="line 302 has 'ask'"):
        cli.main(["predict", "model.json", "new.csv", "-o", "o.csv"])
    assert (Path("o.csv").read_text(), len(list(Path().iterdir()))) == ("old", 4)


def test_csv_and_json_are_as_pandas_and_json_write_them(rng):
    floats = [
        *(rng.normal(size=995) * 10.0 ** rng.integers(-20, 20, 995)),
        0,
        3,
        -np.inf,
        np.nan,
        1e9,
    ]
    words = rng.choice(["a", 'say "no"', "b,c", "two\nlines", None], 1000)
    table = pd.DataFrame({"x": floats, "w, z": words, "b": True, "whole": np.round(floats)})
    assert output.as_csv(table.rename_axis("row")) == table.to_csv(
        index_label="row", lineterminator="\n"
    )
    table = table.assign(day=pd.Timestamp("2024-01-31"), n=pd.array([1, None] * 500))
    assert "".join(output.in_parts([table[:7], table[7:]], "json")) == output.as_json(table)


def test_only_text_gets_an_apostrophe():
    table = pd.DataFrame(
        {
            "text": ["-inf", None],
            "mixed": [-np.inf, "+inf"],
            "level": pd.Categorical(["=a", "-2"]),
            "time": pd.to_timedelta([-1, 1], "D"),
        }
    )
    assert output.as_csv(table, with_header=False).splitlines() == [
        "0,'-inf,-inf,'=a,-1 days +00:00:00",
        "1,,'+inf,-2,1 days 00:00:00",
    ]
