from contextlib import ExitStack, closing

import pytest

from tests.connection.transport.peers import listen


@pytest.fixture
def own():
    """Return a function that has its argument closed after the test, and returns it."""
    with ExitStack() as stack:
        yield lambda resource: stack.enter_context(closing(resource))


@pytest.fixture
def listener(own):
    return own(listen())
