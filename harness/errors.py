"""The error that users see, and the words of its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A bad suite, file or call: one message, exit code 2, no traceback.

    `key` names the suite key at fault, if one is, so that the caller can add its line.
    """

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `what`, with the likeliest intention or else all the choices."""
    choices = sorted(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(name.lower(), by_lower_case, n=1)
    cure = f"did you mean `{by_lower_case[close[0]]}`?" if close else f"choose from {', '.join(choices)}"
    return f"unknown {what} `{name}`; {cure}"


def printable(text: str) -> str:
    """Return one line that is free of control characters, which terminals obey and XML forbids."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else " " for letter in text)
