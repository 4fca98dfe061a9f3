"""Text from a game, made safe for a terminal."""


def printable(text: object) -> str:
    """Return the text with escape codes and other control characters spelt out. Lines stay."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))
