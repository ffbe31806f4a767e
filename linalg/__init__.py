"""Least squares and inference on arrays."""

from linalg import criteria, metrics
from linalg.compiled import announce_compilation, parallel_map
from linalg.estimates import (
    Claims,
    Estimates,
    FTest,
    Prediction,
    RankWarning,
    Sandwich,
    check_alpha,
    f_tail,
    lengths,
    t_interval,
)  # fmt: skip
from linalg.factor import Factor, unit_scales
from linalg.fit import Fit
from linalg.influence import Influence
from linalg.metrics import rsquared
from linalg.refits import bootstrap_params, held_out_resid
from linalg.regression import describe_aliasing, factorize, fit_rows, ols, quiet_ols
from linalg.residual_tests import added_one_at_a_time, durbin_watson, het_breuschpagan, jarque_bera
from linalg.robust import RobustFit, variance_excess
from linalg.rows import Rows, as_matrix, as_vector
from linalg.streaming import is_dask, reduce_dask
from linalg.triangle import RANK_TOLERANCE

__all__ = [
    "RANK_TOLERANCE",
    "Claims",
    "Estimates",
    "FTest",
    "Factor",
    "Fit",
    "Influence",
    "Prediction",
    "RankWarning",
    "RobustFit",
    "Rows",
    "Sandwich",
    "added_one_at_a_time",
    "announce_compilation",
    "as_matrix",
    "as_vector",
    "bootstrap_params",
    "check_alpha",
    "criteria",
    "describe_aliasing",
    "durbin_watson",
    "f_tail",
    "factorize",
    "fit_rows",
    "held_out_resid",
    "het_breuschpagan",
    "is_dask",
    "jarque_bera",
    "lengths",
    "metrics",
    "ols",
    "parallel_map",
    "quiet_ols",
    "reduce_dask",
    "rsquared",
    "t_interval",
    "unit_scales",
    "variance_excess",
]  # fmt: skip
