"""Formats that store a matrix or a typed table, each read by its usual library."""

import io
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
from numpy.lib import format as npy
from pydantic import Field

from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset
from harness.data.memory import require_bytes, require_room
from harness.data.readers.streams import is_compressed, opened
from harness.data.wording import listed, quoted
from harness.errors import InputError, unknown

Variable = Annotated[str | None, Field(description="Which array of a .npz or .mat file to read.")]
GREY_MODES = ("L", "I", "F")  # Pillow's base types: 8-bit, integer and floating-point grey levels
MATLAB_WITH_TAGS, MATLAB_WITH_HDF5 = 1, 2
MATLAB_HEADER_BYTES = 128
MATLAB_COMPRESSED = 15
ZEROED = bytes.maketrans(b"123456789", b"000000000")
INTEGER = rb"[-+]?0+"
REAL = rb"[-+]?((0+(\.0*)?|\.0+)([eE][-+]?0+)?|(?i:nan|infinity|inf))"
ENTRY_FIELDS = {"pattern": [], "integer": ["integer"], "complex": ["real", "imaginary"]}


def read_npy(path: Path) -> Array:
    """A NumPy array, mapped into memory."""
    with opened(path, expansion=1) as stream:
        _npy_shape(stream, is_wanted=True)
        stream.seek(0)
        array: Array = np.load(stream) if is_compressed(path) else np.load(path, mmap_mode="r")
    return array


def _npy_shape(stream: IO[bytes], is_wanted: bool = False) -> tuple[int, ...]:
    is_first_version = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(stream)
    if is_wanted:
        if dtype.hasobject:
            raise InputError("it holds pickled objects, which are never loaded; save an array of numbers")
        require_room(*shape)
        require_bytes(dtype.itemsize * math.prod(shape), "an array of such long entries")
    return shape


def read_npz(path: Path, *, variable: Variable = None) -> Dataset | Sparse:
    """One of several NumPy arrays, or a matrix from `scipy.sparse.save_npz`."""
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        if {"format", "shape", "data"} <= members.keys() and variable is None:
            from scipy.sparse import load_npz

            for member in members.values():
                _npy_shape(archive.open(member), is_wanted=True)
            return _checked(load_npz(path))
        shapes = {name: () if variable else _npy_shape(archive.open(members[name])) for name in members}
        name = _choose(shapes, variable)
        _npy_shape(archive.open(members[name]), is_wanted=True)
        return Dataset(npy.read_array(archive.open(members[name])), notes=(f"array {quoted(name)}",))


