"""Sparse PCA, sparse subspaces and ICA: `native` against SCS, and enumeration against a plain one."""

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from benchmarks.measure import Figure, best_time
from benchmarks.solving import Case, generated, race, timed
from harness.arrays import Array

SEED = 2718
BATCH = 2**14


def figures(quick: bool) -> Iterator[Figure]:
    cols, sources = (30, 5) if quick else (200, 15)
    cap = 1.0 if quick else 20.0
    spiked = generated(SEED, generator="sparse_spiked", rows=2 * cols, cols=cols, support=8, spikes=3)
    subspace = Case("sparse_subspace", spiked, {"k": 3, "penalty": 0.1, "relative": True})
    yield race(f"sparse_subspace, {cols} columns, k = 3", subspace, "scs", goal=50, seconds=cap, first=1e-5)
    single = Case("sparse_pca", spiked, {"nonzeros": 8})
    yield race(f"sparse_pca, {cols} columns, 8 nonzeros", single, "scs", goal=10, seconds=cap)
    for source in ("laplace", "mixed"):
        mixture = generated(SEED, generator="mixed_sources", rows=5000, cols=sources, source=source)
        what = f"ica, {sources} {source} sources, 5,000 samples, every component"
        yield race(what, Case("ica", mixture, {}), "scs", goal=2, seconds=cap, first=1e-5)
    yield _enumeration(*((20, 5) if quick else (30, 6)))


def _enumeration(cols: int, nonzeros: int) -> Figure:
    """Pure noise is the hard case: no support stands out."""
    data = generated(SEED, generator="gaussian", rows=4 * cols, cols=cols)
    ours = timed(Case("sparse_pca", data, {"nonzeros": nonzeros}), program="enumeration", repeats=3)
    theirs = best_time(lambda: _plain_enumeration(data.matrix.T @ data.matrix, nonzeros))
    what = f"sparse_pca by enumeration, {nonzeros} of {cols} columns of noise"
    note = "ours includes the proof"
    return Figure(what, ours.seconds + ours.certify_seconds, "stacked eigvalsh", theirs, 2, note=note)


def _plain_enumeration(gram: Array, nonzeros: int) -> float:
    supports, best = combinations(range(len(gram)), nonzeros), -np.inf
    while len(batch := np.array(list(islice(supports, BATCH)))):
        best = max(best, np.linalg.eigvalsh(gram[batch[:, :, None], batch[:, None, :]]).max())
    return float(best)
