import pytest

from tools.release import unpacked_release


@pytest.fixture(scope="session")
def release():
    """A folder with the release's package."""
    try:
        with unpacked_release() as folder:
            yield folder
    except LookupError as error:
        pytest.skip(str(error))
