import pytest

from tests.real.recording import RecordedBuild

pytest.register_assert_rewrite(
    "tests.real.journal", "tests.real.named", "tests.real.play", "tests.real.rows"
)


@pytest.fixture(scope="session")
def recorded(real_player, tmp_path_factory):
    """A function from a scene's name to a `RecordedBuild` of it."""

    def build(scene, version="4.0.0", last_args=()):
        folder = tmp_path_factory.getbasetemp()
        return RecordedBuild(real_player(scene, version), folder, last_args)

    return build
