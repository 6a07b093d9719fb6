"""Does one model's lead over others rest on a single row?"""

import math

import numpy as np

from dispersio.analysis.result import Candidate
from dispersio.arrays import Floats
from dispersio.diagnostics.residuals import OUTLIER_LEVEL
from dispersio.diagnostics.tally import counted_rows, is_tally
from dispersio.errors import DispersioError
from dispersio.inference.criteria import aicc
from dispersio.model import Estimate
from dispersio.model.extending import extend
from dispersio.resample import run_in_order

# A row pulls the fit towards itself, so leaving it out can cost a lead several times what it seems to add.
_SAFETY_FACTOR, _SAFETY_MARGIN = 4.0, 10.0


def deciding_zero(leader: Candidate, rivals: list[Candidate], margin: float) -> str:
    """The zero that most favours `leader`, if without it the lead over `rivals` is no more than `margin`."""
    gains = _log_densities(leader.fitted) - _log_densities(rivals[0].fitted)
    gains[(leader.fitted.y != 0) | (leader.fitted.model.observed.multipliers == 0)] = -np.inf
    return _if_it_decides(leader, rivals, int(gains.argmax()), gains.max(), margin)


def deciding_outlier(leader: Candidate, plain: Candidate, margin: float) -> str:
    """The plain model's least likely row, if it is an outlier and the remedy's lead goes with it."""
    densities = _log_densities(plain.fitted)
    row = int(densities.argmin())
    if (
        densities[row] > math.log(OUTLIER_LEVEL / (20 * counted_rows(plain.fitted)))
        or plain.aicc - leader.aicc <= margin
    ):
        return ""
    return _if_it_decides(leader, [plain], row, _log_densities(leader.fitted)[row] - densities[row], margin)


def _log_densities(estimate: Estimate) -> Floats:
    return np.where(estimate.model.observed.multipliers > 0, estimate.given_groups.log_density(estimate.y), 0.0)


def _if_it_decides(leader: Candidate, rivals: list[Candidate], row: int, gain: float, margin: float) -> str:
    if rivals[0].aicc - leader.aicc > margin + _SAFETY_MARGIN + _SAFETY_FACTOR * 2 * gain:
        return ""
    design = leader.fitted.design
    weights = np.ones(design.nobs) if design.weights is None else design.weights.copy()
    weights[row] = weights[row] - 1 if is_tally(leader.fitted) else 0

    def without_it(candidate: Candidate) -> float:
        try:
            found = extend(candidate.fitted, "weights", weights)
            return aicc(found.loglik, found.n_parameters, counted_rows(candidate.fitted) - 1)
        except DispersioError:  # such as a response that is constant without the row
            return math.inf

    own, *others = run_in_order(without_it, [leader, *rivals])
    return "" if min(others) - own > margin else design.name_rows(np.array([row]))
