"""What the report's words mean. Each is defined here once, and a report lists those that it uses."""

import re
from collections.abc import Iterable, Mapping

from harness.report.document import Facts
from harness.report.rows import Run

PROBLEMS = {
    "pca": "find the k directions that capture the largest sum of squares; P is the projection on them",
    "sparse_pca": "find the direction with at most so many nonzeros that captures the largest sum of squares",
    "sparse_subspace": "find the k directions that capture most, less a penalty on the projection",
    "ica": "find the direction of the largest absolute excess kurtosis, once for each component",
    "kmeans": "split the points into k clusters with the least sum of squared distances to their centres",
    "spectral_clustering": "split a graph's nodes into k clusters with the least ratio cut or normalised cut",
    "lp": "a linear program",
    "qp": "a convex quadratic program",
    "svm": "train a support vector machine, with the least |w|^2 / 2 + C times the sum of hinge losses",
    "histogram": "find the probabilities under which the counts are most likely",
    "sdp": "a semidefinite program in SDPA's form: the least c'x such that sum x_i F_i - F_0 is semidefinite",
    "model": "a convex CVXPY model",
    "polynomial": "a CVXPY model with a polynomial objective and constraints, and perhaps integer variables",
}
OF_A_PLUGIN = "a plug-in's problem"

BASICS = {
    "instance": "One problem, with its parameters, on one set of data. A suite's case makes one or many.",
    "relaxation": "A convex problem that allows all that the problem does, so its optimum is a bound.",
    "bracket": "Lower to Upper. One end is a feasible point's value and the other a proved bound, so the "
    "optima of the problem and of its relaxation both lie in it. An end that is not proved is infinite.",
    "gap": "The distance between those two optima, divided by the larger in magnitude. It is at most the "
    "bracket's relative width. A wide bracket does not show that there is a gap; only the verdict gap does.",
    "tolerance": "The widest bracket that counts as closed. It is relative, unless it is called absolute.",
    "certificate": "A file with the data and the proof of one verdict, which anyone can recheck.",
    "rigorous": "Rounding errors are bounded, so the claim is a theorem about the stored data.",
    "size": "The side of the relaxation's matrix. For a program that is solved as it is given, the number of "
    "its variables or of its scalar constraints, whichever is larger.",
}
NUMERICAL = {"numerical": "A value came from floating-point code, whose rounding errors are not bounded."}
VERDICTS = {
    "tight": "The bracket is within the tolerance. To that margin, the relaxation has the problem's optimum, "
    "and the point that was found is optimal.",
    "gap": "The relaxation is proved to promise more than the problem can reach, by more than the tolerance.",
    "undecided": "Neither tight nor gap was shown. The bracket holds, and nothing more is claimed.",
    "infeasible": "It is proved that no point meets all the constraints.",
    "unbounded": "It is proved that the objective improves without limit.",
    "contradiction": "Two pieces of evidence cannot both be true. Nothing is proved, and the run fails.",
}
RELAXATIONS = {
    "dual": "The Lagrangian dual. It is tight if strong duality holds.",
    "spectral": "Clustering relaxed to eigenvectors.",
    "sdp": "The problem's semidefinite relaxation.",
    "convex": "The problem without integrality.",
    "shor": "The semidefinite relaxation in the moments of degree up to two.",
    "rlt": "shor, with the product of every two linear inequalities.",
    "cuts": "The semidefinite relaxation, with triangle inequalities.",
    "lift": "The semidefinite relaxation in the moments of the user's own lifted vector.",
    "moment-N": "Level N of Lasserre's hierarchy.",
}
STATUSES = {
    "solved": "The answer, checked here, is as accurate as was asked, within a factor of 100.",
    "inaccurate": "The answer is less accurate than that, or its claim is not borne out.",
    "suboptimal": "A heuristic finished, and its point is not the best that is known.",
    "wrong": "The evidence refutes what the solver claimed.",
    "timeout": "It was stopped at the time limit.",
    "memory": "It was stopped at the memory limit.",
    "crashed": "Its process died.",
    "failed": "It raised an error, or gave no finite point.",
    "skipped": "It was not tried: the solver is missing or takes no such program, or no formula applies.",
}
SOLVES = {
    "solve": "One attempt at an instance, by one solver or method.",
    "program": "What was solved: a relaxation, or another route to the optimum, such as a heuristic.",
    "status": "How the solve ended, as judged from the point that came back.",
    "claimed": "The solver's own word for how it ended. It is never evidence.",
    "error": "How far the solve's objective can be from its program's optimum, relative to the larger of "
    "that and the cost's norm. For a method without a solver, how far it falls short of the best point.",
    "primal residual": "The worst relative violation of a constraint, or of an optimality condition.",
    "dual residual": "The same for the multipliers; or else, how far their bound is from the objective.",
    "seconds": "The time in the solver's own calls, or in a method that has no solver, without the proof.",
    "peak MB": "The most memory that a solve added to an idle worker, with its data.",
}
METHODS = {
    "native": "The harness's own solver.",
    "svd": "PCA by the singular value decomposition, as a cross-check.",
    "ritz": "PCA by Rayleigh-Ritz on Krylov subspaces, as a cross-check.",
    "lloyd": "Lloyd's algorithm for k-means.",
    "embedding": "Classical spectral clustering: k-means on the Laplacian's eigenvectors.",
    "fastica": "scikit-learn's FastICA.",
    "libsvm": "scikit-learn's SVC.",
    "active_set": "An active-set method that starts from an audited SVC's own multipliers, with no solver.",
    "given": "The clusters that the user gave.",
    "formula": "The optimum in closed form.",
    "closed_form": "A bound from a formula, with no solver.",
    "multipliers": "A bound from the multipliers of a local optimum, with no solver.",
    "low_rank": "A bound from a low-rank solution of the relaxation, with no outside solver.",
    "enumeration": "Trying every candidate.",
    "branch": "Branch and bound.",
    "pieces": "A bound that is the sum of those on disjoint pieces of the data.",
}
MEASURES = {
    "reconstruction_error": "The sum of squares that the components leave unexplained.",
    "reconstruction_excess": "That error, less the SVD's.",
    "subspace_error": "The sine of the largest angle to the SVD's subspace. It is measured, not proved.",
    "relaxed_rank": "The number of the relaxed matrix's eigenvalues above 1e-5 of the largest.",
    "support_size": "The number of columns that the point uses.",
    "support_recovery": "The share of the planted columns that are among the point's heaviest.",
    "kurtosis": "The component's excess kurtosis, with its sign.",
    "amari_error": "How far the unmixing is from the true one: 0 if they agree, and 1 at worst.",
    "recovery": "The share of points in their planted cluster. Even an optimal clustering can miss some.",
    "cuts": "The number of triangle inequalities in use.",
    "nodes": "The number of cases that branch and bound solved.",
    "pieces": "The number of disjoint pieces of the data whose bounds were added up.",
    "primal_feasibility": "The worst violation of a limit.",
    "dual_feasibility": "The worst multiplier of the wrong sign.",
    "stationarity": "How far the gradient of the Lagrangian is from zero.",
    "complementarity": "The sum of each multiplier times its constraint's slack.",
    "active": "The number of inequalities that hold with equality.",
    "active_constraints": "Constraints at their limits, with multipliers: the gain per unit of loosening.",
    "conflict": "Constraints that cannot all hold, with the weights that add them up to an impossibility.",
    "ray": "A direction in which the point stays feasible and the objective improves for ever.",
    "multiplier": "The multiplier of the constraint that the probabilities add up to 1.",
    "support_vectors": "The number of rows whose multiplier is not zero.",
    "misclassified": "The number of rows on the wrong side of the classifier.",
    "dimacs_1": "The relative residual of the dual's equations.",
    "dimacs_2": "How far the dual matrix is from semidefinite.",
    "dimacs_3": "The relative residual of the slack matrix.",
    "dimacs_4": "How far the slack matrix is from semidefinite.",
    "dimacs_5": "The relative difference between the primal and the dual objective.",
    "dimacs_6": "The relative inner product of the two matrices.",
}
NOT_OURS = "A plug-in's own."


