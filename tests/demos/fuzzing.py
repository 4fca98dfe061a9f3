"""The reader of demonstrations as a target for fuzzing. A sample is a brain, and its records."""

import copy
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace

from tests.connection.protocol.handshake import noise, png
from tests.demos.samples import BARE_BRAIN, BRAIN, bare, file_of, image, pair, sample_demo
from unity_gym import demos
from unity_gym.demos._container import Container
from unity_gym.errors import UnityWarning


def fuzz_samples():
    old = [bare([step], [step], id=-7, done=step == 2) for step in range(4)]
    for record in old:
        record.visual_observations.append(png(noise(2, 3, 3), shape=())["compressed_data"])
    brain = copy.deepcopy(BARE_BRAIN)
    brain.camera_resolutions.add(width=3, height=2)
    files = [file_of(old, brain), file_of([pair(n, n) for n in range(4)], BRAIN)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "a.demo"
        for demo in sample_demo(), sample_demo(image(2, 3, 5)):
            demos.write(path, demo)
            files.append(path.read_bytes())
    parts = [
        [each.brain_bytes, *(record.SerializeToString() for record in each.records())][:5]
        for each in map(Container, files)
    ]
    return parts + [[file] for file in files[:2]]


def read_demo(pieces):
    """One piece is a whole file. Several get a valid frame, so that damage reaches the records."""
    data = b"".join(pieces)
    if len(pieces) > 1:
        brain, *records = (SimpleNamespace(SerializeToString=lambda p=p: p) for p in pieces)
        data = file_of(records, brain)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", UnityWarning)
        (path := Path(folder) / "a.demo").write_bytes(data)
        for episode in demos.read(path, max_bytes=2**24).episodes:
            assert len(episode) == len(episode.rewards) > 0
