import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from olskit.estimators import BestSubsetRegressor, DiscoverRegressor, LinearRegression


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [LinearRegression(), BestSubsetRegressor()], ids=repr)
def test_scikit_learns_own_checks(estimator):
    assert {result["status"] for result in check_estimator(estimator)} <= {"passed", "skipped"}


@pytest.mark.parametrize("intercept", [True, False])
def test_the_same_coefficients_as_scikit_learn(training, intercept):
    X, y = training[:, 4:-1], training[:, -1]
    ours, theirs = (
        kind(fit_intercept=intercept).fit(X, y, y)
        for kind in (LinearRegression, linear_model.LinearRegression)
    )
    assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_])


def test_in_a_pipeline(training):
    X, y = training[:, :-1], training[:, -1]
    pipeline = make_pipeline(StandardScaler(), BestSubsetRegressor())
    best = GridSearchCV(pipeline, {"bestsubsetregressor__size": [5]}).fit(X, y).best_estimator_
    assert best[-1].coef_.nonzero()[0].tolist() == [8, 9, 11, 14, 15]
    assert best.score(X, y) == pytest.approx(0.701291)


@pytest.mark.filterwarnings("ignore::olskit.DataNote")
def test_discover_takes_raw_tables_and_arrays(rng):
    x, town = rng.normal(size=300), rng.choice(["Oslo", "Bergen", None], 300)
    y = abs(x) + (town == "Oslo") + rng.normal(0, 0.1, 300)
    assert (
        cross_val_score(DiscoverRegressor(), pd.DataFrame({"y": x, "town": town}), y, cv=2).min()
        > 0.95
    )
    fitted = DiscoverRegressor().fit(np.c_[x, town == "Oslo"], y)
    stored = pickle.dumps(fitted)
    assert len(stored) < 20_000
    assert_allclose(pickle.loads(stored).predict([[-1, 1], [1, 0]]), [2, 1], atol=0.1)
