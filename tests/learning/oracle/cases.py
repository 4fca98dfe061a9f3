"""What Unity's trainer is recorded on. Its own Python imports this too, so it needs only numpy.

Weights and batches come from seeds, so that the recordings need not hold them. `RandomState` gives
the same numbers in every version of numpy.
"""

import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

ROWS, HIDDEN_UNITS, EPSILON, BETA = 48, 8, 0.2, 0.05
BUFFER_PROPERTIES = (4, 1)
INITIALIZATIONS = 10  # how many new networks the size of the first weights is measured on


class Sensor(NamedTuple):
    kind: str  # vector, one_hot, camera (of uint8), grid (of floats) or buffer
    shape: tuple  # an image is height, width, channel
    is_goal: bool = False


@dataclass(frozen=True)
class Case:
    name: str
    sensors: list
    continuous: int = 2
    branches: tuple = (3, 2)
    settings: dict = field(default_factory=dict)  # Unity's network_settings, but for its memory
    memory_size: int = 0
    sequence_length: int = 1
    shared_critic: bool = False
    signals: tuple = ("extrinsic",)
    trainer: str = "ppo"

    @property
    def network_settings(self):
        return {"hidden_units": HIDDEN_UNITS, "normalize": True, **self.settings}


def image_case(kind, *sensors):
    return Case(kind, list(sensors), settings={"vis_encode_type": kind})


VECTOR, BUFFER = Sensor("vector", (5,)), Sensor("buffer", (6, 3))
GOAL, CAMERA = Sensor("one_hot", (3,), is_goal=True), Sensor("camera", (22, 29, 3))
MEMORY = {"memory_size": 12, "sequence_length": 6}
CASES = [
    Case("continuous", [VECTOR], continuous=4, branches=(), settings={"normalize": False}),
    Case("one_branch", [VECTOR], continuous=0, branches=(5,), settings={"num_layers": 0}),
    Case("equal_branches", [VECTOR], continuous=0, branches=(3, 3), settings={"num_layers": 3}),
    Case("hybrid", [VECTOR, Sensor("vector", (0,)), Sensor("vector", (2,))], branches=(4, 1, 2)),
    Case("three_heads", [VECTOR], signals=("extrinsic", "curiosity", "rnd")),
    image_case("simple", VECTOR, CAMERA, Sensor("grid", (20, 20, 1))),
    image_case("nature_cnn", Sensor("camera", (36, 45, 3))),
    image_case("resnet", Sensor("camera", (15, 24, 3)), VECTOR),
    image_case("match3", Sensor("grid", (5, 7, 4))),
    image_case("fully_connected", Sensor("grid", (2, 3, 4)), VECTOR),
    Case("buffer_alone", [BUFFER]),
    Case("buffer_of_one_row", [VECTOR, Sensor("buffer", (1, 3))]),
    Case("two_buffers", [BUFFER, VECTOR, Sensor("buffer", (3, 4)), CAMERA]),
    Case("few_goals", [GOAL, VECTOR]),
    Case("many_goals", [VECTOR, VECTOR._replace(is_goal=True)], settings={"num_layers": 1}),
    Case("camera_as_goal", [CAMERA._replace(is_goal=True), VECTOR, GOAL]),
    Case("goal_as_input", [GOAL, VECTOR], settings={"goal_conditioning_type": "none"}),
    Case("memory", [VECTOR], **MEMORY),
    Case("memory_of_one_step", [VECTOR], memory_size=12),
    Case("shared_critic", [VECTOR, CAMERA], shared_critic=True, signals=("extrinsic", "rnd")),
    Case("shared_memory", [VECTOR], shared_critic=True, **MEMORY),
    Case("everything", [BUFFER, GOAL, CAMERA, VECTOR], **MEMORY),
]
POCA_CASES = [
    Case("poca_vectors", [VECTOR], trainer="poca"),
    Case("poca_discrete", [VECTOR, CAMERA], continuous=0, trainer="poca"),
    Case("poca_everything", [BUFFER, GOAL, VECTOR], signals=("extrinsic", "rnd"), trainer="poca"),
    Case("poca_memory", [VECTOR], branches=(), trainer="poca", **MEMORY),
]
SAC_CASES = [
    Case("sac_continuous", [VECTOR, CAMERA], branches=(), trainer="sac"),
    Case("sac_discrete", [VECTOR, BUFFER], continuous=0, branches=(4, 2), trainer="sac"),
    Case("sac_hybrid", [GOAL, VECTOR], signals=("extrinsic", "rnd"), trainer="sac"),
    Case("sac_memory", [VECTOR], trainer="sac", **MEMORY),
]
SIGNALS_CASE = Case("signals", [VECTOR, CAMERA, BUFFER])
SIGNALS = {
    "curiosity": {"strength": 0.02},
    "rnd": {"strength": 0.5},
    "gail": {"strength": 0.3, "demo_path": "none"},
    "gail with vail": {"strength": 2.0, "demo_path": "none", "use_actions": True, "use_vail": True},
}
MATES, MOST_MEMBERS = 3, 5


