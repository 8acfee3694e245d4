"""The lines of an edge list."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from harness.data.wording import quoted
from harness.errors import InputError

DELIMITERS = "\t;,"  # the first of these that parts most lines does; else spaces do
SAMPLED_LINES = 50
COLUMNS = ("source", "target", "weight")
ATTRIBUTES = re.compile(r"\{.*\}\s*$")  # as networkx writes them
WEIGHT_ATTRIBUTE = re.compile(r"""['"]weight['"]:\s*(?:np\.\w+\()?([^,})]+)""")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
END_TITLES = re.compile(
    r"(source|target|from|to|src|dst|start|end|head|tail|node|vertex|id|origin|destination)"
    r"([ _.-]?(node|id|name|[12ab]))*",
    re.IGNORECASE,
)

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Edges:
    """`ends` holds two names for each edge. `nodes` is the count that a first line `nodes edges` gives."""

    ends: list[str]
    weights: list[float]
    lines: list[int]
    nodes: int | None
    notes: tuple[str, ...]


def parse_edges(text: Iterable[str], header: bool | None) -> Edges:
    """Skip comments (# or %), blank lines and a header; refuse any other line that is no edge."""
    lines, nodes, notes = _split(text), None, []
    if not lines:
        raise InputError("it lists no edges")
    if header is not False and _announces_counts(lines):
        nodes = int(lines.pop(0)[1][0])
        notes.append("the first line taken as the numbers of nodes and edges")
    elif header or (header is None and _is_header(lines)):
        notes.append(f"line {lines[0][0]} taken as a header")
        lines = _titled_columns(lines[0][1], lines[1:])
    if not lines:
        raise InputError("it lists no edges")
    for number, fields in lines:
        if len(fields) not in (2, 3) or not all(fields):
            shown = quoted(" ".join(fields))
            raise InputError(f"line {number} is {shown}, not `node node` or `node node weight`")
        if len(fields) != len(lines[0][1]):
            raise InputError(f"only one of lines {lines[0][0]} and {number} has a weight; give all or none")
    ends = [end for _, fields in lines for end in fields[:2]]
    weights = [_weight(number, fields[2]) if fields[2:] else 1.0 for number, fields in lines]
    return Edges(ends, weights, [number for number, _ in lines], nodes, tuple(notes))


def _split(text: Iterable[str]) -> list[Line]:
    stripped = ((number, unicodedata.normalize("NFC", line).strip()) for number, line in enumerate(text, 1))
    kept = [(number, line) for number, line in stripped if line.strip(DELIMITERS + ' "')[:1] not in "#%"]
    sample = [ATTRIBUTES.sub("", line).partition(" #")[0] for _, line in kept[:SAMPLED_LINES]]
    parting = (mark for mark in DELIMITERS if 2 * sum(_parts(mark, line) for line in sample) > len(sample))
    delimiter = next(parting, " ")
    return [(number, _fields(line, delimiter)) for number, line in kept]


def _parts(mark: str, line: str) -> bool:
    """The comma in `1 2 0,5` belongs to the weight."""
    return mark in line and not (mark == "," and re.fullmatch(r"[^,\s]+\s+[^,\s]+\s+-?\d+,\d+", line))


def _fields(line: str, delimiter: str) -> list[str]:
    if attributes := "{" in line and ATTRIBUTES.search(line):
        weight = WEIGHT_ATTRIBUTE.search(attributes[0])
        return [*_fields(line[: attributes.start()], delimiter), weight[1] if weight else "1"]
    if '"' in line:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        line = line.partition(" # ")[0]
        fields = line.split(delimiter) if delimiter != " " and delimiter in line else line.split()
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _announces_counts(lines: list[Line]) -> bool:
    """Whether this is the Gset layout: `nodes edges`, then weighted edges."""
    number, first = lines[0]
    if len(first) != 2 or not all(map(str.isdecimal, first)) or len(lines) < 2 or len(lines[1][1]) != 3:
        return False
    if int(first[1]) != len(lines) - 1:
        raise InputError(
            f"line {number} has no weight, so it should give the numbers of nodes and edges; "
            f"but it says {first[1]} edges, and {len(lines) - 1} follow"
        )
    return True


def _is_header(lines: list[Line]) -> bool:
    """Whether the first line has the usual titles, or words where all other lines have numbers."""
    first, rest = lines[0][1], [fields for _, fields in lines[1:]]
    titles = set(filter(END_TITLES.fullmatch, first))
    if len(titles) > 1 and titles.isdisjoint(field for fields in rest for field in fields):
        return True
    if any(map(_is_number, first)) or not rest:
        return False
    return all(len(fields) == 3 for fields in rest) or all(all(map(_is_number, fields)) for fields in rest)


def _titled_columns(titles: list[str], lines: list[Line]) -> list[Line]:
    """Keep the columns `source`, `target` and `weight`, wherever they stand, if all three are there."""
    folded = [title.casefold() for title in titles]
    if not set(COLUMNS) <= set(folded):
        return lines
    places = [folded.index(title) for title in COLUMNS]
    return [(number, [fields[at] for at in places if at < len(fields)]) for number, fields in lines]


def _is_number(field: str) -> bool:
    try:
        float(field.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return False
    return True


def _weight(number: int, field: str) -> float:
    if "," in field and GROUPED.fullmatch(field):
        raise InputError(f"line {number}: the comma in {quoted(field)} is ambiguous; use a point or nothing")
    weight = float(field.replace(",", ".").replace("\N{MINUS SIGN}", "-")) if _is_number(field) else math.nan
    if not math.isfinite(weight):
        raise InputError(f"line {number}: the weight {quoted(field)} is not a finite number")
    return weight
