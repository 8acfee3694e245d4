"""Text for any format: links, messages, and lines that are safe to print and short enough to read."""

import re
from collections.abc import Callable, Sequence
from typing import Self
from urllib.parse import quote

from harness.errors import printable

BACKQUOTED = re.compile("`([^`]+)`")


class Link(str):
    """Text that leads to a file, by its path from the report, or to an instance's view, by its anchor."""

    target: str

    def __new__(cls, text: str, target: str) -> Self:
        link = super().__new__(cls, printable(text))
        link.target = target
        return link

    @property
    def is_view(self) -> bool:
        return self.target.startswith("#") and "/" not in self.target

    @property
    def url(self) -> str:
        return self.target if self.is_view else quote(self.target, errors="surrogateescape")


class Message(str):
    """Text in which backquotes mark code, as they do in the terminal. In any other text they are letters."""

    def __new__(cls, text: str) -> Self:
        return super().__new__(cls, printable(text))


def with_code(text: str, plain: Callable[[str], str], code: tuple[str, str]) -> str:
    """Set the text by `plain`, and put the two tags of `code` round what a Message has in backquotes."""
    parts = BACKQUOTED.split(text) if isinstance(text, Message) else [text]
    return "".join(plain(part).join(code) if at % 2 else plain(part) for at, part in enumerate(parts))


def shortened(text: str, length: int) -> str:
    """Return it printable and without its middle, since names tend to differ at their ends."""
    text = printable(text)
    if len(text) <= length:
        return text
    head = (length - 3) // 2
    cut = f"{text[:head]}...{text[head + 3 - length :]}"
    if isinstance(text, Link):
        return Link(cut, text.target)
    return Message(cut) if isinstance(text, Message) else cut


def first(lines: Sequence[str], most: int) -> list[str]:
    return [*lines[:most], *left_out(len(lines) - most)]


def left_out(count: int) -> list[str]:
    return [f"... and {count:,} more"] if count > 0 else []
