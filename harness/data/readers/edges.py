"""Files that list a graph's edges: edge lists, DIMACS and GML."""

import csv
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.arrays import Array
from harness.data.dataset import Dataset
from harness.data.graphs import from_edges, from_networkx
from harness.data.memory import require_bytes
from harness.data.numerals import plain_number
from harness.data.readers.streams import OBJECT_EXPANSION, Row, text_lines
from harness.data.wording import counted, quoted
from harness.errors import InputError

DELIMITERS = "\t;,"  # the first of these that parts most lines does; else spaces do
SAMPLED_LINES = 50
NODE_BYTES = 200  # a name as a Python string, and a row of the matrix
COLUMNS = ("source", "target", "weight")
WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}", re.ASCII)
COUNTS = re.compile(r"(\d+)( \1)? \d+")
WEIGHT_ATTRIBUTE = re.compile(r"""['"]weight['"]:\s*(?:np\.\w+\()?([^,})]+)""")  # as networkx writes it
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
END_TITLES = re.compile(
    r"(source|target|from|to|src|dst|start|end|head|tail|node|vertex|id|origin|destination)"
    r"([ _.-]?(node|id|name|[12ab]))*",
    re.IGNORECASE,
)
GML_EXPONENT = re.compile(r'("[^"]*")|(?<![\w.])(\d+)([eE][-+]?\d+)')  # a string, or a number without a point
GML_GRAPH = re.compile(r'("[^"]*")|\bgraph\s*\[')


def read_edgelist(path: Path, *, header: bool | None = None, encoding: str | None = None) -> Dataset:
    """Lines of `node node` or `node node weight`. An edge that is listed again counts once."""
    lines = unicodedata.normalize("NFC", text_lines(path, encoding, OBJECT_EXPANSION).read()).split("\n")
    rows = _split(lines)
    if not rows:
        raise InputError("it lists no edges")
    if re.match(r"%\s*bip\b", lines[0]):
        return _graph(rows, "bipartite, with the second side after the first", is_bipartite=True)
    if header is not False and _announces_counts(rows, header):
        note = "the first line taken as the numbers of nodes and edges"
        return _graph(rows[1:], note, count=int(rows[0].cells[0]))
    if not (header or (header is None and _is_header(rows))):
        return _graph(rows)
    titles, note = [title.casefold() for title in rows[0].cells], f"line {rows[0].number} taken as a header"
    if set(COLUMNS) <= set(titles):
        places = [titles.index(title) for title in COLUMNS]
        rows = [Row(number, [cells[at] for at in places if at < len(cells)]) for number, cells in rows]
    return _graph(rows[1:], note)


def read_dimacs(path: Path, *, encoding: str | None = None) -> Dataset:
    """A DIMACS graph: `p edge NODES EDGES`, then lines `e node node`, with or without a weight."""
    lines = enumerate(map(str.split, text_lines(path, encoding, OBJECT_EXPANSION)), 1)
    rows = [Row(number, cells) for number, cells in lines if cells and cells[0][0] not in "cn"]
    problem = re.fullmatch(r"p (?!cnf|min )\w+ (\d+) (\d+)", " ".join(rows[0].cells)) if rows else None
    if problem is None:
        raise InputError("a DIMACS graph begins with `p edge NODES EDGES`, after its comments")
    edges = [Row(number, cells[1:] if cells[0] in ("e", "a") else cells) for number, cells in rows[1:]]
    graph = _graph(edges, count=int(problem[1]))
    arcs = graph.matrix.size  # the stored entries: each edge in both directions
    if int(problem[2]) not in (len(edges), arcs, arcs / 2):
        raise InputError(
            f"line {rows[0].number} says {problem[2]} edges, and {len(edges)} follow; correct it"
        )
    return graph


def read_gml(path: Path, *, encoding: str | None = None) -> Dataset:
    """Graph Modelling Language. An edge's weight is its `weight` or, if none has one, its `value`."""
    import networkx as nx

    text = text_lines(path, encoding, OBJECT_EXPANSION).read()
    text = GML_EXPONENT.sub(lambda found: found[1] or f"{found[2]}.{found[3]}", text)  # else 1e-05 is 1
    is_simple = not re.search(r"\bmultigraph\s+1", text)
    graph = nx.parse_gml(GML_GRAPH.sub(lambda found: found[1] or "graph [ multigraph 1 ", text), label=None)
    key = "weight" if any("weight" in values for *_, values in graph.edges(data=True)) else "value"
    names = tuple(str(node if label is None else label) for node, label in graph.nodes(data="label"))
    kept = graph if not is_simple else nx.DiGraph(graph) if graph.is_directed() else nx.Graph(graph)
    data = from_networkx(kept, key)
    for source, target, weight in graph.edges(data=key, default=1):
        if is_simple and weight != kept[source][target].get(key, 1):
            cure = "keep one, or write `multigraph 1` after `graph [` to add them up"
            raise InputError(f"the edge between ids {source} and {target} has different weights; {cure}")
    return replace(data, row_names=names, notes=(*data.notes, *_repeated(graph.size() - kept.size())))


def _split(lines: list[str]) -> list[Row]:
    """Leave out comments (# or %) and blank lines."""
    numbered = enumerate(map(str.strip, lines), 1)
    kept = [(number, line) for number, line in numbered if line.strip(DELIMITERS + ' "')[:1] not in "#%"]
    sample = [line.partition("{")[0].partition(" #")[0] for _, line in kept[:SAMPLED_LINES]]
    parting = (mark for mark in DELIMITERS if 2 * sum(_parts(mark, line) for line in sample) > len(sample))
    delimiter = next(parting, " ")
    return [Row(number, _fields(line, delimiter)) for number, line in kept]


