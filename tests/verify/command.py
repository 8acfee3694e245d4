from click.testing import CliRunner

from harness.cli import tightness


def verify(path, *options):
    """Return the exit code and the output of `tightness verify`."""
    arguments = ["verify", str(path), *map(str, options)]
    result = CliRunner().invoke(tightness, arguments, standalone_mode=False, catch_exceptions=False)
    return result.return_value, result.output
