"""The arguments and errors that Unity's clients share, in our terms."""

import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from unity_gym._options import Build, SimulationKeywords
from unity_gym.errors import UnityError


def player_keywords(
    file_name: Build, worker_id: int, base_port: int | None, seed: int, no_graphics: bool
) -> SimulationKeywords:
    """Return the options for these arguments. Without `base_port`, a build gets a free port."""
    if file_name is None and base_port is None and worker_id:
        raise ValueError("The Editor has one port, so worker_id must be 0 without a file_name.")
    return {
        "port": None if base_port is None else base_port + worker_id,
        "seed": operator.index(seed) % 2**31,  # the clients take negative ones too
        "graphics": not no_graphics,
    }


@contextmanager
def raising(
    exceptions: Mapping[type[UnityError], type[Exception]], is_closed: bool = False
) -> Iterator[None]:
    """Raise our errors as a client's exceptions, with the same message. The first match counts."""
    if is_closed:
        raise exceptions[UnityError]("This environment is closed. Make a new one.")
    try:
        yield
    except UnityError as error:
        kind = next(theirs for ours, theirs in exceptions.items() if isinstance(error, ours))
        raise kind(str(error)) from error
