"""How long work tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done, and the share of the whole job that is finished (0 to 1)."""


def silent(stage: str, done: float) -> None:
    """The default `Progress`, which shows nothing."""
