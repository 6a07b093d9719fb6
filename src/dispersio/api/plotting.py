"""A fit's plots."""

from dispersio.api.base import FitBase


class Plotting(FitBase):
    pass
