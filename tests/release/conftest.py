import pytest

from tools.release import unpacked_release


@pytest.fixture(scope="session")
def release():
    """A folder with the files of the release."""
    try:
        with unpacked_release() as folder:
            yield folder
    except LookupError as error:
        pytest.skip(str(error))
