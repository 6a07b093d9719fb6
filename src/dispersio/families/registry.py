"""The families by name. A family listed here can be fitted, and the property suite tests it."""

from dispersio.families.binomial import Binomial, QuasiBinomial
from dispersio.families.family import Family
from dispersio.families.gaussian import Gaussian
from dispersio.families.negative_binomial import NBinom1, NBinom2
from dispersio.families.poisson import Poisson, QuasiPoisson
from dispersio.families.truncated import TruncatedNBinom1, TruncatedNBinom2, TruncatedPoisson

FAMILIES: dict[str, Family] = {
    family.name: family()
    for family in (
        Poisson,
        QuasiPoisson,
        NBinom1,
        NBinom2,
        TruncatedPoisson,
        TruncatedNBinom1,
        TruncatedNBinom2,
        Binomial,
        QuasiBinomial,
        Gaussian,
    )
}