def _checked(matrix: Sparse) -> Sparse:
    """Refuse indices outside the shape, which SciPy's constructors let pass."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def _choose(shapes: Mapping[str, tuple[int, ...]], variable: str | None) -> str:
    """Return the array asked for, or the only one, or the only one that is more than a vector."""
    if variable is not None:
        if variable not in shapes:
            raise InputError(unknown("variable", variable, shapes), "variable")
        return variable
    if not shapes:
        raise InputError("it holds no array of numbers")
    matrices = [name for name, shape in shapes.items() if sum(length > 1 for length in shape) > 1]
    candidates = matrices or list(shapes)
    if len(candidates) > 1:
        choices = listed([f"{quoted(name)} ({' x '.join(map(str, shapes[name]))})" for name in candidates])
        raise InputError(f"it holds several arrays: {choices}; choose one with `variable`")
    return candidates[0]


def read_mat(path: Path, *, variable: Variable = None) -> Dataset:
    """A MATLAB variable or a struct's field, such as SuiteSparse's `Problem.A`."""
    from scipy.io import loadmat, matlab, whosmat

    version = matlab.matfile_version(path)[0]
    if version == MATLAB_WITH_HDF5:
        raise InputError("it is in MATLAB's v7.3 format; save it again with `save -v7`")
    contents = whosmat(path)
    wanted = [entry for entry in contents if entry[0] == (variable or "").split(".")[0]] or contents
    for _, shape, kind in wanted:
        require_room(*shape, nonzeros=0 if kind in ("sparse", "logical") else None)
    names = [entry[0] for entry in wanted]
    if version == MATLAB_WITH_TAGS:
        require_bytes(_unpacked_size(path, names), "unpacking it")
    variables = loadmat(path, variable_names=names, spmatrix=False)
    arrays = _numeric_fields({name: variables[name] for name in names})
    if variable in (None, "Problem") and "Problem.A" in arrays:
        variable = "Problem.A"
    name = _choose({name: array.shape for name, array in arrays.items()}, variable)
    return Dataset(_checked(arrays[name]), notes=(f"variable {quoted(name)}",))


def _unpacked_size(path: Path, names: list[str]) -> int:
    """Add up the sizes in the variables' tags, since a struct's shape says nothing of its fields."""
    from scipy.io.matlab import varmats_from_mat

    with opened(path, expansion=1) as stream:
        variables = [part.getvalue() for name, part in varmats_from_mat(stream) if name in names]
    total = 0
    for contents in variables:
        tag = struct.Struct("<II" if contents[:MATLAB_HEADER_BYTES].endswith(b"IM") else ">II")
        kind, size = tag.unpack_from(contents, MATLAB_HEADER_BYTES)
        if kind == MATLAB_COMPRESSED:
            packed = contents[MATLAB_HEADER_BYTES + tag.size :]
            _, size = tag.unpack(zlib.decompressobj().decompress(packed, tag.size))
        total += size
    return total


def _numeric_fields(variables: Mapping[str, Any]) -> dict[str, Array | Sparse]:
    arrays: dict[str, Array | Sparse] = {}
    for name, value in variables.items():
        if value.dtype.names and value.size == 1:
            arrays |= _numeric_fields({f"{name}.{field}": value[field].item() for field in value.dtype.names})
        elif value.dtype.kind in "biufc":
            arrays[name] = value
    return arrays


def read_matrix_market(path: Path) -> Array | Sparse:
    """Matrix Market: coordinate or array; real, integer or pattern; general, symmetric or skew."""
    from scipy.io import mminfo, mmread

    with opened(path) as stream:
        contents = stream.read()
    rows, cols, entries, storage, field, symmetry = mminfo(io.BytesIO(contents))
    require_room(rows, cols, nonzeros=2 * entries if storage == "coordinate" else None)
    fields = ENTRY_FIELDS.get(field.removeprefix("unsigned-"), ["value"])
    _require_entries(contents, ["row", "column"] * (storage == "coordinate") + fields, field)
    matrix = mmread(io.BytesIO(contents), spmatrix=False)
    if storage == "coordinate" and symmetry != "general" and matrix.tocsr().nnz < matrix.nnz:
        cure = "list one triangle only, or make the banner say `general` if both are complete"
        raise InputError(
            f"the banner says `{symmetry}`, but an entry or its mirror image is repeated; {cure}"
        )
    return matrix


def _require_entries(contents: bytes, fields: list[str], field: str) -> None:
    """SciPy ignores the rest of a line after a stray character: it reads 1,5 as 1, and 2D3 as 2.

    With every digit made 0, few of the lines differ, and only those are checked.
    """
    entry = rb"[ \t]+".join(REAL if name in ("value", "real", "imaginary") else INTEGER for name in fields)
    lines = io.BytesIO(contents.translate(ZEROED))
    sizes = next(at for at, line in enumerate(lines, 1) if line.strip()[:1] not in b"%")
    start = lines.tell()
    for line in dict.fromkeys(lines):
        if line.strip() and not re.fullmatch(entry, line.strip()):
            lines.seek(start)
            number = next(at for at, other in enumerate(lines, sizes + 1) if other == line)
            cure = "write numbers such as 1.5e3, under a banner that says `real`"
            raise InputError(f"line {number} is not `{' '.join(fields)}`, as `{field}` entries are; {cure}")


def read_libsvm(path: Path) -> Dataset:
    """Lines of `label index:value ...`."""
    from sklearn.datasets import load_svmlight_file

    with opened(path) as stream:
        matrix, labels = load_svmlight_file(stream)
    return Dataset(matrix, extras={"labels": labels}, notes=("the first field taken as labels",))


def read_parquet(path: Path) -> Any:
    """A Parquet table; a saved pandas index becomes the row names."""
    import pandas as pd
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    require_room(metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    require_bytes(sum(group.total_byte_size for group in groups), "unpacking it")
    return pd.read_parquet(path)


def read_image(path: Path) -> Dataset:
    """A picture's grey levels, upright; colour is reduced to its luma (ITU-R 601)."""
    from PIL import Image, ImageOps

    with Image.open(path) as image:
        require_room(image.height, image.width)
        notes = ["only the first frame read"] if getattr(image, "n_frames", 1) > 1 else []
        upright = ImageOps.exif_transpose(image)
    if upright.has_transparency_data:
        notes.append("laid on white where transparent")
        upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
    if upright.mode.split(";")[0] not in GREY_MODES:
        notes.append("converted to grey levels from 0 to 255")
        upright = upright.convert("L")
    return Dataset(np.asarray(upright, dtype=np.float64), notes=tuple(notes))
