"""`tightness check PROBLEM FILE`. The flags are made from the keys of a case, of its data and of PROBLEM."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import click

from harness.errors import InputError

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

HELP = """Solve PROBLEM on one FILE, and prove how far from optimal the solution can be.

FILE may be the name of a bundled dataset. `tightness check PROBLEM --help` lists that problem's flags too.
Files are written only with --out and --plot.
"""
TRUTHS = ("true", "false")
ALIASES = {"solvers": ("--solver",)}
METAVARS = {"preprocess": "none|center|standardize", "decimal": ".|,", "matrix": "YAML", "program": "YAML"}
HELP_TEXTS = {
    "preprocess": "What is done to the columns first.",
    "relaxation": "Judge exactly these, and do not climb the ladder.",
    "solvers": "Use all of these, not the problem's own in turn.",
    "seconds": "The time limit of the whole check.",
    "memory_mb": "The memory limit of the data and of each solve.",
    "threads": "Limit BLAS to this many threads, and solve this many nodes at once.",
    "branch": "Go on to branch and bound if the ladder leaves the optimum open; that is the default.",
    "name": "The instance's name in the tables.",
    "generator": "Draw the data instead of reading a file; the generator's keys become flags.",
    "dataset": "A bundled dataset instead of a file.",
    "matrix": "An inline matrix, such as [[2, 0], [0, 1]].",
    "program": "An inline LP or QP, as a YAML mapping.",
}


class KeyOption(click.Option):
    """The flag of one key. Its text is left to the key's own validation, unless it is a list or YAML."""

    def __init__(self, key: str, field: "FieldInfo", number: int) -> None:
        types = set(_alternatives(field.annotation))
        flags = [f"-{key}"] * (len(key) == 1) + [_flag(key), *ALIASES.get(key, ())]
        self.key, self.is_list = key, types == {list}
        text = HELP_TEXTS.get(key, field.description)
        text = f"{text or ''} Several, as 2,3,4, give a table.".strip() if key == "k" else text
        if types == {bool}:
            both = f"{_flag(key)}/{_flag(f'no_{key}')}"
            super().__init__([both, f"key_{number}"], default=None, help=text)
        else:
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            metavar = (
                METAVARS.get(key) or "|".join(map(str, choices)) or ("A,B,..." if self.is_list else "VALUE")
            )
            super().__init__([*flags, f"key_{number}"], multiple=self.is_list, metavar=metavar, help=text)

    def read(self, given: Any) -> Any:
        if isinstance(given, bool):
            return given
        if self.key == "k" and not self.is_list and "," in given and not given.startswith(("[", "{")):
            return [entry.strip() for entry in given.split(",")]
        if not self.is_list:
            return self._structured(given)
        values = [
            self._structured(text if text.startswith(("[", "{")) else text.split(",")) for text in given
        ]
        entries = [entry for value in values for entry in (value if isinstance(value, list) else [value])]
        return [entry.strip() if isinstance(entry, str) else entry for entry in entries]

    def _structured(self, value: Any) -> Any:
        if not (isinstance(value, str) and value.startswith(("[", "{"))):
            return value
        import yaml

        from harness.suite.document import read_value

        try:
            return read_value(value)
        except yaml.YAMLError as error:
            cause = f"is not a YAML list or mapping: {getattr(error, 'problem', error)}"
            raise InputError(f"{_flag(self.key)}: `{value:.60}` {cause}") from None


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _alternatives(annotation: Any) -> Iterator[Any]:
    """Yield the types that a key may have, other than None; a tuple counts as a list."""
    origin = get_origin(annotation)
    if origin in (list, tuple, Sequence):
        yield list
    elif origin is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif getattr(origin, "__name__", "") in ("Union", "UnionType"):
        for member in get_args(annotation):
            yield from _alternatives(member)
    elif annotation is not type(None):
        yield origin or annotation


def _values_of(flag: str, args: Sequence[str]) -> list[str]:
    joined = [arg.removeprefix(f"{flag}=") for arg in args if arg.startswith(f"{flag}=")]
    return joined + [value for name, value in pairwise(args) if name == flag]


