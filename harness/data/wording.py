"""Phrases for the notes and messages about data."""

from collections.abc import Sequence

from harness.errors import printable

MOST_LISTED = 6
LONGEST_QUOTED = 40


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: object) -> str:
    """Return a user's text in backquotes, on one line, cut short and without control characters."""
    shown = printable(str(text)[: LONGEST_QUOTED + 1])
    return f"`{shown[:LONGEST_QUOTED]}...`" if len(shown) > LONGEST_QUOTED else f"`{shown}`"


def listed(items: Sequence[str]) -> str:
    rest = f" and {len(items) - MOST_LISTED:,} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + rest


def column_title(names: Sequence[str], position: int) -> str:
    """Return a column's name if it has one, else its number from 1."""
    number = str(position + 1)
    return quoted(names[position]) if names and names[position] not in ("", number) else number


def columns_titled(names: Sequence[str], positions: Sequence[int]) -> str:
    titles = [column_title(names, position) for position in positions]
    return f"column{'' if len(titles) == 1 else 's'} {listed(titles)}"


def sampled(axis: str, drawn: int, points: int) -> str:
    """Return the label of an axis, which says so if only some of the points are drawn."""
    return f"{axis} ({drawn:,} of {points:,} points)" if drawn < points else axis
