"""A fit's explained variance."""

from dispersio.api.base import FitBase


class Explaining(FitBase):
    pass