def _parts(mark: str, line: str) -> bool:
    """The comma in `1 2 0,5` belongs to the weight."""
    return mark in line and not (mark == "," and re.fullmatch(r"[^,\s]+\s+[^,\s]+\s+-?\d+,\d+", line))


def _fields(line: str, delimiter: str) -> list[str]:
    if line.endswith("}") and "{" in line:
        weight = WEIGHT_ATTRIBUTE.search(line)
        return [*_fields(line.partition("{")[0], delimiter), weight[1] if weight else "1"]
    bare = line.partition(" # ")[0]
    if '"' in line:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    elif delimiter != " " and delimiter in bare:
        fields = bare.split(delimiter)
    else:
        return bare.split()
    fields = list(map(str.strip, fields))
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _announces_counts(rows: list[Row], header: bool | None) -> bool:
    """Whether the first line is `nodes edges`, as in Gset, or `nodes nodes edges`, as in Matrix Market."""
    (number, first), edges = rows[0], [cells for _, cells in rows[1:]]
    if not edges or not COUNTS.fullmatch(" ".join(first)):
        return False
    adds_up = int(first[-1]) in (len(edges), len(edges) / 2)
    if {len(first), len(edges[0])} == {2, 3}:
        if not (adds_up or header):
            raise InputError(
                f"line {number} is unlike the next, so it should give the numbers of nodes and edges; but it "
                f"says {first[-1]} edges, and {len(edges)} follow; `header: true` passes over it"
            )
        return adds_up
    if not adds_up or not all(end.isdecimal() and int(end) <= int(first[0]) for e in edges for end in e[:2]):
        return False
    if header is None:
        cure = "say `header: true` if it counts them, or `header: false` if it is an edge"
        raise InputError(f"line {number} could be an edge or the numbers of nodes and edges; {cure}")
    return True


def _is_header(rows: list[Row]) -> bool:
    """Whether the first line has the usual titles, or words where all other lines have numbers."""
    first, rest = rows[0].cells, [cells for _, cells in rows[1:]]
    titles = set(filter(END_TITLES.fullmatch, first))
    if len(titles) > 1 and titles.isdisjoint(cell for cells in rest for cell in cells):
        return True
    if not rest or not np.isnan(list(map(plain_number, first))).all():
        return False
    are_weighted = all(len(cells) == 3 for cells in rest)
    return are_weighted or not any(math.isnan(plain_number(cell)) for cells in rest for cell in cells)


def _graph(rows: list[Row], *notes: str, count: int | None = None, is_bipartite: bool = False) -> Dataset:
    """Refuse any row that is no edge. `count` is the number of nodes, if the file gives it."""
    if not rows:
        raise InputError("it lists no edges")
    weights = np.array([_weight(row, rows[0]) for row in rows])
    ends, names = _numbered([end for _, cells in rows for end in cells[:2]], count, is_bipartite)
    pairs = ends.min(axis=1) * len(names) + ends.max(axis=1)
    _, first, same = np.unique(pairs, return_index=True, return_inverse=True)
    for later in np.flatnonzero(weights != weights[first[same]])[:1]:
        raise InputError(
            f"lines {rows[first[same[later]]].number} and {rows[later].number} give the edge between "
            f"{' and '.join(map(quoted, rows[later].cells[:2]))} different weights; "
            "the graph must be undirected, with one weight for each edge"
        )
    graph = from_edges(ends[first], weights[first], names)
    return replace(graph, notes=(*graph.notes, *notes, *_repeated(len(rows) - len(first)), *_alike(names)))


def _weight(row: Row, first: Row) -> float:
    number, cells = row
    if len(cells) not in (2, 3) or not all(cells):
        raise InputError(f"line {number} is {quoted(' '.join(cells))}, not `node node` or `node node weight`")
    if len(cells) != len(first.cells):
        raise InputError(f"only one of lines {first.number} and {number} has a weight; give all or none")
    if len(cells) == 2:
        return 1.0
    if "," in (written := cells[2]) and GROUPED.fullmatch(written):
        raise InputError(
            f"line {number}: the comma in {quoted(written)} is ambiguous; use a point or nothing"
        )
    if not math.isfinite(weight := plain_number(written)):
        raise InputError(f"line {number}: the weight {quoted(written)} is not a finite number")
    return weight


def _numbered(ends: list[str], count: int | None, is_bipartite: bool) -> tuple[Array, list[str]]:
    """Return each edge's nodes by position, and the names: sorted if all are whole numbers."""
    position: dict[str, int] = {}
    edges = np.array([position.setdefault(end, len(position)) for end in ends]).reshape(-1, 2)
    if not all(map(WHOLE_NUMBER.fullmatch, position)):
        if is_bipartite:
            raise InputError("under `% bip` the nodes must be numbers; remove that line if they are names")
        return edges, list(position)
    numbers = np.array(list(map(int, position)), dtype=np.int64)[edges]
    if is_bipartite:
        numbers[:, 1] += numbers[:, 0].max() + 1 - numbers[:, 1].min()
    nodes = np.unique(numbers)
    if count is not None:
        require_bytes(NODE_BYTES * count, f"a graph of {counted(count, 'node')}")
        nodes = np.arange(count) + (0 if nodes[0] == 0 else 1)
        if not np.isin(numbers, nodes).all():
            raise InputError(f"its first line announces {count} nodes, but the edges name others")
    return np.searchsorted(nodes, numbers), list(map(str, nodes.tolist()))


def _repeated(count: int) -> list[str]:
    return [f"{counted(count, 'repeated edge')} counted once"] if count else []


def _alike(names: Sequence[str]) -> list[str]:
    """Return a note on the first two names that differ only in case, width or a final full stop."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if other != name:
            return [f"{quoted(other)} and {quoted(name)} taken as different nodes"]
    return []
