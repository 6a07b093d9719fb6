"""The compiled elementary and log-gamma functions, against NumPy and SciPy."""

import numpy as np
import pytest
from numba import njit
from scipy import special

from dispersio.compiled.elementary import exp_and_expm1, log, log1p, logistic
from dispersio.compiled.gamma import saturated_poisson, stirling_remainders

EPS = np.finfo(float).eps
MAGNITUDES = np.geomspace(1e-300, 700, 2000)
PREDICTORS = np.r_[-MAGNITUDES, 0, MAGNITUDES, np.linspace(-700, 700, 5001), np.linspace(-2, 2, 2001)]


def applied(function, values):
    kernel = njit(lambda x: function(x), error_model="numpy")
    return np.array([kernel(float(x)) for x in values]).T


def test_exp_and_expm1():
    found = applied(exp_and_expm1, PREDICTORS)
    np.testing.assert_allclose(found, [np.exp(PREDICTORS), np.expm1(PREDICTORS)], rtol=3 * EPS)


def test_exp_saturates_and_keeps_nan():
    found = applied(exp_and_expm1, [-np.inf, -1e4, 1e4, np.inf, np.nan])[0]
    np.testing.assert_allclose(found, np.exp([-708, -708, 708, 708, np.nan]), rtol=3 * EPS)


def test_log():
    x = np.r_[np.exp(PREDICTORS), 1 + EPS * np.arange(-9, 9)]
    outside = [0.0, -1.0, np.inf, np.nan]
    np.testing.assert_allclose(applied(log, np.r_[x, outside]), np.r_[np.log(x), [np.nan] * 4], rtol=3 * EPS)


def test_log1p():
    x = PREDICTORS[PREDICTORS > -1]
    np.testing.assert_allclose(applied(log1p, x), np.log1p(x), rtol=4 * EPS)


def test_logistic_is_accurate_in_both_tails():
    x = PREDICTORS
    expected = [special.expit(x), special.expit(-x), special.log_expit(x), special.log_expit(-x)]
    np.testing.assert_allclose(applied(logistic, x), expected, rtol=6 * EPS)


def test_stirling_remainders():
    x = np.r_[np.geomspace(1e-30, 30, 500), np.linspace(0.1, 12, 500), np.nextafter(8, 0), 8]
    expected = [
        special.gammaln(x) - (x - 0.5) * np.log(x) + x - 0.5 * np.log(2 * np.pi),
        x * (special.digamma(x) - np.log(x)) + 0.5,
        x**2 * special.polygamma(1, x) - x - 0.5,
        x**3 * special.polygamma(2, x) + x + 1,
    ]
    np.testing.assert_allclose(applied(stirling_remainders, x), expected, rtol=0, atol=1e-11)


def test_stirling_remainders_keep_their_digits_at_huge_arguments():
    x = np.geomspace(1e8, 1e300, 50)
    expected = np.outer([1 / 12, -1 / 12, 1 / 6, -1 / 2], 1 / x)
    np.testing.assert_allclose(applied(stirling_remainders, x), expected, rtol=1e-14)


def test_saturated_poisson():
    y = np.arange(200.0)
    assert applied(saturated_poisson, y) == pytest.approx(special.xlogy(y, y) - y - special.gammaln(y + 1), abs=1e-12)
