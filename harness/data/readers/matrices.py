"""Formats that store a matrix or a typed table, each read by its usual library."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from harness.arrays import Array, Sparse
from harness.data.dataset import Dataset
from harness.data.memory import require_bytes, require_room
from harness.data.readers.streams import CHUNK_BYTES, is_compressed, opened
from harness.data.wording import listed, quoted
from harness.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

Variable = Annotated[str | None, Field(description="Which array of a .npz or .mat file to read.")]
GREY_MODES = ("L", "I", "F")  # Pillow's base types: 8-bit, integer and floating-point grey levels
MATLAB_WITH_HDF5 = 2


def read_npy(path: Path) -> Array:
    """A NumPy array, mapped into memory."""
    with opened(path, expansion=1) as stream:
        require_room(*_npy_shape(stream))
        stream.seek(0)
        array: Array = np.load(stream) if is_compressed(path) else np.load(path, mmap_mode="r")
    return array


def _npy_shape(stream: IO[bytes]) -> tuple[int, ...]:
    layout = np.lib.format
    is_first_version = layout.read_magic(stream) == (1, 0)
    shape, _, dtype = (layout.read_array_header_1_0 if is_first_version else layout.read_array_header_2_0)(
        stream
    )
    if dtype.hasobject:
        raise InputError("it holds pickled objects, which are never loaded; save an array of numbers")
    return shape


def read_npz(path: Path, *, variable: Variable = None) -> Dataset | Sparse:
    """One of several NumPy arrays, or a matrix from `scipy.sparse.save_npz`."""
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        if {"format", "shape", "data"} <= members.keys() and variable is None:
            from scipy.sparse import load_npz

            require_bytes(sum(member.file_size for member in members.values()), "the sparse matrix")
            return _checked(load_npz(path))
        shapes = {}
        for name, member in members.items():
            with archive.open(member) as stream:
                shapes[name] = _npy_shape(stream) if variable in (None, name) else ()
        name = _choose(shapes, variable)
        require_room(*shapes[name])
        with archive.open(members[name]) as stream:
            return Dataset(np.lib.format.read_array(stream), notes=(f"array {quoted(name)}",))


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

    if matlab.matfile_version(path)[0] == MATLAB_WITH_HDF5:
        raise InputError("it is in MATLAB's v7.3 format; save it again with `save -v7`")
    contents = whosmat(path)
    wanted = [entry for entry in contents if entry[0] == (variable or "").split(".")[0]] or contents
    for _, shape, kind in wanted:
        require_room(*shape, nonzeros=0 if kind in ("sparse", "logical") else None)
    names = [entry[0] for entry in wanted]
    variables = loadmat(path, variable_names=names, spmatrix=False)
    arrays = _numeric_fields({name: variables[name] for name in names})
    if variable in (None, "Problem") and "Problem.A" in arrays:
        variable = "Problem.A"
    name = _choose({name: array.shape for name, array in arrays.items()}, variable)
    return Dataset(_checked(arrays[name]), notes=(f"variable {quoted(name)}",))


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

    rows, cols, entries, storage, field, _ = mminfo(path)
    require_room(rows, cols, nonzeros=entries if storage == "coordinate" else None)
    if field != "complex":
        _require_plain_numbers(path, field)
    return mmread(path, spmatrix=False)


def _require_plain_numbers(path: Path, field: str) -> None:
    """SciPy reads a number up to its first stray character: 1,5 as 1, 2D3 as 2, and the integer 2.7 as 2."""
    allowed = b"0123456789+- \t\r\n" + (b"" if field in ("integer", "pattern") else b".eEinfatyINFATY")
    with opened(path) as stream:
        done = next(number for number, line in enumerate(stream, 1) if line.strip()[:1] not in (b"", b"%"))
        while chunk := stream.read(CHUNK_BYTES):
            if stray := chunk.translate(None, allowed)[:1]:
                line = done + 1 + chunk.count(b"\n", 0, chunk.index(stray))
                raise InputError(
                    f"line {line}: {quoted(stray.decode('latin-1'))} has no place in `{field}` entries; "
                    "write numbers such as 1.5e3, under a banner that says `real`"
                )
            done += chunk.count(b"\n")


def read_libsvm(path: Path) -> Dataset:
    """Lines of `label index:value ...`."""
    from sklearn.datasets import load_svmlight_file

    with opened(path) as stream:
        matrix, labels = load_svmlight_file(stream)
    return Dataset(matrix, extras={"labels": labels}, notes=("the first field taken as labels",))


def read_parquet(path: Path) -> "pd.DataFrame":
    """A Parquet table; a saved pandas index becomes the row names."""
    import pandas as pd
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    require_room(metadata.num_rows, metadata.num_columns)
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
