"""Sparse layers give what the dense matrix does."""

import numpy as np
import pytest
from answers import quietly

import dispersio as dp
from dispersio.model import sparse


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + f", {}),
        ("y ~ f + year + (x | g)", {"family": "nbinom2"}),
        ("y ~ f * x + (1 | g)", {"family": "gaussian"}),
        ("y ~ f + (1 | g)", {"family": "nbinom2", "dispersion": "~ x", "zi": "~ 1 + (1 | g)"}),
        ("y ~ x + (1 | g)", {"family": "gaussian", "dispersion": "~ f"}),
    ],
)
def test_a_factor_with_many_levels(formula, options, monkeypatch):
    rng, n = np.random.default_rng(1), 3000
    x, f, g = rng.normal(size=n), rng.integers(70, size=n), rng.integers(20, size=n)
    mean = np.exp(2 + 0.3 * x + rng.normal(0, 0.3, 70)[f] + rng.normal(0, 0.4, 20)[g])
    y = rng.poisson(rng.gamma(5, mean / 5)) * (rng.random(n) > 0.1)
    data = {"y": y, "x": x, "f": [f"plot{j}" for j in f], "g": g, "year": 2000 + rng.integers(9, size=n)}
    layered = quietly(dp.fit, formula, data, **options)
    assert any(basis and basis.engine.layers for basis in layered.estimate.model.bases)
    monkeypatch.setattr(sparse, "_WIDE", 10**6)
    dense = quietly(dp.fit, formula, data, **options)
    assert layered.loglik == pytest.approx(dense.loglik, abs=1e-7)
    assert ((layered.coef - dense.coef).abs() < 1e-4 * dense.se).all()
    assert layered.se.to_numpy() == pytest.approx(dense.se.to_numpy(), rel=1e-4)
