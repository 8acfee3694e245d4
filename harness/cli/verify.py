"""`tightness verify`"""

from collections import Counter
from pathlib import Path

import click


@click.command("verify")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--plugin", "plugins", multiple=True, metavar="FILE", help="Run this file to define its problem."
)
@click.option("--verbose", "-v", is_flag=True, help="Print what each certificate proves.")
def command(path: Path, plugins: tuple[str, ...], verbose: bool) -> int:
    """Recheck one certificate, or all of a run's, in ball arithmetic and without any solver."""
    from harness.verify.folder import Result, verify

    if plugins:
        from harness.plugins.loading import activate, read_plugin

        activate([read_plugin(plugin) for plugin in plugins])
    counts: Counter[Result] = Counter()
    for check in verify(path):
        counts[check.result] += 1
        if check.result is Result.FAILS or verbose or path.is_file():
            line = f"{check.result.value}: {check.what}: {check.detail}".removesuffix(": ")
            click.echo("".join(letter if letter.isprintable() else " " for letter in line))
    summary = f"certificates: {counts[Result.HOLDS]} hold, {counts[Result.FAILS]} fail"
    unproved = counts[Result.NOT_RIGOROUS]
    click.echo(
        summary + (f"; rows that claim no rigorous proof, not checked: {unproved}" if unproved else "")
    )
    return int(counts[Result.FAILS] > 0 or not counts)
