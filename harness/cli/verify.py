"""`tightness verify`"""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harness.cli import EXIT_BAD_INPUT
from harness.errors import printable

if TYPE_CHECKING:
    from harness.verify.claims import Check

WORDS = {
    "HOLDS": "holds",
    "REFUTED": "refuted",
    "DAMAGED": "missing or damaged",
    "NOT_RIGOROUS": "not checked",
    "UNCHECKED": "not checked",
}


@click.command("verify")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--plugin", "plugins", multiple=True, metavar="FILE", help="Run this file to define its problem."
)
@click.option("--verbose", "-v", is_flag=True, help="Print what each certificate proves.")
def command(path: Path, plugins: tuple[str, ...], verbose: bool) -> int:
    """Recheck one certificate, or all of a run's, in ball arithmetic and without any solver.

    Exit codes: 0 nothing fails; 1 a claim is refuted, or a file is missing or damaged; 2 a rigorous claim
    could not be checked, as without its plug-in.
    """
    if plugins:
        from harness.plugins.loading import activate, read_plugin

        activate([read_plugin(plugin) for plugin in plugins])
    counts: Counter[str] = Counter()
    unchecked: Counter[str] = Counter()
    tolerances: Counter[tuple[float, float]] = Counter()
    for check in _checks(path):
        word = WORDS[check.result.name]
        counts[check.result.name] += 1
        if check.certificate and word == "holds":
            tolerances[check.certificate.tolerance, check.certificate.absolute_tolerance] += 1
        if check.fails or verbose or path.is_file():
            _say(f"{word}: {check.what}: {check.detail}")
        elif word == "not checked":
            unchecked[check.detail] += 1
    for reason, count in unchecked.items():
        _say(f"not checked ({count}): {reason}")
    for (relative, absolute), count in sorted(tolerances.items(), reverse=True):
        _say(
            f"tolerance {relative!r}{f', absolute_tolerance {absolute!r}' if absolute else ''}: {count} hold"
        )
    _say(_summary(counts))
    if counts["REFUTED"] or counts["DAMAGED"] or not counts:
        return 1
    return EXIT_BAD_INPUT if counts["UNCHECKED"] else 0


def _checks(path: Path) -> Iterable["Check"]:
    """One certificate needs nothing that reads a run's tables."""
    if path.suffix == ".json" and path.is_file():
        from harness.verify.claims import Checker

        return [Checker().check(path)]
    if path.is_dir() and not (path / "verdicts.csv").exists():  # a writer may have been killed halfway
        from harness.results.folder import settle

        settle(path)
    from harness.verify.folder import verify

    return verify(path)


def _summary(counts: Counter[str]) -> str:
    failures = {WORDS[name]: counts[name] for name in ("REFUTED", "DAMAGED") if counts[name]}
    summary = f"certificates: {counts['HOLDS']} hold, {sum(failures.values())} fail"
    if failures:
        summary += f" ({', '.join(f'{count} {word}' for word, count in failures.items())})"
    unchecked = counts["NOT_RIGOROUS"] + counts["UNCHECKED"]
    return summary + (f", {unchecked} not checked" if unchecked else "")


def _say(line: str) -> None:
    click.echo(printable(line))
