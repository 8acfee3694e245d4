"""`tightness list`."""

import json
import shutil
import textwrap
from pathlib import Path

import click

TOPICS = ("problems", "generators", "datasets", "formats", "suites", "solvers")
NAME_WIDTH = 22


@click.command("list")
@click.argument("topics", nargs=-1, type=click.Choice(TOPICS, case_sensitive=False), metavar="[TOPIC]...")
@click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Run this plug-in and list what it adds too.",
)
@click.option("--schema", is_flag=True, help="Print a JSON Schema of suites, for editors.")
def command(topics: tuple[str, ...], plugins: tuple[Path, ...], schema: bool) -> None:
    """List problems, generators, datasets, formats, suites and solvers."""
    from harness.plugins.loading import activate, read_plugin
    from harness.suite.editor_schema import editor_schema
    from harness.suite.inventory import SECTIONS

    activate([read_plugin(path) for path in plugins])
    if schema:
        click.echo(json.dumps(editor_schema(), indent=1))
        return
    width = max(shutil.get_terminal_size((110, 24)).columns, 60)
    for topic in topics or TOPICS:
        click.secho(topic, bold=True)
        for name, lines in SECTIONS[topic]():
            wrapped = [part for line in lines for part in textwrap.wrap(line, width - NAME_WIDTH - 1)]
            click.echo(f"  {name} ".ljust(NAME_WIDTH) + ("\n" + " " * NAME_WIDTH).join(wrapped))
