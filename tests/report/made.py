"""Made-up results, whose statistics are known."""

from dataclasses import replace

import numpy as np

from harness.proof.evidence import Exhibit, Style
from harness.results import SOLVE_COLUMNS, VERDICT_COLUMNS, Panel, Results, RunInfo, load, save, tabulate

HOSTILE = [
    "=1+1",
    "<b>",
    "a|b",
    "50%_$x",
    "$a^{$",
    "</script><i>",
    "[x]*`\\#&~",
    "é日本σ\x1b[31m\nnext",
    "_a_",
]
ENVIRONMENT = {
    "packages": {"numpy": "2.4", "scs": "3.4"}, "python": "3.11", "platform": "Linux", "cpu": "a CPU",
    "cores": 2, "blas": "a BLAS", "threads": 1,
}  # fmt: skip


def verdict(instance, **changes):
    return {
        "instance": instance, "case": "case", "problem": "pca", "relaxation": "sdp", "repeat": 0,
        "verdict": "tight", "proof": "rigorous", "lower": 1.0, "upper": 1.0 + 2e-13, "gap": 2e-13,
        "tolerance": 1e-6, "expect": "any", "sense": "max", **changes,
    }  # fmt: skip


def solve(instance, solver="scs", **changes):
    return {
        "instance": instance, "case": "case", "problem": "pca", "relaxation": "sdp", "repeat": 0,
        "program": "sdp", "solver": solver, "role": "relaxation", "status": "solved", "claimed": "optimal",
        "gap": 1e-9, "error": 3e-12, "infeasibility": 1e-10, "dual_residual": 1e-10, "accuracy": 1e-8,
        "seconds": 0.1, "iterations": 100, "peak_mb": 90.0, "limit_seconds": 60.0, "limit_memory_mb": 4096.0,
        "order": 10, **changes,
    }  # fmt: skip


def results(verdicts=(), solves=(), panels=(), **info):
    info = RunInfo(**{"name": "made", "environment": ENVIRONMENT, **info})
    return Results(tabulate(verdicts, VERDICT_COLUMNS), tabulate(solves, SOLVE_COLUMNS), info, tuple(panels))


def stored(made, folder):
    save(made, folder)
    return load(folder)


def panel(case, style=Style.MARKERS, topic="Eigenvalues of P", **fields):
    fields["series"] = {name: np.array(values, float) for name, values in fields["series"].items()}
    return Panel(case, case, "sdp", "scs", Exhibit(topic, style, **fields))


def hostile():
    """Every name and message holds markup of some kind."""
    verdicts = [verdict(name, case=name, verdict="undecided", message=name) for name in HOSTILE]
    solves = [
        solve(name, solver, case=name, status=status, message=name, order=len(name))
        for name in HOSTILE
        for solver, status in (("$a^{$", "solved"), ("_<b>", "wrong"), ("50%_$x", "solved"))
    ]
    bars = panel("$a^{$", Style.BARS, "../$a^{$", series={"$_$": range(len(HOSTILE))}, ticks=tuple(HOSTILE))
    return results(verdicts, solves, [bars], name="<b>50%_$x|", failures=tuple(HOSTILE), notes=tuple(HOSTILE))


def transition(*, repeats=20, sizes=(30,), seed=0):
    """Tight with probability 1 / (1 + exp(-6 (separation - 2 - size / 100)))."""
    rng = np.random.default_rng(seed)
    verdicts = []
    for size in sizes:
        for separation in np.arange(1.0, 3.6, 0.25).tolist():
            for repeat in range(repeats):
                lack = 2 + size / 100 - separation + rng.logistic() / 6
                gap = 1e-9 if lack < 0 else 0.05 * lack**2 + 2e-6
                judged = (
                    {"verdict": "gap", "gap_at_least": gap / 2} if lack > 0.05 else {"verdict": "undecided"}
                )
                row = verdict(f"balls {size} {separation} {repeat}", gap=gap, **(judged if lack > 0 else {}))
                verdicts.append({"size": size, "separation": separation} | row | {"repeat": repeat})
    return results(verdicts, swept={"case": ("size", "separation")})


def without_info(made):
    return replace(made, info=None)
