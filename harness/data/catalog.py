"""The generators, datasets and file formats, by name.

A generator is `(rng, *, keys...)`, a dataset is `()` and a format is `(path, *, keys...)`. The keywords are
keys of a case's `data`, validated against their annotations. Each returns a Dataset, an array, a sparse
matrix or a pandas frame.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.registry import Registry

Maker = Callable[..., Any]


def _in(module: str, *names: str) -> dict[str, str]:
    return {name: f"harness.data.{module}:{name}" for name in names}


GENERATORS: Registry[Maker] = Registry(
    "generator",
    _in("generators", "gaussian", "low_rank", "spiked", "spectrum", "ill_conditioned", "sparse")
    | _in("clusters", "balls", "gaussian_mixture", "moons", "rings", "block_model")
    | _in("mixtures", "sparse_spiked", "mixed_sources")
    | _in("programs", "random_lp", "random_qp"),
)

DATASETS: Registry[Maker] = Registry(
    "dataset",
    _in("bundled", "iris", "wine", "breast_cancer", "digits", "diabetes", "photograph")
    | _in("graphs", "karate"),
)

FORMATS: Registry[Maker] = Registry(
    "format",
    {
        "csv": "harness.data.readers.text:read_text",
        "tsv": "harness.data.readers.text:read_text",
        "table": "harness.data.readers.text:read_text",
        "xlsx": "harness.data.readers.sheets:read_sheet",
        "parquet": "harness.data.readers.matrices:read_parquet",
        "npy": "harness.data.readers.matrices:read_npy",
        "npz": "harness.data.readers.matrices:read_npz",
        "mat": "harness.data.readers.matrices:read_mat",
        "mtx": "harness.data.readers.matrices:read_matrix_market",
        "libsvm": "harness.data.readers.matrices:read_libsvm",
        "image": "harness.data.readers.matrices:read_image",
        "edgelist": "harness.data.graphs:read_edgelist",
        "gml": "harness.data.graphs:read_gml",
        "mps": "harness.data.programs:read_mps",
    },
)

OTHER_SUFFIXES = {
    "xlsx": ("xlsm", "xlsb", "xls", "ods"),
    "parquet": ("pq",),
    "mtx": ("mm",),
    "libsvm": ("svm", "svmlight"),
    "image": ("png", "jpg", "jpeg", "tif", "tiff", "bmp", "gif", "webp", "pgm", "ppm"),
    "edgelist": ("edges",),
    "mps": ("qps",),
}
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")


def format_by_suffix(path: Path) -> str | None:
    """Return the format that the file's name announces. A format's own name is one of its suffixes."""
    plain = path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path
    suffix = plain.suffix.lower().removeprefix(".")
    if suffix in FORMATS:
        return suffix
    return next((name for name, suffixes in OTHER_SUFFIXES.items() if suffix in suffixes), None)
