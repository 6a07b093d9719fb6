"""A fit's intervals, tests, marginal means and predictions."""

from dispersio.api.base import FitBase


class Inferring(FitBase):
    pass
