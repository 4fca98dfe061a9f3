"""Unity's `mlagents-learn`, to run in the environment of tools/install_unitys_trainer.sh.

Two things are changed, and neither changes what it learns. It sleeps while it waits for a player,
where it would spin, which keeps its CPU time fair. And it exports with the exporter that torch had
when it was written.
"""

from functools import partial

from mlagents.torch_utils import torch
from mlagents.trainers import learn
from mlagents.trainers.subprocess_env_manager import SubprocessEnvManager

queue_steps = SubprocessEnvManager._queue_steps


def queue_steps_and_sleep(manager):
    queue_steps(manager)
    manager.step_queue._reader.poll(60)


if __name__ == "__main__":
    SubprocessEnvManager._queue_steps = queue_steps_and_sleep
    torch.onnx.export = partial(torch.onnx.export, dynamo=False)
    learn.main()