def _fields(args: Sequence[str]) -> dict[str, "FieldInfo"]:
    """Return the keys that these arguments may set: the problem's first, which win over any others."""
    from harness.checking.request import case_fields, problem_named
    from harness.data.catalog import FORMATS, format_by_suffix
    from harness.data.description import Bundled, Generated, InlineMatrix, InlineProgram, model_for
    from harness.plugins.loading import activate, read_plugin
    from harness.problems import PROBLEMS

    activate([read_plugin(path) for path in _values_of("--plugin", args)])
    known = {name.lower() for name in PROBLEMS.names()}
    named = [arg for at, arg in enumerate(args) if arg.lower() in known or (at == 0 and arg[:1] != "-")]
    groups = [problem_named(name).parameter_model.model_fields for name in named[:1]] + [case_fields()]
    formats = [*_values_of("--format", args), *filter(None, (format_by_suffix(Path(arg)) for arg in args))]
    if {"-h", "--help"} & set(args):
        formats = FORMATS.names()
    elif not formats or any(arg.startswith("--") for arg in args):
        formats += ["table", "xlsx", "npz"]  # so that a flag of another format gets its own error
    descriptions = [{"file": "", "format": name} for name in formats]
    descriptions += [{"generator": name} for name in _values_of("--generator", args)]
    groups += [model_for(description).model_fields for description in descriptions]
    groups += [model.model_fields for model in (Bundled, Generated, InlineMatrix, InlineProgram)]
    fields: dict[str, FieldInfo] = {}
    for group in groups:
        fields |= {key: field for name, field in group.items() if (key := field.alias or name) not in fields}
    return {key: field for key, field in fields.items() if key not in ("file", "limits")}


def _without_truths(args: Sequence[str], options: Sequence[click.Option]) -> list[str]:
    """Take `--header false` for `--no-header`, as a suite would spell it."""
    switches = {option.opts[0]: option for option in options if option.secondary_opts}
    result: list[str] = []
    for arg in args:
        if result and result[-1] in switches and arg.lower() in TRUTHS:
            result[-1] = result[-1] if arg.lower() == "true" else switches[result[-1]].secondary_opts[0]
        else:
            result.append(arg)
    return result


def _in_flags(message: str, options: Sequence[KeyOption]) -> str:
    """Respell the keys in a cure, such as `missing: drop`, as flags."""
    keys = "|".join(re.escape(option.key) for option in options)

    def flag(match: re.Match[str]) -> str:
        key, value = match.groups()
        if value in TRUTHS:
            return f"`{_flag(key if value == 'true' else f'no_{key}')}`"
        return f"`{_flag(key)} {value}`"

    return re.sub(f"`({keys}): ([^`]+)`", flag, message)


class CheckCommand(click.Command):
    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*ctx.meta.get(__name__, ()), *super().get_params(ctx)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [KeyOption(key, field, number) for number, (key, field) in enumerate(_fields(args).items())]
        ctx.meta[__name__] = options
        return super().parse_args(ctx, _without_truths(args, options))


def _given(options: Sequence[KeyOption], values: Mapping[str, Any]) -> dict[str, Any]:
    given = {option: values[str(option.name)] for option in options}
    return {option.key: option.read(value) for option, value in given.items() if value not in (None, ())}


@click.command("check", cls=CheckCommand, help=HELP)
@click.argument("problem")
@click.argument("file", required=False)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the tables, the certificates and the solution here.",
)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Draw the answer in this PNG, PDF or SVG file.",
)
@click.option("--plugin", multiple=True, metavar="FILE", expose_value=False, help="Run this plug-in first.")
@click.pass_context
def command(
    context: click.Context,
    /,
    problem: str,
    file: str | None,
    out: Path | None,
    plot: Path | None,
    **values: Any,
) -> None:
    from harness.checking.check import check

    options = context.meta[__name__]
    if plot is not None:
        from harness.checking.pictures import picture_file

        picture_file(plot, folder=out)
    try:
        checked = check(problem, file, out=out, **_given(options, values))
    except InputError as error:
        raise InputError(_in_flags(str(error), options), error.key) from None
    click.echo(_in_flags(str(checked), [option for option in options if option.key == "preprocess"]))
    if plot is not None:
        checked.plot(plot)
    if checked.interrupted:
        raise click.Abort
    if checked.failures:
        context.exit(1)
