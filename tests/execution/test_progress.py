import io
import sys

import pytest

from harness.execution.progress import displayed
from tests.running.suites import wait_for


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(("kind", "end"), [(Terminal, " \r"), (Notebook, " \r"), (io.StringIO, "]\n")])
def test_a_screen_has_its_line_erased_and_a_log_keeps_it(kind, end, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    with displayed(after=0.05) as progress:
        progress.begin("solving", 9)
        progress.advance(2)
        wait_for(lambda: "solving: 2 of 9 [####   " in stream.getvalue(), seconds=30)
    assert stream.getvalue().endswith(end)


def test_quick_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := Terminal())
    with displayed(after=1000) as progress:
        progress.begin("solving")
    assert stream.getvalue() == ""
