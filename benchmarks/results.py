"""What a benchmark reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """One measured figure, beside its target where it has one."""

    work: str
    """What was done, with the size of the input."""
    value: float
    unit: str
    """Such as "x Stone Soup", "ms" or "% lost"."""
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""
    """The raw measurements behind a ratio."""

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.value >= self.at_least) and (
            self.at_most is None or self.value <= self.at_most
        )