def seeded(*words):
    return np.random.RandomState(zlib.crc32(repr(words).encode()))


def weights(name, shape):
    """Values for a parameter. They are larger than its first ones, so that each layer matters."""
    # Two kinds need less, or some actions lie 20 deviations from their mean. There, the rounding of
    # a float32 is as large as the tolerance, and it differs between CPUs.
    inputs = np.prod(shape[1:]) if len(shape) > 1 and not name.endswith("log_sigma") else 10
    if "hypernet.5" in name:  # its outputs are the weights of another layer
        inputs *= shape[0] / HIDDEN_UNITS
    return (seeded(name).standard_normal(shape) / np.sqrt(inputs)).astype(np.float32)


def gradient_places(name, size, count):
    """Which entries of a flat gradient are recorded, if only `count` of them are."""
    return seeded(name, "places").permutation(size)[:count]


def observations(case, rows=ROWS):
    random = seeded(case.name, rows)
    # Without a normalizer, an outlier gives log-probabilities that a float32 holds only to 1e-4.
    has_outlier = case.network_settings["normalize"]
    return [_values(sensor, rows, random, has_outlier) for sensor in case.sensors]


def normalizer_batches(case):
    return [observations(case, rows) for rows in (1, 7, 30)]


def batch(case):
    """All of a minibatch but its sensors and what the old policy gave."""
    random, sequences = seeded(case.name), ROWS // case.sequence_length
    discrete = (random.random_sample((ROWS, len(case.branches))) * case.branches).astype(np.int64)
    masks = random.random_sample((ROWS, sum(case.branches))) < 0.6
    starts = np.cumsum([0, *case.branches])[:-1]
    np.put_along_axis(masks, discrete + starts, True, axis=1)
    masks[0] = False  # a game may forbid every choice
    lengths = random.randint(case.sequence_length, size=(sequences, 1)) + 1
    floats = {
        "continuous": 2 * random.standard_normal((ROWS, case.continuous)),
        "advantages": random.standard_normal(ROWS),
        "returns": random.standard_normal((ROWS, len(case.signals))),
        "memories": random.standard_normal((sequences, case.memory_size)),
        "critic_memories": random.standard_normal((sequences, case.memory_size)),
    }
    if case.shared_critic:
        floats["critic_memories"] = floats["memories"]
    return {
        **{name: values.astype(np.float32) for name, values in floats.items()},
        "discrete": discrete,
        "masks": masks,
        "real": (np.arange(case.sequence_length) < lengths).ravel(),
    }


def mates(case):
    """The observations and actions of each row's groupmates, and how many of them are present."""
    random = seeded(case.name, "mates")
    choices = random.random_sample((ROWS * MATES, len(case.branches))) * case.branches
    return {
        "sensors": observations(case, ROWS * MATES),
        "continuous": random.standard_normal((ROWS * MATES, case.continuous)).astype(np.float32),
        "discrete": choices.astype(np.int64),
        "counts": random.randint(MATES + 1, size=ROWS),
    }


def log_alphas(case):
    """SAC's, for the continuous actions and for each branch."""
    return seeded("alphas").uniform(-2, 0, 1 + len(case.branches)).astype(np.float32)


def noise(case):
    """What SAC's actor draws."""
    return seeded("noise").standard_normal((ROWS, case.continuous)).astype(np.float32)


def _values(sensor, rows, random, has_outlier):
    shape = (rows, *sensor.shape)
    if sensor.kind == "camera":
        return random.randint(256, size=shape).astype(np.uint8)
    if sensor.kind == "one_hot":
        return np.eye(shape[1], dtype=np.float32)[random.randint(shape[1], size=rows)]
    values = random.standard_normal(shape).astype(np.float32)
    if sensor.kind == "vector":
        values = 3 * values + 2
        if has_outlier:  # beyond the normalizer's limit
            values[40:41] *= 20
    elif sensor.kind == "buffer":  # padding anywhere, rows that are almost 0, and an empty buffer
        values *= random.choice([0, 0.04, 1, 1], (*shape[:2], 1)).astype(np.float32)
        values[1:2] = 0
    return values
