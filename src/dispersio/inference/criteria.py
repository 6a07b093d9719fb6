"""Information criteria, and the weights that they give to models (Burnham and Anderson 2002)."""

import math
from collections.abc import Sequence

import numpy as np

from dispersio.arrays import Floats
from dispersio.model import Estimate


def aic(loglik: float, k: int) -> float:
    return -2 * loglik + 2 * k


def aicc(loglik: float, k: int, n: float) -> float:
    """Infinite where the rows are too few for the correction."""
    return aic(loglik, k) + 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else math.inf


def bic(loglik: float, k: int, n: float) -> float:
    return -2 * loglik + k * math.log(n)


def qaic(loglik: float, k: int, c_hat: float) -> float:
    """`k` is the model's own count: c-hat is added to it here."""
    return aic(loglik / c_hat, k + 1)


def qaicc(loglik: float, k: int, n: float, c_hat: float) -> float:
    return aicc(loglik / c_hat, k + 1, n)


def akaike_weights(criteria: Sequence[float] | Floats) -> Floats:
    """A model whose criterion is NaN or infinite gets none."""
    values = np.asarray(criteria, np.float64)
    usable = np.isfinite(values)
    weights = np.zeros(len(values))
    if usable.any():
        weights[usable] = np.exp(-0.5 * (values[usable] - values[usable].min()))
        weights /= weights.sum()
    return weights


def sample_size(estimate: Estimate) -> int:
    """The n of AICc and BIC: as in R, the rows that carry information, whatever their weights."""
    return estimate.informative_count
