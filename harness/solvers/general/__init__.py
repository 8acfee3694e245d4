"""The native solver for the standard form with terms. It reads the form's structure and nothing else."""

from harness.errors import InputError, unknown
from harness.forms.semidefinite import Semidefinite
from harness.forms.solution import Solution
from harness.solvers.protocol import Settings

OPTIONS = ("max_iterations",)
# These are imported late, and only by the forms that need them.
IMPORTS = (f"{__name__}.admm", f"{__name__}.burer_monteiro", "scipy.linalg.lapack", "scipy.sparse", "qdldl")


def solve(form: Semidefinite, settings: Settings, start: Solution | None = None) -> Solution:
    """Solve `form`. `start` solved a form that differs from it in its linear rows.

    Or else it has a point and multipliers of this form's shapes, and the `state` of a similar one.
    """
    from harness.forms.terms import EqualDiagonal
    from harness.solvers.general.admm import run_admm
    from harness.solvers.general.burer_monteiro import run_burer_monteiro
    from harness.solvers.general.progress import Convergence
    from harness.solvers.general.scaled import Scaled

    scaled = Scaled(form)
    progress = Convergence(scaled, settings, min(iteration_limit(settings), form.most_steps))
    if form.k == 1 and form.terms == (EqualDiagonal(),):
        run_burer_monteiro(scaled, progress)
        return progress.solution(None)
    state = run_admm(scaled, progress, start)
    return progress.solution(state)


def iteration_limit(settings: Settings) -> float:
    for name in settings.options:
        if name not in OPTIONS:
            raise InputError(unknown("option of `native`", name, OPTIONS), key="options")
    if "max_iterations" not in settings.options:
        return float("inf")
    limit = settings.options["max_iterations"]
    if not isinstance(limit, int) or isinstance(limit, bool) or limit < 1:
        raise InputError(f"`max_iterations` is {limit!r}; give a whole number of at least 1", key="options")
    return limit
