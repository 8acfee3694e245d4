"""The command line. Each command lives in its own module and imports its work late."""

import atexit
import gc
import sys
from difflib import get_close_matches
from importlib import import_module
from io import BufferedWriter, FileIO, TextIOWrapper
from typing import Any, TextIO

import click

from harness.errors import InputError, unknown

COMMANDS = ("run", "check", "report", "compare", "export", "verify", "search", "list")
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
YOUNG_OBJECTS = 20_000  # between collections; at Python's 700, imports spend a tenth of their time in them


def _is_mistyped_command(args: list[str]) -> bool:
    """A suite is followed by options only, so a second word shows that the first was meant as a command."""
    words = [arg for arg in args[:2] if not arg.startswith("-")]
    return len(words) == 2 and bool(get_close_matches(words[0].lower(), COMMANDS))


class Commands(click.Group):
    """Takes anything that is no command as the arguments of `run`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        command: click.Command = import_module(f"harness.cli.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*COMMANDS, "-h", "--help", "--version"):
            if _is_mistyped_command(args):
                raise InputError(unknown("command", args[0], COMMANDS))
            args = ["run", *args]
        return super().parse_args(ctx, args)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tightness-harness")
def tightness() -> None:
    """Prove convex relaxations tight, or not, and benchmark the solvers on the way.

    `tightness SUITE` is short for `tightness run SUITE`; try `tightness smoke`.

    Exit codes: 0 all checks hold; 1 a check failed; 2 bad suite, data or usage; 130 interrupted.
    """
    if (context := click.get_current_context()).invoked_subcommand == "verify":
        return  # the checker loads as little of our code as it can, and takes NumPy as it is
    from harness import startup

    startup.trim_imports()
    if context.invoked_subcommand == "check":
        startup.begin()  # its executor finishes this, before the first solve
        context.call_on_close(startup.finish)


class _Pipe(FileIO):
    """Output whose reader may leave early, as `head` does. The command goes on to its own exit code."""

    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


def _forgiving(stream: TextIO) -> TextIO:
    if stream in (sys.__stdout__, sys.__stderr__) and stream is not None and not stream.isatty():
        pipe = BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
        stream = TextIOWrapper(pipe, stream.encoding, line_buffering=True)
    if isinstance(stream, TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # a name need not fit the terminal's encoding
    return stream


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # no last collection of all that was imported
    sys.stdout, sys.stderr = _forgiving(sys.stdout), _forgiving(sys.stderr)
    try:
        sys.exit(tightness.main(prog_name="tightness", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(EXIT_BAD_INPUT)
    except InputError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(EXIT_BAD_INPUT)
    except click.Abort:
        click.echo("interrupted", err=True)
        sys.exit(EXIT_INTERRUPTED)
