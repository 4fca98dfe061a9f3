"""Save the pairs that mlagents 1.1.0 makes of a `.demo` file. `compare_demos.py` runs this."""

import sys

import numpy as np
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.demo_loader import demo_to_buffer
from mlagents.trainers.trajectory import ObsUtil


def main(source, target):
    """Write each column of the trainer's buffer to the `.npz` file `target`."""
    spec, buffer = demo_to_buffer(source, sequence_length=1)
    keys = {
        "continuous": BufferKey.CONTINUOUS_ACTION,
        "discrete": BufferKey.DISCRETE_ACTION,
        "rewards": BufferKey.ENVIRONMENT_REWARDS,
        "done": BufferKey.DONE,
        **{f"obs_{i}": ObsUtil.get_name_at(i) for i in range(len(spec.observation_specs))},
    }
    columns = {name: np.array(list(buffer[key])) for name, key in keys.items() if key in buffer}
    np.savez(target, branches=spec.action_spec.discrete_branches, **columns)


if __name__ == "__main__":
    main(*sys.argv[1:])
