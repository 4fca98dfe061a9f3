"""A demo as a Minari dataset."""

import importlib
from typing import Any

import numpy as np

from unity_gym._spaces import ObservationFormat
from unity_gym.demos._checks import checked
from unity_gym.demos._conversion import batched
from unity_gym.demos._demo import Demo


def to_minari(demo: Demo, dataset_id: str, **metadata: Any) -> Any:
    """Store the demo as a local Minari dataset, and return the `MinariDataset`.

    It needs the `minari` extra. Images are kept lossless. An unfinished episode counts as
    truncated, and a sensor with no values is left out. Infos have a row for each observation:
    `group_reward` and, with discrete actions, a flat `action_mask`. `metadata`, such as `author`
    and `description`, goes to `minari.create_dataset_from_buffers`.
    """
    try:
        minari = importlib.import_module("minari")
        importlib.import_module("h5py")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'to_minari needs the minari extra ({error}): pip install "minari[hdf5]"'
        ) from error
    behavior, episodes = checked(demo)
    # HDF5 cannot store an array of no values in chunks, as Minari asks it to.
    if not (sensors := [sensor for sensor in behavior.sensors if all(sensor.shape)]):
        raise ValueError("The demo has no observations, and a Minari dataset needs some.")
    observations, buffers = ObservationFormat(sensors), []
    for episode in episodes:
        steps = len(episode.rewards)
        is_last = np.arange(steps) == steps - 1
        infos = {"group_reward": np.append(0.0, episode.group_rewards)}
        if behavior.actions.branches:
            masks = np.pad(episode.masks, ((0, 1), (0, 0)), constant_values=True)
            infos["action_mask"] = masks.astype(np.int8)
        arrays = tuple(episode.observations[sensor.position] for sensor in sensors)
        buffers.append(
            minari.data_collector.EpisodeBuffer(
                observations=observations.batch(arrays, steps + 1),
                actions=batched(episode.actions, behavior.actions),
                rewards=episode.rewards,
                terminations=is_last & episode.terminated,
                truncations=is_last & (not episode.terminated),
                infos=infos,
            )
        )
    return minari.create_dataset_from_buffers(
        dataset_id,
        buffers,
        observation_space=observations.space,
        action_space=demo.action_space,
        jpeg_encoding=False,
        **metadata,
    )
