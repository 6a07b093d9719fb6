"""A fit's diagnostics."""

from concurrent.futures import Executor

from dispersio.api.base import FitBase
from dispersio.diagnostics.dispersion import Dispersion, measure_dispersion


class Checking(FitBase):
    def dispersion(
        self,
        method: str = "bootstrap",
        replicates: int = 250,
        seed: int | None = None,
        *,
        executor: Executor | None = None,
    ) -> Dispersion:
        """Measure how many times more the data vary than the model allows."""
        return measure_dispersion(self.estimate, method, replicates, seed, executor)
