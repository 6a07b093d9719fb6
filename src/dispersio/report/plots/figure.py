"""A figure that needs no pyplot, whose list of open figures is global and whose windows belong to the main thread."""

import io
from typing import Any

from matplotlib.figure import Figure


class Plot(Figure):
    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()

    def register(self) -> None:
        """Hand the figure to pyplot, so that `pyplot.show()` includes it."""
        from matplotlib import pyplot

        def this(*_: Any, **__: Any) -> Figure:
            return self

        if self.canvas.manager is None:
            pyplot.figure(FigureClass=this)  # type: ignore[arg-type]

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window."""
        from matplotlib import pyplot

        self.register()
        pyplot.show()
