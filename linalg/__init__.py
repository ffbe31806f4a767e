"""Least squares and inference on arrays."""

from linalg.absorbing.graph import Pairs, factor_starts
from linalg.absorbing.system import LevelSystem
from linalg.absorbing.within import CrossedTriangle
from linalg.compiled import not_collecting, parallel_map
from linalg.curves.lowess import lowess
from linalg.curves.splines import natural_spline_basis, without_direction
from linalg.curves.trend import trend_line
from linalg.diagnostics.collinearity import condition_number, generalised_vif, vif
from linalg.diagnostics.influence import Influence
from linalg.diagnostics.partial_plots import added_variable, partial_residual
from linalg.diagnostics.quantiles import quantile_pairs
from linalg.diagnostics.residual_tests import (
    ResidualSums,
    Verdict,
    added_one_at_a_time,
    durbin_watson,
    jarque_bera,
    omnibus,
    portmanteau,
)
from linalg.diagnostics.specification_tests import (
    Reset,
    breusch_godfrey,
    harvey_collier,
    rainbow,
    reset,
)
from linalg.diagnostics.variance_tests import goldfeld_quandt, het_breuschpagan, het_white
from linalg.factorization.by_halves import cholesky_with_inverse, inverse_root
from linalg.factorization.compact_products import compact_forms, compact_products
from linalg.factorization.gram_schmidt import orthogonal_part, orthonormal
from linalg.factorization.group_means import GroupedTriangle
from linalg.factorization.inverse import RANK_TOLERANCE
from linalg.factorization.norms import lengths
from linalg.factorization.triangle import Triangle, cross_products, unit_scales
from linalg.fitting import criteria
from linalg.fitting.absorbed import AbsorbedWhitening
from linalg.fitting.column_space import ColumnSpace, uncentred_coordinates
from linalg.fitting.crossed_whitening import CrossedWhitening
from linalg.fitting.estimates import Coefficients, Estimates, Prediction, RankWarning
from linalg.fitting.fit import Fit
from linalg.fitting.minimum_norm import minimum_norm
from linalg.fitting.ols import (
    check_counts,
    check_method,
    column_space,
    describe_aliasing,
    factorize,
    ols,
    quiet_ols,
    solve_arrays,
)
from linalg.fitting.row_source import ArrayRows, Batch, Reducer, together
from linalg.fitting.statistics import Statistics
from linalg.fitting.whitening import DenseWhitening, Whitening
from linalg.inference.bordered import Bordered
from linalg.inference.covariance import Classical, Covariance, Root, Sandwich, wald_test
from linalg.inference.distributions import (
    FTest,
    check_alpha,
    f_tail,
    for_many_tries,
    t_interval,
    t_pvalues,
)
from linalg.inference.hypothesis import Hypothesis, without_redundancy
from linalg.inputs.blas import one_blas_thread
from linalg.inputs.codes import number_integers
from linalg.inputs.compact_matrix import (
    CompactMatrix,
    Dummies,
    Matrix,
    beside,
    blanked,
    check_size,
    is_absorbing,
    is_crossed,
)
from linalg.inputs.interpolated import Interpolated, positions_among
from linalg.inputs.reduce import is_dask, merged, reduce_dask
from linalg.inputs.rows import Rows, as_matrix, as_vector
from linalg.inputs.sparse import Sparse
from linalg.inputs.tiles import Scaling
from linalg.resampling import metrics
from linalg.resampling.metrics import rsquared
from linalg.resampling.refits import bootstrap_params, held_out_resid
from linalg.robust.departures import cluster_means, variance_excess
from linalg.robust.sandwiches import (
    LEVERAGE_POWERS,
    Clustered,
    Estimator,
    Heteroskedastic,
    NeweyWest,
    with_robust_errors,
)
from linalg.smoothing.penalised import penalised_fit
from linalg.smoothing.random_intercept import without_random_intercept
from linalg.smoothing.ridge_sums import RidgeSums, ridge_sums, unpenalised
from linalg.smoothing.term_tests import penalised_tests
from linalg.solving.evidence import (
    LEAST_RIDGE,
    Evidence,
    Ridges,
    evidence_for,
    fit_ridges,
    learn_ridges,
)
from linalg.solving.penalty_path import PenaltyPath, as_penalties
from linalg.solving.ridge import ridge
from linalg.solving.standardized import standardize

__all__ = [
    "LEAST_RIDGE",
    "LEVERAGE_POWERS",
    "RANK_TOLERANCE",
    "AbsorbedWhitening",
    "ArrayRows",
    "Batch",
    "Bordered",
    "Classical",
    "Clustered",
    "Coefficients",
    "ColumnSpace",
    "CompactMatrix",
    "Covariance",
    "CrossedTriangle",
    "CrossedWhitening",
    "DenseWhitening",
    "Dummies",
    "Estimates",
    "Estimator",
    "Evidence",
    "FTest",
    "Fit",
    "GroupedTriangle",
    "Heteroskedastic",
    "Hypothesis",
    "Influence",
    "Interpolated",
    "LevelSystem",
    "Matrix",
    "NeweyWest",
    "Pairs",
    "PenaltyPath",
    "Prediction",
    "RankWarning",
    "Reducer",
    "Reset",
    "ResidualSums",
    "RidgeSums",
    "Ridges",
    "Root",
    "Rows",
    "Sandwich",
    "Scaling",
    "Sparse",
    "Statistics",
    "Triangle",
    "Verdict",
    "Whitening",
    "added_one_at_a_time",
    "added_variable",
    "as_matrix",
    "as_penalties",
    "as_vector",
    "beside",
    "blanked",
    "bootstrap_params",
    "breusch_godfrey",
    "check_alpha",
    "check_counts",
    "check_method",
    "check_size",
    "cholesky_with_inverse",
    "cluster_means",
    "column_space",
    "compact_forms",
    "compact_products",
    "condition_number",
    "criteria",
    "cross_products",
    "describe_aliasing",
    "durbin_watson",
    "evidence_for",
    "f_tail",
    "factor_starts",
    "factorize",
    "fit_ridges",
    "for_many_tries",
    "generalised_vif",
    "goldfeld_quandt",
    "harvey_collier",
    "held_out_resid",
    "het_breuschpagan",
    "het_white",
    "inverse_root",
    "is_absorbing",
    "is_crossed",
    "is_dask",
    "jarque_bera",
    "learn_ridges",
    "lengths",
    "lowess",
    "merged",
    "metrics",
    "minimum_norm",
    "natural_spline_basis",
    "not_collecting",
    "number_integers",
    "ols",
    "omnibus",
    "one_blas_thread",
    "orthogonal_part",
    "orthonormal",
    "parallel_map",
    "partial_residual",
    "penalised_fit",
    "penalised_tests",
    "portmanteau",
    "positions_among",
    "quantile_pairs",
    "quiet_ols",
    "rainbow",
    "reduce_dask",
    "reset",
    "ridge",
    "ridge_sums",
    "rsquared",
    "solve_arrays",
    "standardize",
    "t_interval",
    "t_pvalues",
    "together",
    "trend_line",
    "uncentred_coordinates",
    "unit_scales",
    "unpenalised",
    "variance_excess",
    "vif",
    "wald_test",
    "with_robust_errors",
    "without_direction",
    "without_random_intercept",
    "without_redundancy",
]  # fmt: skip
