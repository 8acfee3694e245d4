"""k-means: `native` against SCS to the same certified width, and the proof for 5,000 points.

Where the relaxation is not tight, SCS can need minutes for a narrow bracket. So it goes first, for a limited
time, and `native` is timed to whatever width SCS certified.
"""

import statistics
from collections.abc import Iterator

import harness
from benchmarks.measure import Figure, best_time
from benchmarks.solving import Case, generated, race, timed
from harness.data.dataset import Dataset

SEED = 20_417
SCS_ACCURACY, SCS_SECONDS = 1e-8, 15.0
ACCURACIES = tuple(10.0 ** (-half / 2) for half in range(6, 19))


def figures(quick: bool) -> Iterator[Figure]:
    rows = 60 if quick else 300
    data = generated(SEED, generator="balls", rows=rows, cols=4, clusters=4, separation=4)
    what = f"k-means, {rows} points in 4 separated balls, in closed form"
    yield race(what, _case(data, 4), "scs", goal=100, own="closed_form")

    races = []
    for what, case in _not_tight(quick):
        races.append(_to_the_width_of_scs(f"k-means, {what}", case))
        yield races[-1]
    ours = statistics.geometric_mean(figure.seconds for figure in races)
    theirs = statistics.geometric_mean(figure.peer_seconds or 0.0 for figure in races)
    note = f"each to the width that SCS certifies at accuracy {SCS_ACCURACY:g} or after {SCS_SECONDS:g} s"
    yield Figure(f"k-means, not tight: geometric mean of {len(races)}", ours, "scs", theirs, 5, note=note)

    yield _many_points()


def _to_the_width_of_scs(what: str, case: Case) -> Figure:
    theirs = timed(case, "scs", accuracy=SCS_ACCURACY, seconds=SCS_SECONDS)
    for accuracy in ACCURACIES:
        ours = timed(case, "native", accuracy=accuracy, seconds=SCS_SECONDS)
        if ours.width <= theirs.width or ours.status == "timeout":
            break
    note = f"certified widths {ours.width:.0e} and {theirs.width:.0e}"
    missed = "; native did not reach that of scs" if ours.width > theirs.width else ""
    return Figure(what, ours.seconds, "scs", theirs.seconds, note=note + missed)


def _case(data: Dataset, k: int) -> Case:
    return Case("kmeans", data, {"k": k})


def _first(data: Dataset, rows: int) -> Dataset:
    return Dataset(data.dense()[:rows])


def _not_tight(quick: bool) -> Iterator[tuple[str, Case]]:
    rows = 40 if quick else 300
    clouds = generated(SEED, generator="gaussian_mixture", rows=rows, cols=5, clusters=3, separation=3)
    yield f"{rows} points in 3 overlapping clouds", _case(clouds, 3)
    if quick:
        return
    yield "iris, k = 3", _case(generated(SEED, dataset="iris"), 3)
    yield "wine, standardised, k = 4", _case(generated(SEED, "standardize", dataset="wine"), 4)
    yield "200 digits, k = 10", _case(_first(generated(SEED, dataset="digits"), 200), 10)
    tumours = generated(SEED, "standardize", dataset="breast_cancer")
    yield "400 rows of breast cancer, standardised, k = 2", _case(_first(tumours, 400), 2)


def _many_points() -> Figure:
    data = generated(SEED, generator="balls", rows=5000, cols=4, clusters=4, separation=4)
    width = timed(_case(data, 4), "closed_form").width
    seconds = best_time(lambda: harness.check("kmeans", data.matrix, k=4))
    return Figure("check kmeans, 5,000 separated points", seconds, note=f"certified width {width:.0e}")
