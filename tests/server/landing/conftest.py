import pytest

from tests.server.test_disk import disk  # noqa: F401 - a fixture
from tests.support.repositories import make_repository


@pytest.fixture
def repository(machine):
    return make_repository(machine)
