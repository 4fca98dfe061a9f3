"""A demo as a Minari dataset."""

import importlib
from typing import Any

import numpy as np

from unity_gym._envs.interface import BaseEnv
from unity_gym._envs.single_env import UnityEnv
from unity_gym._options import EnvOptions
from unity_gym._spaces import ObservationFormat, default_spaces
from unity_gym.demos._checks import checked
from unity_gym.demos._demo import Demo
from unity_gym.demos._env_spec import spec_of
from unity_gym.demos._matching import matched
from unity_gym.demos._transitions import spaces_of


def to_minari(demo: Demo, dataset_id: str, *, env: Any = None, **metadata: Any) -> Any:
    """Save a demonstration as a local Minari dataset. This needs the `minari` extra.

    Images are stored without loss. An unfinished episode counts as truncated, and a sensor with
    no values is left out. The infos have a row for each observation: `group_reward` and, with
    discrete actions, a flat `action_mask`.

    Args:
        demo: The demonstration.
        dataset_id: Minari's name for the dataset, such as `"gridworld/walk-v0"`.
        env: A unity_gym env, open or closed. The dataset then has the spaces of one of its
            agents. For a `UnityEnv`, the dataset also stores how `recover_environment()` makes
            the env again. Without `env`, it stores `demo.env_spec` for that.
        **metadata: Passed to `minari.create_dataset_from_buffers`, for example `author` and
            `description`.

    Returns:
        The `minari.MinariDataset`.

    Raises:
        DemoError: The demonstration does not fit `env`.
        ModuleNotFoundError: The `minari` extra is not installed.
        ValueError: The demonstration has no observations, or an option of `env` cannot be stored.
    """
    try:
        minari = importlib.import_module("minari")
        importlib.import_module("h5py")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'to_minari needs the minari extra ({error}): pip install "minari[hdf5]"'
        ) from error
    if isinstance(unity := getattr(env, "unwrapped", env), BaseEnv):
        spaces = spaces_of(unity, None)
        behavior, episodes = spaces.behavior, matched(demo, spaces.behavior, "The demo")
        spec = spec_of(env) if isinstance(unity, UnityEnv) else None
    else:  # Minari also takes an id or a spec
        behavior, episodes = checked(demo)
        spaces, spec = default_spaces(behavior, EnvOptions({})), env or demo.env_spec
    # HDF5 cannot store an array of no values in chunks, as Minari asks it to.
    if not (places := [place for place, s in enumerate(behavior.sensors) if all(s.shape)]):
        raise ValueError("The demo has no observations, and a Minari dataset needs some.")
    observations, buffers = spaces.observations, []
    if len(places) < len(behavior.sensors):
        kept = [behavior.sensors[place] for place in places]
        observations = ObservationFormat(kept, flatten=observations.is_flat)
    for episode in episodes:
        steps = len(episode.rewards)
        is_last = np.arange(steps) == steps - 1
        infos = {"group_reward": np.append(0.0, episode.group_rewards)}
        if behavior.actions.branches:
            masks = spaces.actions.flat_masks(episode.masks)
            masks = np.pad(masks, ((0, 1), (0, 0)), constant_values=True)
            infos["action_mask"] = masks.astype(np.int8)
        arrays = tuple(episode.observations[place] for place in places)
        buffers.append(
            minari.data_collector.EpisodeBuffer(
                observations=observations.batch(arrays, steps + 1),
                actions=spaces.actions.to_batch(episode.actions),
                rewards=episode.rewards,
                terminations=is_last & episode.terminated,
                truncations=is_last & (not episode.terminated),
                infos=infos,
            )
        )
    return minari.create_dataset_from_buffers(
        dataset_id,
        buffers,
        env=spec,
        observation_space=observations.space,
        action_space=spaces.actions.space,
        jpeg_encoding=False,
        **metadata,
    )
