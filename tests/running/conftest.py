import pytest

import harness
from harness.plugins.loading import activate


@pytest.fixture(autouse=True)
def no_plugins_left():
    yield
    activate(())


@pytest.fixture
def run(tmp_path):
    """Run a suite into the test's one folder."""

    def run_suite(suite, **options):
        return harness.run(suite, **{"out": tmp_path / "out", "jobs": 1, "report": False, **options})

    return run_suite


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Return the (fault, process id) of every call of the faulty solver so far."""
    log = tmp_path / "calls.log"
    log.touch()
    monkeypatch.setenv("FAULTY_LOG", str(log))
    return lambda: [tuple(line.split()) for line in log.read_text().splitlines()]
