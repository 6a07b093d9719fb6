import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from answers import CASES, fit_of, table_of

import dispersio as dp


def test_a_seed_gives_the_same_numbers_on_any_number_of_threads(monkeypatch):
    found = []
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("DISPERSIO_THREADS", threads)
        result = fit_of("par_olre").dispersion(replicates=80, seed=4)
        found.append((result.ratio, result.p_value, result.interval))
    assert found[0] == found[1] == found[2]


def test_a_large_fit_is_the_same_on_any_number_of_threads(monkeypatch):
    rng, n, found = np.random.default_rng(1), 60_000, []
    x, g, h = rng.normal(size=n), rng.integers(900, size=n), rng.integers(60, size=n)
    y = rng.poisson(np.exp(0.3 * x + rng.normal(0, 0.5, 900)[g] + rng.normal(0, 0.3, 60)[h]) * rng.gamma(3, 1 / 3, n))
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("DISPERSIO_THREADS", threads)
        fit = dp.fit("y ~ x + (1 | g) + (1 | h)", {"y": y, "x": x, "g": g, "h": h}, family="nbinom2")
        found.append((fit.loglik, *fit.coef, *fit.se))
    assert found[0] == found[1] == found[2]
    assert abs(fit.coef["x"] - 0.3) < 3 * fit.se["x"]


def test_fits_from_several_threads():
    def loglik(name):
        return dp.fit(CASES[name]["formula"], table_of(name), **CASES[name]["options"]).loglik

    names = ["par_naive", "par_olre", "owls_zinb1", "cbpp_glmm"] * 6
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(loglik, names)) == [fit_of(name).loglik for name in names]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"spawn", "fork"} & set(multiprocessing.get_all_start_methods())))
def test_worker_processes(method):
    fit = fit_of("par_naive")
    here = fit.dispersion(replicates=60, seed=2)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert fit.dispersion(replicates=60, seed=2, executor=pool).ratio == here.ratio
        assert pool.submit(fit.dispersion, replicates=60, seed=2).result().ratio == here.ratio
