"""Gymnasium's and PettingZoo's own API checkers."""

import importlib
import io
import warnings
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import gymnasium

from unity_gym._envs.aec_env import UnityAECEnv
from unity_gym._envs.parallel_env import UnityParallelEnv
from unity_gym._envs.single_env import UnityEnv
from unity_gym._envs.vector_env import UnityVectorEnv
from unity_gym._options import Build
from unity_gym._results.findings import Finding
from unity_gym.errors import SceneError

_MAX_MESSAGE_LENGTH = 300  # some quote a whole observation


class Checker(NamedTuple):
    """A library's function, and the class that it is run on."""

    module: str
    function: str
    arguments: dict[str, Any]
    kind: type[Any]

    @property
    def name(self) -> str:
        """The checker and the class, for messages."""
        return f"{self.module.partition('.')[0]}'s {self.function} on {self.kind.__name__}"

    def findings(self, build: Build, keywords: dict[str, Any]) -> list[Finding]:
        """Run the checker on a new env, and return its failure, if any."""
        # They print, and their warnings are advice on style that no Unity scene could follow.
        with redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Imported late: pettingzoo.test loads pytest and pygame where they are installed.
            check = getattr(importlib.import_module(self.module), self.function)
            try:
                with self.kind(build, **keywords) as env:
                    check(env, **self.arguments)
            except (AssertionError, ValueError, gymnasium.error.Error, SceneError) as error:
                message = " ".join(str(error).split())[:_MAX_MESSAGE_LENGTH] or repr(error)
                return [Finding("api", f"{self.name} failed: {message}")]
        return []


_PARALLEL = Checker("pettingzoo.test", "parallel_api_test", {"num_cycles": 100}, UnityParallelEnv)
CHECKERS: dict[type[Any], Checker] = {
    UnityEnv: Checker(
        "gymnasium.utils.env_checker", "check_env", {"skip_render_check": True}, UnityEnv
    ),
    UnityVectorEnv: _PARALLEL,  # Gymnasium has no checker for vector envs
    UnityParallelEnv: _PARALLEL,
    UnityAECEnv: Checker("pettingzoo.test", "api_test", {"num_cycles": 100}, UnityAECEnv),
}
