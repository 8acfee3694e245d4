"""MPS and QPS files, through HiGHS's reader. Whatever that would drop or guess is refused instead."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy import sparse

from harness.data.dataset import Dataset
from harness.data.programs.layout import program
from harness.data.readers.streams import text_lines
from harness.data.wording import counted
from harness.errors import InputError

OPTIONS = {
    "log_to_console": False,
    "small_matrix_value": 1e-12,  # the least that HiGHS allows
    "large_matrix_value": np.inf,
    "infinite_cost": np.inf,
}
HARMLESS = re.compile(r"with spaces|switching to fixed format")
SENSE_ON_ONE_LINE = re.compile(r"OBJSENSE\s+(MAX|MIN)", re.IGNORECASE)
SENSE_IN_A_COMMENT = re.compile(r"\*\s*SENSE:\s*MAX", re.IGNORECASE)  # as PuLP writes it

Negate = Annotated[bool, Field(description="Admit an MPS file that maximises, and minimise the negative.")]
Relax = Annotated[bool, Field(description="Treat an MPS file's integer variables as continuous.")]


def read_mps(path: Path, *, negate: Negate = False, relax: Relax = False) -> Dataset:
    """Read a program. `negate` admits a maximisation, as min of its negative; `relax` drops integrality."""
    lines = [line.rstrip() for line in text_lines(path) if line.strip()]
    _require_one_triangle(lines)
    model = _parsed(_with_plain_sense(lines))
    linear, square = model.lp_, model.hessian_
    maximizes = linear.sense_.name == "kMaximize" or any(map(SENSE_IN_A_COMMENT.match, lines))
    if maximizes and not negate:
        raise InputError(
            "it maximises, and `lp` and `qp` minimise; with `negate: true` the negated objective is "
            "minimised, and every value changes sign"
        )
    if negate and not maximizes:
        raise InputError("it minimises already; `negate` is for a file that maximises", "negate")
    notes = [*["the objective is negated"] * maximizes, *_integrality(linear, relax)]
    _require_plain_bounds(linear, lines)
    shape, sign = (linear.num_row_, linear.num_col_), -1.0 if maximizes else 1.0
    hessian = None
    if square.dim_:
        triangle = _by_columns(square, (shape[1], shape[1]))
        hessian = sign * (triangle + sparse.tril(triangle, -1).T)
    data = program(
        sign * np.asarray(linear.col_cost_),
        _by_columns(linear.a_matrix_, shape),
        (linear.row_lower_, linear.row_upper_),
        (linear.col_lower_, linear.col_upper_),
        hessian=hessian,
        constant=sign * linear.offset_,
        variables=linear.col_names_,
        constraints=linear.row_names_,
    )
    size = f"{counted(shape[0], 'constraint')}, {counted(shape[1], 'variable')}"
    return replace(data, notes=(size, *notes))


def _with_plain_sense(lines: Iterable[str]) -> Iterator[str]:
    """HiGHS overlooks `OBJSENSE MAXIMIZE` on one line, and would minimise."""
    for line in lines:
        sense = SENSE_ON_ONE_LINE.match(line.lstrip())
        yield f"OBJSENSE\n    {sense[1].upper()}" if sense else line


def _parsed(lines: Iterable[str]) -> Any:
    import highspy

    with TemporaryDirectory() as folder:
        copy, log = Path(folder, "program.mps"), Path(folder, "log")  # HiGHS goes by the suffix
        copy.write_text("\n".join(lines) + "\n", encoding="utf-8")
        reader: Any = highspy.Highs()
        for name, value in {**OPTIONS, "log_file": str(log)}.items():
            reader.setOptionValue(name, value)
        status = reader.readModel(str(copy))
        reader.setOptionValue("log_file", "")
        said = log.read_text(encoding="utf-8", errors="replace").replace(str(copy), "the file")
    remarks = re.findall(r"^(?:WARNING|ERROR):\s*(.*)", said, re.MULTILINE)
    if status == highspy.HighsStatus.kError:
        reasons = "; ".join(f"{remark:.160}" for remark in remarks[:3])
        raise InputError(f"it is not a complete MPS file of a linear or quadratic program ({reasons})")
    for remark in remarks:
        if not HARMLESS.search(remark):
            cure = "rescale that row or variable" if "tolerance" in remark else "correct the file"
            raise InputError(f"it cannot be read without changing the program ({remark:.200}); {cure}")
    return reader.getModel()


def _by_columns(stored: Any, shape: tuple[int, int]) -> Any:
    parts = np.array(stored.value_, float), np.array(stored.index_, int), np.array(stored.start_, int)
    return sparse.csc_array(parts, shape=shape)


def _integrality(linear: Any, relax: bool) -> list[str]:
    kinds = dict(zip(linear.col_names_, (kind.name for kind in linear.integrality_), strict=False))
    for name, kind in kinds.items():
        if kind.startswith("kSemi"):
            raise InputError(f"variable {name} is semi-continuous, so the program is not convex")
    integers = [name for name, kind in kinds.items() if kind != "kContinuous"]
    count = counted(len(integers), "integer variable")
    if integers and not relax:
        raise InputError(
            f"it has {count}, such as {integers[0]}; with `relax: true` the verdict is about its "
            "continuous relaxation"
        )
    return [f"{count} taken as continuous"] if integers else []


def _require_plain_bounds(linear: Any, lines: list[str]) -> None:
    """HiGHS makes a new variable of a misspelt name in BOUNDS, and the bound is lost."""
    unused = np.flatnonzero((np.diff(linear.a_matrix_.start_) == 0) & (np.asarray(linear.col_cost_) == 0))
    names = linear.col_names_
    if len(unused):
        mentions = {word for section, words in _entries(lines) if section != "BOUNDS" for word in words}
        for name in (names[index] for index in unused):
            if name.split()[0] not in mentions:
                raise InputError(f"{name} has a bound but is not in COLUMNS; correct its name")
    doubtful = np.flatnonzero((np.asarray(linear.col_lower_) == 0) & (np.asarray(linear.col_upper_) < 0))
    if len(doubtful):
        raise InputError(
            f"variable {names[doubtful[0]]} has a negative upper bound and the lower bound 0, "
            "which some solvers take as infeasible and others as no lower bound; add an MI or LO line for it"
        )


def _require_one_triangle(lines: Iterable[str]) -> None:
    """HiGHS adds up an entry of QUADOBJ and its mirror image, which doubles what the writer meant."""
    seen = set()
    for section, words in _entries(lines):
        if section == "QUADOBJ" and len(words) == 3:
            if (pair := frozenset(words[:2])) in seen:
                raise InputError(
                    f"QUADOBJ has two entries for {words[0]} and {words[1]}; list one triangle of Q, "
                    "or call the section QMATRIX"
                )
            seen.add(pair)


def _entries(lines: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each data line's section and words."""
    section = ""
    for words in (line.split() for line in lines if not line.startswith("*")):
        if len(words) == 1:
            section = words[0].upper()
        else:
            yield section, words
