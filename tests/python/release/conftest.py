import pytest
from support.wine import Wine


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    system = Wine(tmp_path_factory.mktemp("wine"))
    yield system
    system.close()
