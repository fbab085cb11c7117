"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that an id cannot drive a terminal or page."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
