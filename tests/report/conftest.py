import pytest

from harness.report import write_report
from tests.report import made


@pytest.fixture(scope="session")
def hostile_report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    write_report(made.stored(made.hostile(), folder), folder)
    return folder
