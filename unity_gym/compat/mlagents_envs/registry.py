"""The registry of Unity's example builds. It can be imported, and has none."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from unity_gym.compat.mlagents_envs.exception import UnityEnvironmentException


class UnityEnvRegistry(Mapping[str, Any]):
    """Any use of it raises `UnityEnvironmentException`."""

    def register(self, *_: Any) -> NoReturn:
        """Say that no build is downloaded."""
        raise UnityEnvironmentException(
            "unity_gym downloads no builds. Build the scene in Unity, and pass its path to "
            'UnityEnvironment. To try something at once, pass "builtin:balance".'
        )

    register_from_yaml = __getitem__ = register

    def __iter__(self) -> Iterator[str]:
        self.register()

    def __len__(self) -> int:
        self.register()


default_registry = UnityEnvRegistry()
