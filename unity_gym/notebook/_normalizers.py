"""Finds the normalizing wrappers around an env, and keeps their statistics as they are."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def has_vec_normalized_observations(env: Any) -> bool:
    """Whether a `VecNormalize` around the env changes its observations."""
    return any(getattr(layer, "norm_obs", False) for layer in _layers(env))


@contextmanager
def frozen_normalizers(env: Any) -> Iterator[None]:
    """Keep the statistics of normalizing wrappers, and get past VecNormalize's reward scale."""
    with ExitStack() as stack:
        for layer in _layers(env):
            is_vec_normalize = "ret_rms" in vars(layer)
            is_gymnasiums = hasattr(type(layer), "update_running_mean")
            switches = ["training", "norm_reward"] * is_vec_normalize
            for name in switches + ["update_running_mean"] * is_gymnasiums:
                stack.callback(setattr, layer, name, getattr(layer, name))
                setattr(layer, name, False)
        yield


def _layers(env: Any) -> list[Any]:
    """Return the env and everything that it wraps."""
    layers = [env]
    for layer in layers:
        own = vars(layer)
        layers += [own[name] for name in ("env", "venv") if name in own] + own.get("envs", [])
    return layers
