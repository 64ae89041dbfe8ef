import pytest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One folder serves all of a property's examples."""
    return tmp_path_factory.mktemp("models")
