"""The families by name. A family listed here can be fitted, and the property suite tests it."""

from dispersio.families.beta import Beta
from dispersio.families.betabinomial import BetaBinomial
from dispersio.families.binomial import Binomial, QuasiBinomial
from dispersio.families.compois import ConwayMaxwellPoisson
from dispersio.families.family import Family
from dispersio.families.gamma import Gamma
from dispersio.families.gaussian import Gaussian
from dispersio.families.genpois import GeneralizedPoisson
from dispersio.families.negative_binomial import NBinom1, NBinom2
from dispersio.families.poisson import Poisson, QuasiPoisson
from dispersio.families.truncated import TruncatedNBinom1, TruncatedNBinom2, TruncatedPoisson
from dispersio.families.tweedie import Tweedie

FAMILIES: dict[str, Family] = {
    family.name: family()
    for family in (
        Poisson,
        QuasiPoisson,
        NBinom1,
        NBinom2,
        GeneralizedPoisson,
        ConwayMaxwellPoisson,
        TruncatedPoisson,
        TruncatedNBinom1,
        TruncatedNBinom2,
        Binomial,
        QuasiBinomial,
        BetaBinomial,
        Gaussian,
        Gamma,
        Beta,
        Tweedie,
    )
}
