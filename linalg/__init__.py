"""Least squares and inference on arrays."""

from linalg import criteria, metrics
from linalg.absorbed import Absorbed, AbsorbedEstimates, WideClaims
from linalg.bordered import Bordered
from linalg.coded import Coded, Dummies, Matrix, beside, blanked, check_cells, is_absorbing
from linalg.compiled import parallel_map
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
from linalg.grouped import GroupedFactor
from linalg.influence import Influence
from linalg.metrics import rsquared
from linalg.refits import bootstrap_params, held_out_resid
from linalg.regression import (
    describe_aliasing,
    factorize,
    fit_factor,
    fit_rows,
    ols,
    quiet_fit,
    quiet_ols,
)
from linalg.residual_tests import (
    ResidualSums,
    added_one_at_a_time,
    durbin_watson,
    het_breuschpagan,
    jarque_bera,
)
from linalg.robust import (
    Robust,
    Scores,
    check_cov_type,
    robust,
    scores_of,
    variance_excess,
    with_scores,
)
from linalg.rows import Rows, as_matrix, as_vector
from linalg.streaming import is_dask, reduce_dask
from linalg.sweeps import Run, merged, sweep
from linalg.triangle import RANK_TOLERANCE

__all__ = [
    "RANK_TOLERANCE", "Absorbed", "AbsorbedEstimates", "Bordered", "Claims", "Coded", "Dummies",
    "Estimates", "FTest", "Factor", "Fit", "GroupedFactor", "Influence", "Matrix", "Prediction",
    "RankWarning", "ResidualSums", "Robust", "Rows", "Run", "Sandwich", "Scores", "WideClaims",
    "added_one_at_a_time", "as_matrix", "as_vector", "beside", "blanked",
    "bootstrap_params", "check_alpha", "check_cells", "check_cov_type", "criteria",
    "describe_aliasing", "durbin_watson", "f_tail", "factorize", "fit_factor", "fit_rows",
    "held_out_resid", "het_breuschpagan", "is_absorbing", "is_dask", "jarque_bera", "lengths",
    "merged", "metrics", "ols", "parallel_map", "quiet_fit", "quiet_ols", "reduce_dask", "robust",
    "rsquared", "scores_of", "sweep", "t_interval", "unit_scales", "variance_excess", "with_scores",
]  # fmt: skip
