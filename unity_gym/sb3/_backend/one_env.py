"""The base of our VecEnvs."""

from typing import Any

from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices


class OneEnvVecEnv(VecEnv):
    """A VecEnv whose rows belong to one env. Stable-Baselines3 expects an env for each row."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return this env's attribute once for each index: rows are not envs of their own."""
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set an attribute of this env, whatever the indices."""
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call a method of this env once, and return its result for each index.

        For `"action_masks"` that is the index's own row.
        """
        result = getattr(self, method_name)(*args, **kwargs)
        by_row = method_name == "action_masks"
        return [result[row] if by_row else result for row in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Return True for `Monitor`, since this env reports episodes itself, and else False."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _pop_seed_and_options(self) -> tuple[int | None, dict[str, Any]]:
        """Return what `seed` and `set_options` have left for the next reset."""
        seed, options = self._seeds[0], self._options[0]
        self._reset_seeds()
        self._reset_options()
        return seed, options
