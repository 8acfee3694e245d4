"""What each instance is, what is proved about it, and on what evidence."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from harness.data.wording import counted
from harness.errors import printable
from harness.proof.evidence import Role
from harness.proof.tree import Verdict
from harness.report.document import Cells, Facts, ReportTable, View, table
from harness.report.findings import misses_expectation, tolerances
from harness.report.numbers import bracket, downward, gap_of, has_bracket, nearest, upward
from harness.report.rows import Row, Run, grouped, having, is_number, largest, parameters, setting, text
from harness.report.tables import OUTWARD, copied
from harness.report.terms import OF_A_PLUGIN, PROBLEMS
from harness.report.text import Link, Message, first, shortened
from harness.results import Agreement, InstanceInfo
from harness.results.layout import RESOLVED

SOURCES = {"file": "the file", "dataset": "the dataset", "generator": "the generator"}
DATA_COLUMNS = (*SOURCES, "rows", "cols", "preprocess")
PREPROCESSED = {"center": "centred", "standardize": "standardised"}
PROGRAMS = ("lp", "qp", "sdp", "model")
COMPILED = ("sdp", "model", "polynomial")  # their stored matrix has no shape that a reader would know
FINDINGS = {  # a program's measures that list names with numbers, and what those numbers are
    "active_constraints": ("Active constraints", "multiplier"),
    "conflict": ("Conflict", "weight"),
    "ray": ("Ray", "direction"),
}
AGREEMENTS = {
    Agreement.INSIDE: "which the proof allows",
    Agreement.OUTSIDE: "which the proof rules out",
    Agreement.UNCHECKED: "which nothing here checks",
}
NAMED_NUMBER = re.compile(r": (-?[\d.]+(?:e[-+]\d+)?)(?:; |$)")
MOST_LINES, LONGEST_LINE = 50, 900
MOST_ANGLES = 12

Lines = dict[str, Sequence[str]]


class InstanceRows:
    """The rows of one instance in one run."""

    def __init__(self, run: Run, name: str, verdicts: Sequence[Row], solves: Sequence[Row]) -> None:
        self.run, self.name, self.verdicts, self.solves = run, name, verdicts, solves
        self.row = (verdicts or solves)[0]
        self.info = run.instances.get(name, InstanceInfo())
        self.data, self.parameters = self._data(), self._parameters()
        # Until a polynomial problem's relaxation is built, `order` only counts its monomials.
        has_order = self.row["problem"] != "polynomial" or having(solves, "role", Role.RELAXATION)
        self.size = nearest(largest(solves, "order"), 9) if has_order else ""

    def _data(self) -> str:
        row = self.row
        sources = [f"{words} {cell}" for key, words in SOURCES.items() if (cell := text(row.get(key, "")))]
        if (self.info.program and row["problem"] not in COMPILED) or "matrix" in self.info.keys:
            sources = ["written out"]
        preprocessed = PREPROCESSED.get(row.get("preprocess", ""), "")
        return ", ".join(filter(None, (*sources, self._shape(), preprocessed)))

    def _shape(self) -> str:
        problem, rows, cols = (self.row.get(key) for key in ("problem", "rows", "cols"))
        if problem in COMPILED or not (is_number(rows) and is_number(cols) and (rows or cols)):
            return ""
        rows, cols = int(self.row["rows"]), int(self.row["cols"])
        if problem in ("lp", "qp"):
            return f"{counted(rows, 'constraint')} on {counted(cols, 'variable')}"
        if problem == "spectral_clustering":
            return f"a graph of {counted(rows, 'node')}"
        return f"{counted(rows, 'row')} by {counted(cols, 'column')}"

    def _parameters(self) -> str:
        columns = [
            key for key in (*parameters(self.run), "seed") if key in self.row and key not in DATA_COLUMNS
        ]
        lists = [f"{key} = {cell}" for key, cell in self.info.keys.items() if key != "matrix"]
        repeat = setting([self.row], ["repeat"] if self.row["repeat"] else [])
        return ", ".join(filter(None, (setting([self.row], columns), *lists, repeat)))

    @property
    def summary(self) -> str:
        """Return, for instance, "sdp: gap, cuts: tight"."""
        return ", ".join(
            f"{relaxation}: {' and '.join(dict.fromkeys(row['verdict'] for row in rows))}"
            for (relaxation,), rows in grouped(self.verdicts, "relaxation").items()
        )

    def statement(self) -> Facts:
        problem = self.row["problem"]
        lines: Lines = {
            "Problem": [f"{problem}: {PROBLEMS.get(problem, OF_A_PLUGIN)}"],
            "Case": [self.row["case"]] if self.row["case"] != self.name else [],
            "Data": [self.data, self.info.keys.get("matrix", ""), *map(Message, self.info.notes)],
            **{words.capitalize(): first(own, MOST_LINES) for words, own in self.info.program.items()},
            "Parameters": [self.parameters],
            "Size": [self.size],
        }
        if not self.run.instances and RESOLVED in self.run.files:  # a run of an earlier release
            lines["As written"] = [Link(RESOLVED, self.run.files[RESOLVED])]
        return _facts("What it is", lines)

    def evidence(self, row: Row, run_name: str) -> Facts:
        verdict, has_optima = row["verdict"], is_narrowed(row)
        rigorous = row["proof"] == "rigorous" and verdict != Verdict.CONTRADICTION
        lead = "Shown numerically" if row["proof"] == "numerical" else "Proved" if rigorous else "Found"
        maximum = "maximum" if row["sense"] == "max" else "minimum"
        is_ray = verdict == Verdict.INFEASIBLE and math.inf in (row["lower"], -row["upper"])
        agreement = AGREEMENTS.get(row["published_check"])
        point, bound = _route(row["point_source"]), _route(row["bound_source"])
        lines: Lines = {
            lead: [_claim(row, maximum)],
            "Expected": [row["expect"]] if misses_expectation(row) else [],
            "What is missing" if verdict == Verdict.UNDECIDED else "Why": [Message(row["message"])],
            f"The problem's {maximum}": [_between(row, "optimum_")] if has_optima else [],
            f"The relaxation's {maximum}": [_between(row, "relaxed_")] if has_optima else [],
            "Point and ray from" if verdict == Verdict.UNBOUNDED else "Point from": [point],
            "Farkas ray from" if is_ray else "Bound from": [bound],
            "Problem bounded by": [self.hard_bound(row)],
            **self._findings(row),
            "Angles": _angles(self.info.angles) if rigorous else [],
            "Published": [f"{row['published']}, {agreement}"] if agreement else [],
            "Certificate": [row["certificate"] or "none, since there is no evidence"],
        }
        component = f", component {row['component']}" if row["component"] else ""
        return _facts(f"{row['relaxation']}{component}{f' ({run_name})' * bool(run_name)}: {verdict}", lines)

    def hard_bound(self, row: Row) -> str:
        """Name the solve that bounds the problem itself more closely than this relaxation does."""
        end = "upper" if row["sense"] == "max" else "lower"
        if not is_narrowed(row) or row[f"optimum_{end}"] == row[end]:
            return ""
        for solve in self.solves:
            is_other = solve["role"] == Role.EXACT or solve["relaxation"] != row["relaxation"]
            if is_other and solve["component"] == row["component"] and solve[end] == row[f"optimum_{end}"]:
                if is_number(nodes := solve.get("nodes", math.nan)):
                    return f"branch and bound, in {counted(int(nodes), 'node')}"
                if is_number(pieces := solve.get("pieces", math.nan)):
                    return f"a sum over {counted(int(pieces), 'piece')}"
                return _route(_source(solve))
        return ""

    def _findings(self, row: Row) -> Lines:
        """Return the active constraints, the conflict or the ray of the solve that the verdict rests on."""
        if row["problem"] not in PROGRAMS or row["verdict"] == Verdict.CONTRADICTION:
            return {}
        source = row["bound_source" if row["verdict"] == Verdict.INFEASIBLE else "point_source"]
        solve = next((solve for solve in self.solves if _source(solve) == source), {})
        lines: Lines = {
            title: NAMED_NUMBER.sub(rf", with {noun} \1\n", listed).splitlines()
            for name, (title, noun) in FINDINGS.items()
            if (listed := text(solve.get(name, "")))
        }
        return lines | ({"Active constraints": ["none"]} if solve.get("active") == 0 else {})


def by_name(runs: Mapping[str, Run]) -> dict[str, dict[str, InstanceRows]]:
    """Return each instance as each run has it."""
    found: dict[str, dict[str, InstanceRows]] = {}
    for name, run in runs.items():
        verdicts, solves = grouped(run.verdicts, "instance"), grouped(run.solve_rows, "instance")
        for key in verdicts | solves:
            instance = InstanceRows(run, key[0], verdicts.get(key, []), solves.get(key, []))
            found.setdefault(instance.name, {})[name] = instance
    return found


def views(instances: Mapping[str, Mapping[str, InstanceRows]], failed: Collection[str]) -> list[View]:
    """Those that `failed` come first, since Markdown and LaTeX have room for few."""

    def view(name: str) -> View:
        own = instances[name]
        statements = {run: instance.statement() for run, instance in own.items()}
        some = next(iter(statements.values()))
        if all(statement == some for statement in statements.values()):
            facts = [some]
        else:
            facts = [_facts(f"{one.title} in {run}", one.lines) for run, one in statements.items()]
        facts += [one.evidence(row, run) for run, one in own.items() for row in one.verdicts]
        return View(
            printable(name), next(iter(own.values())).run.anchors[name], printable(_summary(own)), facts
        )

    return list(map(view, sorted(instances, key=lambda name: name not in failed)))


def instances_table(instances: Mapping[str, Mapping[str, InstanceRows]]) -> list[ReportTable]:
    def cells(own: Mapping[str, InstanceRows]) -> Cells:
        last = list(own.values())[-1]
        return {
            **copied(last.run, {**last.row, "component": ""}, "instance"),
            "Finding": _summary(own),
            "Problem": last.row["problem"],
            "Data": last.data,
            "Parameters": last.parameters,
            "Size": last.size,
        }

    caption = "Finding gives the verdict on each relaxation."
    return table("instances", "Every instance", caption, map(cells, instances.values()))


def optima_table(instances: Mapping[str, Mapping[str, InstanceRows]]) -> list[ReportTable]:
    cells = (
        copied(instance.run, row, "instance", "verdict")
        | {"Run": run, "Relaxation": row["relaxation"]}
        | dict(zip(("Problem lower", "Problem upper"), _ends(row, "optimum_"), strict=True))
        | dict(zip(("Relaxed lower", "Relaxed upper"), _ends(row, "relaxed_"), strict=True))
        | {"Bounded by": instance.hard_bound(row)}
        for own in instances.values()
        for run, instance in own.items()
        for row in filter(is_narrowed, instance.verdicts)
    )
    caption = (
        "Where more is proved than the bracket: the optimum of the problem and that of its relaxation, each "
        f"by itself, and what bounds the problem more closely than the relaxation does. {OUTWARD}"
    )
    return table("optima", "The two optima", caption, cells)


def is_narrowed(row: Row) -> bool:
    """Return whether either optimum by itself is known better than the bracket says."""
    if row["verdict"] not in (Verdict.GAP, Verdict.UNDECIDED):
        return False
    ends = ((row[f"{own}_{end}"], row[end]) for own in ("optimum", "relaxed") for end in ("lower", "upper"))
    return any(is_number(own) and own != end for own, end in ends)


def _summary(own: Mapping[str, InstanceRows]) -> str:
    return "; ".join(f"{one.summary} ({run})" if run else one.summary for run, one in own.items())


def _facts(title: str, lines: Mapping[str, Sequence[str]]) -> Facts:
    shown = {label: [shortened(one, LONGEST_LINE) for one in own if one] for label, own in lines.items()}
    return Facts(printable(title), {label: own for label, own in shown.items() if own})


def _source(solve: Row) -> str:
    return f"{solve['program']}/{solve['solver']}"


def _route(source: str) -> str:
    """Return "lloyd" for "lloyd/lloyd"."""
    program, _, solver = source.partition("/")
    return program if program == solver else source


def _ends(row: Row, prefix: str = "") -> tuple[str, str]:
    return bracket(row[f"{prefix}lower"], row[f"{prefix}upper"])


def _between(row: Row, prefix: str) -> str:
    return "[{}, {}]".format(*_ends(row, prefix))


def _claim(row: Row, maximum: str) -> str:
    """Return what the verdict says of this instance, and no more."""
    verdict = row["verdict"]
    if verdict == Verdict.CONTRADICTION:
        return "The evidence contradicts itself, so nothing is proved."
    if not has_bracket(row):
        rises = "rises" if maximum == "maximum" else "falls"
        is_empty = verdict == Verdict.INFEASIBLE
        return "No point meets all the constraints." if is_empty else f"The objective {rises} without limit."
    if verdict == Verdict.UNDECIDED and not (is_number(row["lower"]) or is_number(row["upper"])):
        return "Neither end of the bracket."
    lower, upper = _ends(row)
    both = f"The {maximum} of the problem and that of the relaxation"
    if verdict == Verdict.TIGHT and lower == upper:
        return f"{both} are both {lower}."
    both += f" lie in [{lower}, {upper}]."
    most = f"at most {gap_of(row)}" if is_number(row["gap"]) else ""
    if verdict == Verdict.TIGHT:
        return f"{both} The gap is {most}; the tolerance is {tolerances([row])}."
    if verdict == Verdict.GAP:
        least = f"at least {downward(row['gap_at_least'])}"
        return f"{both} They differ: the gap is {' and '.join(filter(None, (least, most)))}."
    return f"{both} The gap is {most}, and may be zero." if most else both


def _angles(groups: Sequence[tuple[int, int, float]]) -> list[str]:
    """Components that are proved singly share a line if they are many."""
    alone = [(number, sine) for number, last, sine in groups if number == last and sine < 1]
    sines = [f"PC{number} {upward(sine)}" for number, sine in alone]
    if len(alone) > MOST_ANGLES:
        sines = [f"{upward(max(sine for _, sine in alone))} for {len(alone):,} components"]
    lines = [f"The sine of the angle to the true component is at most: {', '.join(sines)}."] if alone else []
    for number, last, sine in groups:
        if last > number:
            within = f", to a sine of at most {upward(sine)}" if sine < 1 else ""
            lines.append(
                f"PC{number} to PC{last} could not be told apart, and are bounded only together{within}."
            )
        elif sine >= 1:
            lines.append(f"No angle is proved for PC{number}.")
    return first(lines, MOST_LINES)
