import os
from pathlib import Path

import pytest
from hypothesis import settings

for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public files with known answers, which are not part of the project."""
    folder = os.environ.get("TIGHTNESS_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TIGHTNESS_TEST_DATA names no folder")
    return Path(folder).resolve()
