"""The tables that the benchmarks fit: public ones from the project, and seeded simulations."""

from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
FOLDERS = (ROOT / "src" / "dispersio" / "data", ROOT / "tests" / "reference" / "data")
SLOPES = np.array([0.25, -0.15, 0.1, 0.05])


def survey(rng, rows, sites, years, plots=500):
    """Visits to sites of uneven popularity, ten sites to a region, with a response of each kind."""
    site = np.minimum((rng.beta(1.2, 2, rows) * sites).astype(int), sites - 1)
    groups = {"site": site, "region": site // 10, "pair": np.arange(rows) // 2}
    groups |= {
        name: rng.integers(count, size=rows) for name, count in (("year", years), ("observer", 50), ("plot", plots))
    }
    x = rng.normal(size=(4, rows))

    def effect(group, sd):
        return rng.normal(0, sd, groups[group].max() + 1)[groups[group]]

    def counts(eta, theta=None):
        return rng.poisson(np.exp(eta) * (rng.gamma(theta, 1 / theta, rows) if theta else 1))

    fixed = 0.6 + SLOPES @ x
    eta = fixed + effect("site", 0.5)
    responses = {
        "nested": counts(eta + effect("region", 0.4), 2.5),
        "noisy": counts(eta + rng.normal(0, 0.5, rows)),
        "crossed": counts(eta + effect("year", 0.3)),
        "thrice": counts(eta + effect("year", 0.3) + effect("observer", 0.2)),
        "sloped": counts(eta + effect("site", 0.2) * x[0]),
        "slopes": counts(eta + sum(effect("site", 0.2) * column for column in x)),
        "zeros": counts(eta + 1, 2.5) * (rng.random(rows) > 0.2),
        "paired": counts(fixed + effect("pair", 0.6)),
        "by_plot": counts(eta + effect("plot", 0.3)),
        "hatched": rng.binomial(12, rng.beta(6 / (1 + np.exp(-eta)), 6 / (1 + np.exp(eta)))),
        "cover": rng.beta(20 / (1 + np.exp(-eta)), 20 / (1 + np.exp(eta))).clip(1e-6, 1 - 1e-6),
        "mass": rng.gamma(3, np.exp(eta) / 3),
        "catch": rng.gamma(2 * rng.poisson(np.exp(eta / 2)), np.exp(eta / 2) / 2),
        "length": eta + rng.normal(0, 0.7, rows),
    }
    habitat = np.array(["bog", "heath", "wood"])[rng.integers(3, size=rows)]
    return pd.DataFrame(groups | {f"x{j + 1}": x[j].round(4) for j in range(4)} | responses | {"habitat": habitat})


def wide(rng, rows, columns):
    x, site = rng.normal(size=(columns, rows)), rng.integers(500, size=rows)
    eta = 0.4 + rng.normal(0, 0.4 / columns**0.5, columns) @ x
    responses = {"y": rng.poisson(np.exp(eta)), "by_site": rng.poisson(np.exp(eta + rng.normal(0, 0.5, 500)[site]))}
    return pd.DataFrame({f"x{j + 1}": x[j] for j in range(columns)} | responses | {"site": site})


SIMULATED = {
    "survey_600": (survey, 600, 40, 6, 8),
    "survey_100k": (survey, 100_000, 2_000, 200),
    "survey_1m": (survey, 1_000_000, 20_000, 200),
    "census_100k": (survey, 100_000, 3_000, 1_000),
    "pairs_200k": (survey, 200_000, 100, 10),
    "wide_1m": (wide, 1_000_000, 20),
    "wider_50k": (wide, 50_000, 200),
}


def load(name):
    if name in SIMULATED:
        simulate, *sizes = SIMULATED[name]
        return simulate(np.random.default_rng(2014), *sizes)
    return pd.read_csv(next(path for folder in FOLDERS if (path := folder / f"{name}.csv").exists()))
