"""Reading SDPA's sparse format: minimise c'x with  x_1 F_1 + ... + x_m F_m - F_0  semidefinite.

The header has m, the number of blocks, their sizes and c; a negative size stands for a diagonal block. Then
each line is an entry of one triangle: `matrix block row column value`. What SDPA and CSDP would read
differently is refused. `problems.sdp.statement` describes the Dataset.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from harness.arrays import Array
from harness.data.dataset import Dataset, Layout
from harness.data.memory import require_bytes
from harness.data.programs.decimals import LONGEST, SAFE_DIGITS, distinct
from harness.data.readers.streams import decoded, opened
from harness.data.wording import counted, listed, quoted
from harness.errors import InputError

EXPANSION = 25  # ten bytes of text can be an entry, which takes some thirty indices while it is read
PLACE_BYTES = 100  # for each place in a triangle: a proof holds about six dense copies of a block
MOST_PLACES = 2**31 - 1
FIELDS = 5
SEPARATORS = b"{}(),\t\v\f\x1a"  # the last ends a file of DOS
CONTROLS = bytes(set(range(32)) - set(SEPARATORS + b"\n"))
PLAIN = bytes.maketrans(SEPARATORS + CONTROLS, b" " * len(SEPARATORS) + b"?" * len(CONTROLS))
COMMENT = re.compile(rb'["*](?<![^ \n].).*')
EXTENSION = re.compile(rb"\*(INTEGER|RANK1)\*? *", re.IGNORECASE)  # SCIP-SDP's sections, in comments
HEADER_LINE = re.compile(rb'\s*+((?:[-+.\d][-+.\deEdD]*+(?![^\s="*]) *+)*+)(.*)')  # numbers, then any text
NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
ZERO = re.compile(rb"[-+0.]+(e.*)?", re.IGNORECASE)
FORTRAN_EXPONENT = re.compile(rb"[dD](?<=[\d.].)(?=[-+\d])")
SHORT_FRACTION = 2.0**-20  # only multiples of this are tested for being exact in float64


def read_sdpa(path: Path) -> Dataset:
    with opened(path, EXPANSION) as stream:
        contents = stream.read()
    if not contents.isascii() or b"\r" in contents:
        contents = decoded(contents).read().encode()
    text = bytearray(_without_comments(contents.translate(PLAIN)))
    header = _read_header(text)
    words = _Words(text)
    entries = _Entries(header, words)
    numbers = _Numbers(words, np.concatenate([entries.value_words, header.cost_words]))
    return _dataset(header, entries, numbers)


def _fault(text: bytes | bytearray, offset: int, what: str) -> InputError:
    number = text.count(b"\n", 0, offset) + 1
    return InputError(f"line {number}: {what}")


def _without_comments(text: bytes) -> bytes:
    def blank(comment: re.Match[bytes]) -> bytes:
        if section := EXTENSION.fullmatch(comment[0]):
            raise _fault(
                text,
                comment.start(),
                f"with the section {section[1].decode()} the program is not convex; delete that section for "
                "a verdict on its relaxation",
            )
        return b""

    return COMMENT.sub(blank, text) if b'"' in text or b"*" in text else text


@dataclass(frozen=True)
class _Header:
    variables: int
    sizes: list[int]

    @property
    def length(self) -> int:
        """The number of its words."""
        return 2 + len(self.sizes) + self.variables

    @property
    def cost_words(self) -> Array:
        return np.arange(self.length - self.variables, self.length)

    def rows(self) -> tuple[list[int], int]:
        """Return the first row of each block, where the diagonal ones come first, and the number of rows."""
        starts, linear, rows = [], 0, -sum(size for size in self.sizes if size < 0)
        for size in self.sizes:
            starts.append(linear if size < 0 else rows)
            linear, rows = (linear - size, rows) if size < 0 else (linear, rows + size * (size + 1) // 2)
        return starts, rows


def _read_header(text: bytearray) -> _Header:
    """Also blank the text after its numbers, as in `3 = mDIM`. Each item begins on a line of its own."""
    end = 0

    def item(what: str, count: int) -> list[list[bytes]]:
        nonlocal end
        lines: list[list[bytes]] = []
        missing = count
        while missing > 0:
            line = HEADER_LINE.match(text, end)
            assert line is not None
            words, rest, end = line[1].split(), line[2], line.end()
            if not words and not rest:
                raise _fault(text, len(text.rstrip()), f"the file ends before {what} is complete")
            if not words or (rest and len(words) < missing):
                stray = quoted(rest.split()[0].decode())
                raise _fault(text, end, f"{stray} is no number, and SDPA's format has {what} here")
            if len(words) > missing:
                excess = counted(count - missing + len(words), "number")
                raise _fault(text, end, f"with this line {what} has {excess}, but it should have {count:,}")
            text[line.start(2) : end] = b" " * len(rest)
            lines.append(words)
            missing -= len(words)
        return lines

    def whole(what: str, count: int, *, signed: bool = False) -> list[int]:
        words = [word for line in item(what, count) for word in line]
        for word in words:
            digits = word[1:] if word.startswith((b"+", b"-") if signed else b"+") else word
            if not (digits.isdigit() and len(digits) < 19 and int(digits)):
                kind = "whole numbers other than 0" if signed else "a positive whole number"
                raise _fault(text, end, f"{what} has {quoted(word.decode())}; write {kind}")
        return list(map(int, words))

    (variables,), (blocks,) = whole("the number of variables", 1), whole("the number of blocks", 1)
    header = _Header(variables, whole("the list of block sizes", blocks, signed=True))
    rows = header.rows()[1]
    require_bytes(PLACE_BYTES * rows, f"an SDP with a block of order {max(map(abs, header.sizes)):,}")
    if rows > MOST_PLACES:
        raise _fault(text, end, f"these blocks have {rows:,} entries, and at most {MOST_PLACES:,} are read")
    first, *others = item("the vector c", variables)
    if others and len(first) != FIELDS and _is_like_an_entry(others[-1]):
        raise _fault(text, end, "this may be an entry or the end of c; write all of c on one line")
    return header


def _is_like_an_entry(words: list[bytes]) -> bool:
    return len(words) == FIELDS and all(map(bytes.isdigit, words[:4])) and b"0" not in words[1:4]


class _Words:
    """The words of a text that ends with its header's last line or with entries. All are to be numbers."""

    def __init__(self, text: bytearray) -> None:
        if b"d" in text or b"D" in text:
            text = bytearray(FORTRAN_EXPONENT.sub(b"e", text))
        self.text = b"\n" + text + b"\n"
        self._letters = np.frombuffer(self.text, np.uint8)
        is_printed = self._letters > ord(" ")
        edges = (is_printed[1:] != is_printed[:-1]).nonzero()[0] + 1
        self.starts, self._ends = edges[::2], edges[1::2]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> str:
        return self.text[self.starts[index] : self._ends[index]].decode()

    def line(self, index: int) -> int:
        return self.text.count(b"\n", 0, self.starts[index])

    def fault(self, index: int, what: str) -> InputError:
        return InputError(f"line {self.line(index)}: {what}")

    def line_ends(self) -> Array:
        """Return how many words precede the end of each line."""
        return np.asarray(self.starts.searchsorted((self._letters == ord("\n")).nonzero()[0]))

    def texts(self, indices: Array) -> list[bytes]:
        spans = zip(self.starts[indices].tolist(), self._ends[indices].tolist(), strict=True)
        return [self.text[start:end] for start, end in spans]

    def floats(self, texts: list[bytes], indices: Array) -> Array:
        """Return the nearest float64 to each of `texts`, which are among the words at `indices`."""
        with suppress(ValueError):
            if b"_" not in b"".join(texts):  # Python would read 1_0 as ten
                return np.fromiter(map(float, texts), float, len(texts))
        indices = np.sort(indices)
        index = next(
            at for at, text in zip(indices, self.texts(indices), strict=True) if not NUMBER.fullmatch(text)
        )
        raise self.fault(index, f"{quoted(self[index])} is not a number; write it like 1234.5 or 1.2345e3")

    def counts(self, indices: Array) -> Array:
        """Return the same for words that are expected to be a few digits, which are read all at once."""
        starts, ends = self.starts[indices], self._ends[indices]
        lengths, values = ends - starts, np.zeros(len(indices))
        is_other = lengths > SAFE_DIGITS
        for place in range(min(lengths.max(), SAFE_DIGITS)):
            digits = (self._letters[ends - 1 - place] - np.uint8(ord("0"))) * (place < lengths)
            is_other |= digits > 9
            values += digits * 10.0**place
        values[is_other] = self.floats(self.texts(indices[is_other]), indices[is_other])
        return values


