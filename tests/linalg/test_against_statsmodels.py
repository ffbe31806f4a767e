import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linalg

STATISTICS = """params bse tvalues pvalues rsquared rsquared_adj ssr ess df_resid df_model nobs
mse_resid mse_model fvalue f_pvalue llf aic bic resid fittedvalues""".split()  # noqa: SIM905


def check(X, y, intercept, weights, method):
    design = np.c_[np.ones(len(y)), X] if intercept else X
    theirs = sm.WLS(y, design, 1.0 if weights is None else weights).fit(method="qr")
    ours = linalg.ols(X, y, intercept, weights, method)
    for name in STATISTICS:
        atol = 1e-9 if name in ("resid", "fittedvalues") else 0
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, atol, err_msg=name)
    assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-7)
    assert_allclose(ours.cov_params(), theirs.cov_params(), rtol=1e-6)
    new_weights = np.linspace(0.5, 2, len(y))
    predicted = ours.get_prediction(X, new_weights)
    expected = theirs.get_prediction(design, weights=new_weights)
    assert_allclose(ours.predict(X), expected.predicted_mean, rtol=1e-8)
    for obs in (False, True):
        assert_allclose(predicted.conf_int(obs, 0.2), expected.conf_int(obs, 0.2), rtol=1e-7)


def test_boston(training, method):
    check(training[:, :-1], training[:, -1], True, None, method)


@pytest.mark.parametrize("method", ["qr", "normal"])
@given(st.integers(0, 2**32), st.integers(3, 400), st.integers(1, 23), st.booleans(), st.booleans())
def test_random_problems(method, seed, spare_rows, columns, intercept, weighted):
    rng = np.random.default_rng(seed)
    rows = columns + spare_rows
    X = rng.normal(rng.normal(size=columns), rng.uniform(0.5, 5, columns), (rows, columns))
    y = X @ rng.normal(size=columns) + rng.normal(1, 3, rows)
    check(X, y, intercept, rng.uniform(0.1, 4, rows) if weighted else None, method)


@pytest.mark.parametrize("shape", [(70_001, 30), (3000, 150)])
def test_problems_large_enough_for_threads(rng, method, shape):
    X = rng.normal(3, 1, shape)
    y = X @ rng.normal(size=shape[1]) + rng.normal(0, 9, shape[0])
    check(X, y, True, rng.uniform(0.1, 4, shape[0]), method)
