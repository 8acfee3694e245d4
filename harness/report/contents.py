"""What a report says, and in which order."""

from collections.abc import Sequence
from dataclasses import replace

from harness.data.wording import counted
from harness.report import tables
from harness.report.combined import Runs, combined, compared, overview
from harness.report.comparison import differences
from harness.report.document import Block, Document, Views, bullets
from harness.report.figures.charts import Chart
from harness.report.figures.exhibits import exhibits
from harness.report.figures.gaps import certified_gaps, how_drawn, ladders
from harness.report.figures.solvers import solver_charts
from harness.report.figures.sweeps import sweep_charts
from harness.report.findings import headline, skips
from harness.report.gate import failed_instances, gate, what_failed
from harness.report.instances import by_name, instances_table, optima_table, views
from harness.report.phase_transition import crossings_table, swept_cases
from harness.report.published import disagreements, published_count, published_table
from harness.report.ranking import accuracy_table, ranking_table, rankings
from harness.report.rows import Run, tally
from harness.report.terms import terms
from harness.report.text import Link, Message
from harness.results import SOLVES, VERDICTS

PROOFS = Message(
    "A verdict's proof is its certificate, a file in `certificates/`. To recheck them all, without a solver, "
    "install tightness-harness and run `tightness verify .` in the run's folder."
)


class Contents:
    """The charts are ready at once, so that they can be drawn while `document` sets the tables."""

    def __init__(self, runs: Run | Runs) -> None:
        self.runs = _with_anchors({"": runs} if isinstance(runs, Run) else runs)
        run = self.runs[""] if isinstance(runs, Run) else combined(self.runs)
        self.run, self.rankings, self.cases = run, rankings(run), swept_cases(run)
        self.sweeps = sweep_charts(self.cases, how_drawn(run.verdicts))
        self.gaps = certified_gaps(run) + ladders(run)
        self.solvers = solver_charts(run, self.rankings)
        self.solutions = exhibits(run)
        self.charts: list[Chart] = self.gaps + self.solvers + self.solutions + self.sweeps

    def document(self) -> Document:
        run, runs = self.run, self.runs
        comparisons, instances = compared(runs), by_name(runs)
        solves = tables.every_solve(run, self._files(SOLVES))
        each = Views(views(instances, failed_instances(runs)), next(iter(solves), None))
        sections: dict[str, Sequence[Block]] = {
            "What failed": what_failed(runs),
            "Runs": overview(runs, comparisons) if len(runs) > 1 else [],
            "Verdicts": [
                *tables.verdict_counts(run, "verdicts", "Verdicts by problem", by="problem"),
                *published_count(run.verdicts),
                *bullets(disagreements(run.verdicts)),
                *published_table(run),
                *tables.undecided(run),
            ],
            "Where tightness breaks": [*self.sweeps, *crossings_table(self.cases)],
            "Proofs": [*self._proofs(), *tables.every_verdict(run, self._files(VERDICTS)), *self.gaps],
            "Instances": instances_table(instances),
            "Solvers": [
                *ranking_table(run, self.rankings),
                *bullets(skips(run)),
                *accuracy_table(run, self.rankings),
                *tables.heuristics(run),
                *tables.unsolved(run),
                *self.solvers,
            ],
            "Solutions": self.solutions,
            "Terms": terms(runs.values()),
            "Details": [
                *tables.verdict_counts(run, "cases", "Verdicts by case", by="case"),
                *optima_table(instances),
                *tables.measures(run),
                *solves,
                *([each] if instances else []),
            ],
            "Environment": [*tables.environment(runs), *bullets(run.info.notes)],
        }
        outcome = (
            f"{counted(len(instances), 'instance')}, "
            f"{counted(len(run.solves), 'solve')}: {tally(run.solves, 'status') or 'none'}."
        )
        between = [differences(found.regressions) for found in comparisons.values()]
        shown = {title: blocks for title, blocks in sections.items() if blocks}
        return Document(run.info.name, gate(runs, between), headline(run.verdicts), outcome, shown)

    def _files(self, name: str) -> list[Link]:
        return [
            Link(f"{name} ({own})" if own else name, run.files[name])
            for own, run in self.runs.items()
            if name in run.files
        ]

    def _proofs(self) -> list[str]:
        certificates = [row["certificate"] for row in self.run.verdicts if row["certificate"]]
        absent = sum(not isinstance(name, Link) for name in certificates)
        note = f"Of the {len(certificates):,} certificates, {absent:,} cannot be reached from this report."
        return [PROOFS, *[note] * bool(absent)] if certificates else []


def _with_anchors(runs: Runs) -> Runs:
    """An instance has one view, whichever runs it is in."""
    rows = (row for run in runs.values() for row in (*run.verdicts, *run.solve_rows))
    names = dict.fromkeys(row["instance"] for row in rows)
    anchors = {name: f"#instance-{number}" for number, name in enumerate(names, 1)}
    return {name: replace(run, anchors=anchors) for name, run in runs.items()}