class _Entries:
    """For each entry, the number of its `matrix` and its `row` in the Dataset."""

    def __init__(self, header: _Header, words: _Words) -> None:
        self.header, self.words = header, words
        self._require_whole_lines()
        self.value_words = np.arange(header.length + FIELDS - 1, len(words), FIELDS)
        indices = (self.value_words + np.arange(1 - FIELDS, 0)[:, None]).ravel()
        given = words.counts(indices).reshape(FIELDS - 1, -1)
        with np.errstate(invalid="ignore"):
            self.matrix, block, self.left, self.right = whole = given.astype(np.int64)
        sizes = np.array([0, *header.sizes, 0]).take(block, mode="clip")
        low, high = np.minimum(self.left, self.right), np.maximum(self.left, self.right)
        is_inside = (self.matrix >= 0) & (self.matrix <= header.variables) & (low > 0) & (high <= abs(sizes))
        if not (is_inside.all() and (whole == given).all()):
            raise self._misplaced(int(np.argmin(is_inside & (whole == given).all(axis=0))))
        starts, self.rows = header.rows()
        is_square = sizes > 0
        self.row = np.array([0, *starts])[block] + (low - 1) + is_square * (high * (high - 1) >> 1)
        self.has_a_place = is_square | (low == high)

    def fault(self, entry: int, what: str) -> InputError:
        header, numbers = self.header, len(self.words) - self.header.length
        if numbers == (header.variables + 1) * sum(size**2 if size > 0 else -size for size in header.sizes):
            what += "; if the file is in SDPA's dense format, write it in the sparse one (.dat-s)"
        return self.words.fault(min(header.length + FIELDS * entry, len(self.words) - 1), what)

    def _require_whole_lines(self) -> None:
        ends = self.words.line_ends() - self.header.length
        if ends[-1] == 0:
            raise self.fault(0, "the file ends before its first entry")
        if (partial := (ends > 0) & (ends % FIELDS != 0)).any():
            at = int(np.argmax(partial))
            found = counted(ends[at] - ends[at - 1], "word")
            fault = f"an entry is five numbers (matrix, block, row, column, value), but this line has {found}"
            is_cut = ends[at] == ends[-1] and ends[at] - ends[at - 1] < FIELDS
            raise self.fault(ends[at - 1] // FIELDS, fault + "; is the file cut short?" * bool(is_cut))

    def _misplaced(self, entry: int) -> InputError:
        texts = [self.words[self.header.length + FIELDS * entry + field] for field in range(FIELDS - 1)]
        sizes = self.header.sizes
        ranges = [("matrix", 0, self.header.variables), ("block", 1, len(sizes))]
        if (block := float(texts[1])) in range(1, len(sizes) + 1):
            ranges += [(name, 1, abs(sizes[int(block) - 1])) for name in ("row", "column")]
        return next(
            self.fault(
                entry, f"the {name} is {quoted(text)}, but must be a whole number from {least} to {most}"
            )
            for text, (name, least, most) in zip(texts, ranges, strict=False)
            if not (float(text).is_integer() and least <= float(text) <= most)
        )


class _Numbers:
    """The distinct numbers among some words, and in `index` which of them each word is."""

    def __init__(self, words: _Words, indices: Array) -> None:
        self.texts, self.index = distinct(words.texts(indices))
        self.nearest = words.floats(self.texts, indices) + 0.0

        def refused(number: int, fault: str) -> InputError:
            index = indices[self.index == number].min()
            return words.fault(index, f"{quoted(words[index])} {fault}")

        if not (is_finite := np.isfinite(self.nearest)).all():
            raise refused(int(np.argmin(is_finite)), "is no number within the range of float64")
        if len(longest := max(self.texts, key=len)) > LONGEST:
            raise refused(self.texts.index(longest), f"has more than {LONGEST:,} characters; round it")
        for number in (self.nearest == 0).nonzero()[0].tolist():
            if not ZERO.fullmatch(self.texts[number]):
                raise refused(number, "is no number within the range of float64")
            self.texts[number] = b"0"

    def are_equal(self, first: int, second: int) -> bool:
        left, right = (self.texts[self.index[each]] for each in (first, second))
        return left == right or Decimal(left.decode()) == Decimal(right.decode())


def _stored_decimals(texts: list[bytes], nearest: Array) -> dict[str, Array]:
    is_exact = np.modf(np.modf(nearest)[0] / SHORT_FRACTION)[0] == 0
    for number in is_exact.nonzero()[0].tolist():
        is_exact[number] = Decimal(texts[number].decode()) == Decimal.from_float(nearest[number])
    text = np.frombuffer(b" ".join(texts), np.uint8)
    return {"decimals": text, "decimals.nearest": nearest, "decimals.is_exact": is_exact}


def _once_each(entries: _Entries, numbers: _Numbers) -> tuple[Array, list[str]]:
    """Return the entries that are not zero, row by row, and any notes.

    Of two entries in one place SDPA takes the later, CSDP takes neither, and other readers add them.
    """
    is_nonzero = numbers.nearest[numbers.index[: len(entries.row)]] != 0
    places = entries.row * (entries.header.variables + 1) + entries.matrix
    order = places.argsort(kind="stable")
    if not entries.has_a_place.all():
        if (stray := is_nonzero & ~entries.has_a_place).any():
            fault = "this entry is off the diagonal of a diagonal block; make the block's size positive"
            raise entries.fault(int(np.argmax(stray)), fault)
        order = order[entries.has_a_place[order]]
    places, notes = places[order], []
    if len(again := (places[1:] == places[:-1]).nonzero()[0]):
        earlier, later = order[again], order[again + 1]
        is_mirrored = (entries.left[earlier] != entries.left[later]) & ~np.isin(again, again + 1)
        counts = is_nonzero[earlier] | is_nonzero[later]
        for pair in counts.nonzero()[0][np.argsort(later[counts])].tolist():
            if not (is_mirrored[pair] and numbers.are_equal(earlier[pair], later[pair])):
                line = entries.words.line(entries.value_words[earlier[pair]])
                what = "differs from its mirror image" if is_mirrored[pair] else "is in the place of the one"
                raise entries.fault(later[pair], f"this entry {what} in line {line}; keep one of them")
        notes += ["entries that are listed in both triangles count once"] * bool(counts.any())
        order = np.delete(order, again + 1)
    return order[is_nonzero[order]], notes


def _unlisted(entries: _Entries) -> list[str]:
    """Return a note on variables without entries. A file that is cut short loses the last ones."""
    variables = entries.header.variables
    counts = np.bincount(entries.matrix, minlength=variables + 1)[1:]
    if not counts[-1]:
        raise entries.fault(
            len(entries.row),
            f"the file ends without an entry of matrix {variables}; is it cut short? If that matrix is zero, "
            f"add the line `{variables} 1 1 1 0`",
        )
    if counts.all():
        return []
    return [f"no entries for matrix {listed([str(number + 1) for number in np.flatnonzero(counts == 0)])}"]


def _dataset(header: _Header, entries: _Entries, numbers: _Numbers) -> Dataset:
    kept, notes = _once_each(entries, numbers)
    is_constant = entries.matrix[kept] == 0
    constant, kept = kept[is_constant], kept[~is_constant]
    extras = _stored_decimals(numbers.texts, numbers.nearest) | {
        "blocks": np.array(header.sizes, np.int64),
        "matrix.decimal": numbers.index[kept],
        "cost.decimal": numbers.index[len(entries.row) :],
        "constant.decimal": numbers.index[constant],
        "constant.row": entries.row[constant],
    }
    starts = np.bincount(entries.row[kept] + 1, minlength=entries.rows + 1).cumsum(dtype=np.int32)
    parts = numbers.nearest[extras["matrix.decimal"]], (entries.matrix[kept] - 1).astype(np.int32), starts
    size = f"{counted(header.variables, 'variable')}, {counted(len(header.sizes), 'block')} of order "
    size += f"{'up to ' * (len(header.sizes) > 1)}{max(map(abs, header.sizes)):,}"
    matrix = sparse.csr_array(parts, shape=(entries.rows, header.variables))
    return Dataset(matrix, Layout.PROGRAM, extras=extras, notes=(size, *notes, *_unlisted(entries)))


def scaled_sdp(data: Dataset, factor: float) -> Dataset:
    """Multiply c and every F_i by the decimal that `factor` prints as, exactly. The solutions stay."""
    exact, written = Context(prec=2 * LONGEST), data.extras["decimals"].tobytes().decode().split()
    products = [exact.multiply(Decimal(text), Decimal(repr(factor))) for text in written]
    nearest = np.array(list(map(float, products)))
    if not np.isfinite(nearest).all() or ((nearest == 0) != (data.extras["decimals.nearest"] == 0)).any():
        raise InputError(f"`scale` is {factor:g}, which takes the data out of float64's range", "scale")
    matrix: Any = data.matrix.copy()
    matrix.data = nearest[data.extras["matrix.decimal"]]
    decimals = _stored_decimals([str(product).encode() for product in products], nearest)
    return replace(data, matrix=matrix, extras={**data.extras, **decimals})