def terms(runs: Iterable[Run]) -> list[Facts]:
    runs = list(runs)
    verdicts = [row for run in runs for row in run.verdicts]
    statuses = {row["status"] for run in runs for row in run.solve_rows}
    ours = (row["relaxation"] for row in verdicts if row["problem"] in PROBLEMS)
    rungs = {re.sub(r"\d+$", "N", name) for name in set(ours)}
    measures = {name: MEASURES.get(name, NOT_OURS) for run in runs for name in run.measures}
    groups = {
        "Brackets and proofs": BASICS | _among(NUMERICAL, {row["proof"] for row in verdicts}),
        "Kinds of verdict": _among(VERDICTS, {row["verdict"] for row in verdicts}),
        "Relaxations": _among(RELAXATIONS, rungs),
        "Solves": SOLVES | _among(STATUSES, statuses) if statuses else {},
        "Methods": _among(METHODS, {row["solver"] for run in runs for row in run.solve_rows}),
        "The problems' own measures": measures,
    }
    return [
        Facts(title, {term: [meaning] for term, meaning in meanings.items()})
        for title, meanings in groups.items()
        if meanings
    ]


def _among(meanings: Mapping[str, str], used: set[str]) -> dict[str, str]:
    return {term: meaning for term, meaning in meanings.items() if term in used}
