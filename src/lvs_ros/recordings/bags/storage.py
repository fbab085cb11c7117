"""What the readers of the two storage formats share."""

from collections.abc import Callable

Stored = tuple[str, str, int, bytes]
"""A message as a bag holds it: topic, type, log time in nanoseconds, and serialised bytes."""
Wanted = Callable[[str, str], bool]
"""Whether to read a topic with this name and type."""

MAX_RECORD_BYTES = 2**28
"""The most that one message or chunk may take, unpacked."""
MAX_EXPANSION = 1000
"""How many times its size a compressed file may unpack to, beyond one record."""


class Damaged(Exception):
    """The rest of a file cannot be read. Everything whole before it has been yielded."""
