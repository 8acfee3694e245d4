import pytest

from tests.data.reading import read


@pytest.fixture
def saved(tmp_path):
    def save(contents, name="table.csv", **keys):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return read(path, **keys)

    return save
