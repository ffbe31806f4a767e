"""The measures that trade fit against size, shared by fits and searches."""

import math


def log_likelihood(residual_norm: float, nobs: int, log_weight_sum: float = 0.0) -> float:
    """Of Gaussian errors, at the variance that maximises it."""
    if residual_norm == 0:
        return math.inf
    log_variance = 2 * math.log(residual_norm) - math.log(nobs)
    return (log_weight_sum - nobs * (math.log(2 * math.pi) + log_variance + 1)) / 2


def penalty(criterion: str, rank: int, nobs: int) -> float:
    """What AIC, AICc or BIC adds to -2 log-likelihood.

    As in statsmodels, AIC and BIC do not count σ. Hurvich and Tsai's (1989) AICc has to: there
    it changes the choice.
    """
    if criterion == "bic":
        return rank * math.log(nobs)
    if criterion == "aic":
        return 2.0 * rank
    return 2.0 * (rank + 1) * nobs / (nobs - rank - 2) if nobs - rank > 2 else math.inf


def adjusted_rsquared(unexplained: float, df_total: int, df_resid: int) -> float:
    return 1 - unexplained * df_total / df_resid if df_resid > 0 else math.nan
