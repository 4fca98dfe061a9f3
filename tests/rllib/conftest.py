import pytest

from tests.ray_cluster import local_cluster

pytest.register_assert_rewrite(
    "tests.end_to_end.mono.journal", "tests.end_to_end.mono.play_by_name"
)


@pytest.fixture(scope="session")
def cluster():
    """Two nodes of one CPU each, with this process connected."""
    with local_cluster([1, 1]) as nodes:
        yield nodes
