import pytest

from biasbound.support.advice import as_flag, options_spelled


@pytest.fixture(autouse=True)
def flags():
    """Messages name options as the command does."""
    with options_spelled(as_flag):
        yield


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
