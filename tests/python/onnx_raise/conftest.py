import pytest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Unlike tmp_path, it may be shared by the examples of a property test."""
    return tmp_path_factory.mktemp("raise")
