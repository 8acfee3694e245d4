import textwrap

import pytest

from harness.errors import InputError
from harness.plugins.loading import activate
from harness.suite.loading import load_suite


@pytest.fixture(autouse=True)
def no_plugin_outlives_its_test():
    yield
    activate([])


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load a suite from its text, as s.yaml in the working folder."""
    monkeypatch.chdir(tmp_path)

    def loaded(text):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return load_suite("s.yaml")

    return loaded


@pytest.fixture
def refusal(load):
    def message(text):
        with pytest.raises(InputError) as caught:
            load(text)
        return str(caught.value)

    return message
