import subprocess
import sys

PROBLEMS = ("pca", "kmeans", "spectral_clustering", "sparse_pca", "sparse_subspace", "ica")
UNTRUSTED = (
    "pydantic",
    ".session",
    ".problem",
    ".floating",
    ".definite",
    ".rounding",
    ".candidates",
    ".lloyd",
)


def test_the_semidefinite_statements_load_no_search_and_no_float64_proof():
    script = "".join(f"import harness.problems.{name}.statement; " for name in PROBLEMS)
    loaded = subprocess.check_output(
        [sys.executable, "-c", script + "import sys; print(*sys.modules)"], text=True
    )
    assert "harness.problems.kmeans.separation" in loaded.split()
    assert [name for name in loaded.split() if name.endswith(UNTRUSTED)] == []
