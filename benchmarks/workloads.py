"""The fits that are raced, in three suites."""

import re
from dataclasses import dataclass, field

import tables


@dataclass
class Workload:
    table: str
    formula: str
    family: str = "poisson"
    options: dict = field(default_factory=dict)
    factors: tuple = ()

    @property
    def groups(self):
        return re.findall(r"\| (\w+)\)", self.formula + self.options.get("zi", "")) + ["row"] * self.olre

    @property
    def olre(self):
        return bool(self.options.get("olre"))

    @property
    def spelled_out(self):
        """The formula for a fitter that has no word for an OLRE."""
        return self.formula + " + (1 | row)" * self.olre

    def frame(self):
        """The columns used, with every factor already a categorical, so that no fitter is timed on text."""
        frame = tables.load(self.table)
        frame["row"] = range(len(frame))
        words = set(re.findall(r"\w+", " ".join([self.spelled_out, *map(str, self.options.values())])))
        frame = frame[[name for name in frame if name in words]]
        factors = {*self.factors, *self.groups, *frame.select_dtypes(exclude="number")}
        return frame.astype(dict.fromkeys(factors, str)).astype(dict.fromkeys(factors, "category"))


def xs(count):
    return " + ".join(f"x{j + 1}" for j in range(count))


HOSTS = "~ size + (1 | pop)"
OWLS = "SiblingNegotiation ~ FoodTreatment * SexParent + offset(logBroodSize)"
SALAMANDERS = "count ~ spp + mined + (1 | site)"
TICKS = "TICKS ~ YEAR + cHEIGHT + (1 | BROOD) + (1 | LOCATION)"
HERDS = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
OLRE, ZERO_PART = {"olre": True}, {"zi": "~ 1"}

FITS = {
    "islands_glm": Workload("galapagos", "Endemics ~ log(Area) + log(Elevation) + log(Nearest) + log(Adjacent)"),
    "hosts": Workload("parasites", f"y_noise {HOSTS}"),
    "hosts_olre": Workload("parasites", f"y_noise {HOSTS}", options=OLRE),
    "hosts_nbinom2": Workload("parasites", f"y_nb {HOSTS}", "nbinom2"),
    "hosts_zip": Workload("parasites", f"y_zi {HOSTS}", options=ZERO_PART),
    "herds": Workload("cbpp", "proportion ~ period + (1 | herd)", "binomial", {"weights": "size"}, ("period",)),
    "ticks_olre": Workload("grouseticks", TICKS, options=OLRE, factors=("YEAR",)),
    "owls_slopes": Workload("owls", f"{OWLS} + (FoodTreatment | Nest)"),
    "owls_zinb1": Workload("owls", f"{OWLS} + (1 | Nest)", "nbinom1", ZERO_PART),
    "salamanders_nbinom2": Workload("salamanders", SALAMANDERS, "nbinom2"),
    "salamanders_zinb2": Workload("salamanders", SALAMANDERS, "nbinom2", {"zi": "~ mined"}),
    "verbagg": Workload("verbagg", "r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)", "binomial"),
    "sleep": Workload("sleepstudy", "Reaction ~ Days + (Days | Subject)", "gaussian", {"reml": True}),
    "nested_100k": Workload("survey_100k", f"nested ~ {xs(4)} + (1 | region) + (1 | site)", "nbinom2"),
    "olre_100k": Workload("survey_100k", f"noisy ~ {xs(4)} + (1 | site)", options=OLRE),
    "crossed_100k": Workload("survey_100k", f"crossed ~ {xs(4)} + (1 | site) + (1 | year)"),
    "slope_100k": Workload("survey_100k", f"sloped ~ {xs(4)} + (x1 | site)"),
    "zinb_100k": Workload("survey_100k", f"zeros ~ {xs(4)} + (1 | site)", "nbinom2", ZERO_PART),
    "wide_1m": Workload("wide_1m", f"y ~ {xs(20)}"),
    "nested_1m": Workload("survey_1m", f"nested ~ {xs(4)} + (1 | region) + (1 | site)", "nbinom2"),
    "crossed_1m": Workload("survey_1m", f"crossed ~ {xs(4)} + (1 | site) + (1 | year)"),
}

SHAPES = {
    "200_columns": Workload("wider_50k", f"y ~ {xs(200)}"),
    "200_columns_mixed": Workload("wider_50k", f"by_site ~ {xs(200)} + (1 | site)"),
    "500_levels": Workload("survey_100k", "by_plot ~ x1 + plot", factors=("plot",)),
    "500_levels_mixed": Workload("survey_100k", "by_plot ~ x1 + plot + (1 | site)", factors=("plot",)),
    "three_crossed": Workload("survey_100k", f"thrice ~ {xs(4)} + (1 | site) + (1 | year) + (1 | observer)"),
    "3000_by_1000": Workload("census_100k", f"crossed ~ {xs(4)} + (1 | site) + (1 | year)"),
    "four_slopes": Workload("survey_100k", f"slopes ~ {xs(4)} + ({xs(4)} | site)"),
    "100k_pairs": Workload("pairs_200k", f"paired ~ {xs(4)} + (1 | pair)"),
    "gaussian_100k": Workload("survey_100k", f"length ~ {xs(4)} + habitat + (x1 | site)", "gaussian", {"reml": True}),
}

FAMILIES = {
    "betabinomial": Workload("cbpp", HERDS, "betabinomial", factors=("period",)),
    "genpois": Workload("salamanders", SALAMANDERS, "genpois"),
    "compois": Workload("salamanders", SALAMANDERS, "compois"),
    "hurdle_poisson": Workload("salamanders", SALAMANDERS, "truncated_poisson", {"zi": "~ mined"}),
    "hurdle_nbinom1": Workload("salamanders", SALAMANDERS, "truncated_nbinom1", {"zi": "~ mined"}),
    "hurdle_nbinom2": Workload("biochemists", "art ~ fem + kid5 + ment", "truncated_nbinom2", {"zi": "~ fem + ment"}),
    "dispersion_formula": Workload("salamanders", SALAMANDERS, "nbinom2", {"dispersion": "~ mined"}),
    "random_zero_part": Workload("owls", f"{OWLS} + (1 | Nest)", "nbinom2", {"zi": "~ FoodTreatment + (1 | Nest)"}),
    "ar1": Workload("sleepstudy", "Reaction ~ Days + ar1(day + 0 | Subject)", "gaussian", factors=("day",)),
    "quadrature": Workload("cbpp", HERDS, "binomial", {"quadrature": 25}, ("period",)),
    "gamma": Workload("sleepstudy", "Reaction ~ Days + (1 | Subject)", "gamma"),
    "beta": Workload("survey_600", f"cover ~ {xs(4)} + (1 | site)", "beta"),
    "tweedie": Workload("owls", f"{OWLS} + (1 | Nest)", "tweedie"),
}

SUITES = {"fits": FITS, "shapes": SHAPES, "families": FAMILIES}
