import pytest

from tests.end_to_end.mono.conftest import recorded  # noqa: F401
from tests.ray_cluster import local_cluster


@pytest.fixture(scope="module")
def cluster():
    """A head with no CPU, and two nodes with two each."""
    with local_cluster([0, 2, 2]) as nodes:
        yield nodes
