"""The data sets that come with scikit-learn, read from its files: importing it would take over a second."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from harness.data.dataset import Dataset
from harness.errors import InputError

IRIS_COLUMNS = ("sepal length (cm)", "sepal width (cm)", "petal length (cm)", "petal width (cm)")
WINE_COLUMNS = (
    "alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "total_phenols", "flavanoids",
    "nonflavanoid_phenols", "proanthocyanins", "color_intensity", "hue", "od280/od315_of_diluted_wines",
    "proline",
)  # fmt: skip
NUCLEUS_MEASURES = (
    "radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity", "concave points",
    "symmetry", "fractal dimension",
)  # fmt: skip
DIABETES_COLUMNS = ("age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6")


def iris() -> Dataset:
    """Fisher's irises: 150 flowers of three species, 4 measurements."""
    return _classified("iris.csv", IRIS_COLUMNS)


def wine() -> Dataset:
    """178 wines of three cultivars, 13 measurements on very different scales."""
    return _classified("wine_data.csv", WINE_COLUMNS)


def breast_cancer() -> Dataset:
    """569 Wisconsin biopsies of two classes, 30 measurements."""
    patterns = ("mean {}", "{} error", "worst {}")
    names = tuple(pattern.format(measure) for pattern in patterns for measure in NUCLEUS_MEASURES)
    return _classified("breast_cancer.csv", names)


def digits() -> Dataset:
    """1797 handwritten digits of 8 x 8 pixels."""
    names = tuple(f"pixel_{row}_{column}" for row in range(8) for column in range(8))
    return _classified("digits.csv.gz", names, skip=0)


def diabetes() -> Dataset:
    """442 patients, 10 measurements, each centred and of unit length as scikit-learn gives them."""
    centred = np.loadtxt(_bundled("data/diabetes_data_raw.csv.gz"))
    centred -= centred.mean(axis=0)
    progression = np.loadtxt(_bundled("data/diabetes_target.csv.gz"))
    matrix = centred / np.linalg.norm(centred, axis=0)
    return Dataset(matrix, extras={"planted": progression}, column_names=DIABETES_COLUMNS)


def photograph() -> Dataset:
    """The Summer Palace in Beijing, 427 x 640 grey levels."""
    from harness.data.readers.matrices import read_image

    return read_image(_bundled("images/china.jpg"))


def _classified(file: str, names: tuple[str, ...], skip: int = 1) -> Dataset:
    table = np.loadtxt(_bundled(f"data/{file}"), delimiter=",", skiprows=skip)
    classes = table[:, -1].astype(np.int64)
    return Dataset(table[:, :-1].copy(), extras={"planted": classes}, column_names=names)


def _bundled(file: str) -> Path:
    package = find_spec("sklearn")
    if package is None or package.origin is None:
        raise InputError("the bundled datasets come with scikit-learn: pip install scikit-learn", "dataset")
    return Path(package.origin).parent / "datasets" / file
