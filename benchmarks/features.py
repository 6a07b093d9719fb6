"""Time each feature from Python, on a small and a large table."""

import io
import tempfile
import warnings
from pathlib import Path

import tables
from timing import header, median_seconds, row, shown

import dispersio as dp

FORMULA = "nested ~ x1 + x2 + habitat + (1 | site)"
SIZES = {"600 rows": "survey_600", "100,000 rows": "survey_100k"}


def features(frame, folder):
    fit = dp.fit(FORMULA, frame, family="nbinom2")
    plain, smaller = fit.update(family="poisson"), fit.update(". ~ . - x2")
    analysis = dp.analyze(FORMULA, frame, seed=1)
    frame.to_csv(folder / "table.csv", index=False)
    return {
        "fit": lambda: fit.update().se,
        "fit from a CSV file": lambda: fit.update(data=folder / "table.csv").se,
        "summary": lambda: str(fit.summary()),
        "dispersion, 250 refits": lambda: plain.dispersion(seed=1),
        "quantile residuals": lambda: fit.quantile_residuals(seed=1),
        "random effects": fit.ranef,
        "R²": fit.r2,
        "profile intervals": lambda: fit.confint("profile"),
        "drop1": fit.drop1,
        "compare": lambda: dp.compare([fit, smaller]).average(),
        "pairwise contrasts": lambda: fit.pairs("habitat"),
        "predictions": lambda: fit.predict(frame),
        "conditional predictions": lambda: fit.predict(frame, conditional=True),
        "prediction intervals": lambda: fit.predict(frame, interval="prediction", seed=1),
        "diagnostic plots": lambda: fit.plot().savefig(io.BytesIO()),
        "analyze": lambda: dp.analyze(FORMULA, frame, seed=1),
        "report": lambda: analysis.save(folder / "report.html"),
    }


def time_features(only):
    warnings.simplefilter("ignore", dp.DispersioWarning)
    header("ms per call", *SIZES)
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        folders = zip(SIZES.values(), (small, large), strict=True)
        calls = [features(tables.load(table), Path(folder)) for table, folder in folders]
        for name in only or calls[0]:
            row(name, *(shown(median_seconds(each[name])[0]) for each in calls))
