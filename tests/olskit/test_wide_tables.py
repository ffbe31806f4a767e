"""Reading, choosing among and reporting on thousands of columns."""

import numpy as np
import pandas as pd
import pytest

import olskit
import selection

pytestmark = pytest.mark.filterwarnings("ignore::olskit.DataNote")


def test_select_agrees_with_the_array_where_a_fit_is_refused(rng):
    X = rng.normal(size=(30, 10_100))
    y = 3 * X[:, 10_050] + X[:, 2] + rng.normal(0, 0.1, 30)
    table = pd.DataFrame(X).add_prefix("g").assign(y=y)
    chosen = olskit.select("y ~ .", table, method="forward", max_size=2)
    assert chosen.terms == [f"g{j}" for j in selection.forward(X, y, 2)[2].columns]
    assert "no rows over to estimate σ" in " ".join(str(chosen.model.summary()).split())
    with pytest.raises(ValueError, match=r"too few to estimate 10,100 terms.*select"):
        olskit.ols("y ~ .", table)


@pytest.mark.parametrize("sep", [",", ";", "\t"])
def test_a_wide_file_is_read_as_its_narrow_parts_are(rng, tmp_path, sep):
    styles = [
        ["1", "20", "-3"], ["1.5", "2e-3", "7"], ["1.234", "5.678"], ["1", "NA", ""], ["007", "8"],
        ["1.0", "2.0"], ["20240101", "20240203", "20240305"], ["a", "b"], ["1.5", "-", "2.5"],
    ]  # fmt: skip
    columns = [rng.permutation(np.resize(style, 12)) for _ in range(60) for style in styles]
    texts = pd.DataFrame(np.transpose(columns)).add_prefix("c")
    texts.to_csv(tmp_path / "wide.csv", sep=sep, index=False)
    texts.iloc[:, -90:].to_csv(tmp_path / "narrow.csv", sep=sep, index=False)
    wide, narrow = (
        olskit.read_table(tmp_path / name, text=["c531"], totals="keep")
        for name in ("wide.csv", "narrow.csv")
    )
    pd.testing.assert_frame_equal(wide.iloc[:, -90:], narrow)


def test_a_row_of_means_is_skipped_in_every_column(rng, tmp_path):
    table = pd.DataFrame(rng.integers(1000, size=(16, 600))).add_prefix("g")
    pd.concat([table, table.mean().to_frame("Mean").T]).map("{:.10g}".format).to_csv(
        tmp_path / "genes.csv", index_label="sample"
    )
    pd.testing.assert_frame_equal(olskit.read_table(tmp_path / "genes.csv").iloc[:, 1:], table)
