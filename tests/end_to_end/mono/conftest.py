import pytest

from tests.end_to_end.mono.recording import RecordedBuild

pytest.register_assert_rewrite(
    "tests.end_to_end.mono.groups",
    "tests.end_to_end.mono.journal",
    "tests.end_to_end.mono.play_by_name",
    "tests.end_to_end.mono.play",
    "tests.end_to_end.mono.rows",
    "tests.end_to_end.mono.play_async",
    "tests.end_to_end.mono.ticks",
)


@pytest.fixture(scope="session")
def recorded(real_player, tmp_path_factory):
    """A function from a scene's name to a `RecordedBuild` of it."""

    def build(scene, version="4.0.0", last_args=()):
        folder = tmp_path_factory.getbasetemp()
        return RecordedBuild(real_player(scene, version), folder, last_args)

    return build
