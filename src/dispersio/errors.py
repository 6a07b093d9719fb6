"""What dispersio raises and warns of."""


class DispersioError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class DispersioWarning(UserWarning):
    """A condition that changes how a result should be read."""
