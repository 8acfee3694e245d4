"""What a report says, and in which order."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.report import numbers, solver_tables, verdict_tables
from harness.report.breaking import crossings_table, sweep_charts
from harness.report.charts import Chart
from harness.report.document import Block, Column, Content, Document, Section, Table, bullets, table
from harness.report.exhibits import exhibits
from harness.report.findings import headline, misses_expectation, skips
from harness.report.gap_charts import certified_gaps, ladders
from harness.report.heuristics import shortfalls
from harness.report.ranking import Contest, contests
from harness.report.rows import Run, grouped, tally
from harness.report.solver_charts import solver_charts
from harness.report.sweeps import Sweep, sweeps

ENVIRONMENT_NAMES = {"cpu": "CPU", "blas": "BLAS"}


@dataclass(frozen=True)
class Analysis:
    """What the figures need, and the figures. It comes first, so that drawing can start."""

    run: Run
    contests: Sequence[Contest]
    sweeps: Sequence[Sweep]
    general_charts: Sequence[Chart]
    sweep_charts: Sequence[Chart]

    @property
    def charts(self) -> list[Chart]:
        return [*self.general_charts, *self.sweep_charts]


def analyse(run: Run) -> Analysis:
    held, swept = contests(run), sweeps(run)
    general = [*certified_gaps(run), *ladders(run), *solver_charts(run, held), *exhibits(run.panels)]
    return Analysis(run, held, swept, general, sweep_charts(swept))


def compose(analysis: Analysis) -> Document:
    run = analysis.run
    solvers = [
        *solver_tables.ranking(run, analysis.contests),
        *solver_tables.accuracy(run, analysis.contests),
        *shortfalls(run),
    ]
    details = [*verdict_tables.by_case(run), *solver_tables.measures(run)]
    sections = [
        Section("Verdict", verdict_tables.overview(run)),
        Section("What failed", _failures(run)),
        Section("Solvers", solvers),
        Section("Where tightness breaks", [*analysis.sweep_charts, *crossings_table(analysis.sweeps)]),
        Section("Figures", analysis.general_charts),
        Section("Details", [*details, *verdict_tables.all_verdicts(run), *verdict_tables.all_solves(run)]),
        Section("Environment", [*_environment(run), *bullets(run.info.notes)]),
    ]
    failed = bool(run.info.failures) or any(map(misses_expectation, run.verdicts))
    shown = [section for section in sections if section.blocks]
    return Document(run.info.name, headline(run.verdicts), _outcome(run, failed), failed, shown)


def _outcome(run: Run, failed: bool) -> str:
    instances = numbers.counted(len(grouped(run.solves, "instance")), "instance")
    solves = (
        f"{instances}, {numbers.counted(len(run.solves), 'solve')}: {tally(run.solves, 'status') or 'none'}."
    )
    return f"The run failed its checks. {solves}" if failed else solves


def _failures(run: Run) -> list[Block]:
    found: list[Block] = [
        *bullets(run.info.failures),
        *verdict_tables.doubtful_verdicts(run),
        *verdict_tables.unsolved(run),
    ]
    return [*(found or ["Nothing failed."]), *bullets(skips(run))]


def _environment(run: Run) -> list[Table] | list[str]:
    facts = dict(run.info.environment)
    if not facts:
        return ["Not recorded: the folder has no run.json."]
    packages = ", ".join(f"{name} {version}" for name, version in facts.pop("packages", {}).items())
    items = [(ENVIRONMENT_NAMES.get(name, name.capitalize()), str(value)) for name, value in facts.items()]
    items += [("Timing repeats", str(run.info.timing_repeats)), ("Packages", packages)]
    columns: list[Column[tuple[str, str]]] = [
        Column("Item", lambda item: item[0], Content.TEXT),
        Column("Value", lambda item: item[1], Content.PROSE),
    ]
    return table("environment", "Machine and software", "", columns, items)
