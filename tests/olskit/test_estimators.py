import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import olskit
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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [6, 40])
@pytest.mark.parametrize("outputs", [(), (1,), (3,)])
def test_shapes_and_collinear_columns_follow_scikit_learn(rng, intercept, rows, outputs):
    X, y = rng.normal(3, 1, (rows, 9)), rng.normal(size=(rows, *outputs))
    X[:, 1], X[:, 3], X[:, 5], X[:, 8] = 0, 7, 2 * X[:, 0] + 5, X[:, 2] - 30 * X[:, 4]
    for weights in None, 2.5, np.r_[0, rng.uniform(1, 2, rows - 1)]:
        ours, theirs = (
            kind(fit_intercept=intercept, copy_X=True, n_jobs=1).fit(X, y, sample_weight=weights)
            for kind in (LinearRegression, linear_model.LinearRegression)
        )
        assert ours.rank_ == theirs.rank_
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-9, strict=True)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9, strict=True)
        assert_allclose(ours.predict(X + 1), theirs.predict(X + 1), atol=1e-9, strict=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("intercept", [True, False])
def test_one_hot_columns_with_unknown_levels(rng, intercept):
    X, y = rng.integers(0, [3, 5], (200, 2)), rng.normal(10, 1, 200)
    ours, theirs = (
        make_pipeline(OneHotEncoder(handle_unknown="ignore"), kind(fit_intercept=intercept))
        .fit(X, y)
        .predict([[0, 1], [9, 1], [2, 9], [9, 9]])
        for kind in (LinearRegression, linear_model.LinearRegression)
    )
    assert_allclose(ours, theirs, atol=1e-4)  # theirs is iterative


def test_a_tiny_column_does_not_disturb_the_dummies_beside_it(rng):
    dummies, x, y = np.eye(3)[rng.integers(0, 3, 50)], *rng.normal(size=(2, 50))
    ours = LinearRegression().fit(np.c_[x * 1e-12, dummies], y)
    assert_allclose(ours.coef_[1:].sum(), 0, atol=1e-12)
    assert_allclose(ours.coef_[0] * 1e-12, np.linalg.lstsq(np.c_[x, dummies], y)[0][0])


def test_a_sparse_matrix_is_never_dense_whole(rng, monkeypatch):
    monkeypatch.setattr("linalg.inputs.rows._SLAB_CELLS", 2**16)
    levels = rng.integers(0, 50, 100_000)
    X, y = sparse.eye_array(50, format="csr")[levels], levels * 2.0
    LinearRegression().fit(X[:5000], y[:5000])  # compiling takes memory too
    tracemalloc.start()
    predictions = LinearRegression().fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(X.shape) / 3
    assert_allclose(predictions, y, atol=1e-9)


def test_positive_coefficients_are_refused_by_name():
    with pytest.raises(ValueError, match="positive=True"):
        LinearRegression(positive=True).fit([[1], [2]], [1, 2])


def test_the_percentage_error_is_scikit_learns(rng):
    actual, predicted = rng.normal(size=(2, 20, 2))
    ours, theirs = olskit.mean_absolute_percentage_error, metrics.mean_absolute_percentage_error
    assert ours(actual, predicted) == pytest.approx(theirs(actual, predicted))
    with pytest.warns(olskit.DataNote, match="row 1 is 0"):
        assert ours([2, 0], [1, 1]) == pytest.approx(theirs([2, 0], [1, 1]))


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


def test_the_result_is_that_of_the_latest_fit_and_a_wide_one_pickles_without_rows(rng):
    model, X, y = LinearRegression(), rng.normal(size=(40, 50)), rng.normal(size=40)
    assert not hasattr(model, "result_")
    assert model.fit(X[:, :3], y).result_.rank == 4
    content = pickle.dumps(model.fit(X, y))
    assert sum(cell.tobytes() in content for cell in X[:, 0]) <= 1
    assert pickle.loads(content).result_.rank == model.result_.rank == 40


def test_an_iterated_fit_has_its_rank_and_result(rng):
    levels = rng.integers(300, size=(4000, 2))
    X, y = OneHotEncoder().fit_transform(levels), rng.normal(size=4000)
    model = pickle.loads(pickle.dumps(LinearRegression().fit(X, y)))
    assert model.rank_ == np.linalg.matrix_rank(X.toarray()) - 1
    assert model.result_.ssr == pytest.approx(np.sum((y - model.predict(X)) ** 2), rel=1e-12)
