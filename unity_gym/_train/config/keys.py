"""The keys of a config file of `mlagents-learn`, with their types and Unity's defaults."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from unity_gym._learning.rewards import cloning
from unity_gym._learning.self_play import SelfPlay


def _whole(value: Any) -> Any:
    """Take `5.0e5` and `1e6` as whole numbers. YAML reads both as text."""
    return float(value) if isinstance(value, str) else value


Integer = Annotated[int, BeforeValidator(_whole)]
Count = Annotated[Integer, Field(ge=1, le=10**15)]
Size = Annotated[Integer, Field(ge=1, le=2**15)]  # of a network or a window
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Schedule = Literal["constant", "linear"]


class Section(BaseModel):
    """A part of the file. Unknown keys are kept, so that `Support` can name them."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        return {key: value for key, value in given.items() if value is not None}

    def known_keys(self) -> dict[str, Any]:
        """Return the values of the section's own keys."""
        return {key: getattr(self, key) for key in type(self).model_fields}


class PpoHyperparameters(Section):
    """Those of `ppo` and `poca`. `beta` and `epsilon` follow the rate's schedule by default."""

    batch_size: Annotated[Count, Field(ge=2)] = 1024
    buffer_size: Annotated[Count, Field(ge=2)] = 10240
    learning_rate: NotNegative = 3e-4
    beta: NotNegative = 5e-3
    epsilon: Positive = 0.2
    lambd: Share = 0.95
    num_epoch: Count = 3
    shared_critic: bool = False
    learning_rate_schedule: Schedule = "linear"
    beta_schedule: Schedule | None = None
    epsilon_schedule: Schedule | None = None


class SacHyperparameters(Section):
    """Those of `sac`."""

    batch_size: Count = 128
    buffer_size: Count = 50_000
    learning_rate: NotNegative = 3e-4
    learning_rate_schedule: Schedule = "constant"
    buffer_init_steps: Annotated[Integer, Field(ge=0)] = 0
    tau: Share = 0.005
    steps_per_update: Annotated[float, Field(ge=0.01)] = 1
    save_replay_buffer: bool = False
    init_entcoef: Positive = 1.0
    reward_signal_steps_per_update: float | None = None


class Memory(Section):
    """An LSTM. Half of `memory_size` is its output, and half its cell."""

    sequence_length: Count = 64
    memory_size: Annotated[Size, Field(multiple_of=2)] = 128


class Network(Section):
    """`network_settings`."""

    normalize: bool = False
    hidden_units: Size = 128
    num_layers: Annotated[Integer, Field(ge=0, le=100)] = 2
    vis_encode_type: Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"] = (
        "simple"
    )
    memory: Memory | None = None
    goal_conditioning_type: Literal["hyper", "none"] = "hyper"
    deterministic: bool = False


class RewardSignal(Section):
    """The game's reward, and what all other signals have too."""

    gamma: Share = 0.99
    strength: float = 1.0
    network_settings: Network | None = None
    encoding_size: Size | None = None


class LearnedSignal(RewardSignal):
    """`curiosity` or `rnd`."""

    learning_rate: NotNegative | None = None


class Gail(LearnedSignal):
    """`gail`."""

    demo_path: str | None = None
    use_actions: bool = False
    use_vail: bool = False


class RewardSignals(Section):
    """`reward_signals`. As in Unity, a list of signals without `extrinsic` gives that no weight."""

    extrinsic: RewardSignal = RewardSignal()
    curiosity: LearnedSignal | None = None
    rnd: LearnedSignal | None = None
    gail: Gail | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # Written out, since in a stored file a null `extrinsic` would mean the defaults.
        extrinsic = given.get("extrinsic", {"strength": 0} if given else {}) or {}
        return {k: v for k, v in (given | {"extrinsic": extrinsic}).items() if v is not None}

    @property
    def learned(self) -> dict[str, LearnedSignal]:
        """The signals beside the game's reward that have a strength."""
        signals = {"curiosity": self.curiosity, "rnd": self.rnd, "gail": self.gail}
        return {name: signal for name, signal in signals.items() if signal and signal.strength}

    @property
    def gamma(self) -> float:
        """The one discount: that of the game's reward, or without that the strongest signal's."""
        if self.extrinsic.strength or not self.learned:
            return self.extrinsic.gamma
        return max(self.learned.values(), key=lambda signal: abs(signal.strength)).gamma


class BehavioralCloning(Section):
    """`behavioral_cloning`."""

    demo_path: str | None = None
    steps: Annotated[Integer, Field(ge=0)] = cloning.BehavioralCloning.steps
    strength: NotNegative = cloning.BehavioralCloning.strength
    samples_per_update: Annotated[Integer, Field(ge=0)] = (
        cloning.BehavioralCloning.samples_per_update
    )
    num_epoch: Count | None = None
    batch_size: Count | None = None


class SelfPlaySettings(Section):
    """`self_play`."""

    save_steps: Count = SelfPlay.save_steps
    team_change: Count | None = None
    swap_steps: Count = SelfPlay.swap_steps
    window: Count = SelfPlay.window
    play_against_latest_model_ratio: Share = SelfPlay.play_against_latest_model_ratio
    initial_elo: float = SelfPlay.initial_elo


_HYPERPARAMETERS: dict[str, type[Section]] = {
    "ppo": PpoHyperparameters,
    "poca": PpoHyperparameters,
    "sac": SacHyperparameters,
}


class BehaviorSettings(Section):
    """One entry of `behaviors`, or `default_settings`."""

    trainer_type: Literal["ppo", "poca", "sac"] = "ppo"
    hyperparameters: PpoHyperparameters | SacHyperparameters = Field({}, validate_default=True)
    network_settings: Network = Network()
    reward_signals: RewardSignals = RewardSignals()
    init_path: str | None = None
    keep_checkpoints: Count = 5
    checkpoint_interval: Count = 500_000
    even_checkpoints: bool = False
    max_steps: Count = 500_000
    time_horizon: Count | None = None
    summary_freq: Count = 50_000
    threaded: bool = False
    framework: str | None = None
    self_play: SelfPlaySettings | None = None
    behavioral_cloning: BehavioralCloning | None = None

    @field_validator("hyperparameters", mode="before")
    @classmethod
    def _of_the_trainer(cls, given: Any, info: ValidationInfo) -> Section:
        return _HYPERPARAMETERS[info.data.get("trainer_type", "ppo")].model_validate(given)

    @property
    def cloning(self) -> BehavioralCloning | None:
        """`behavioral_cloning`, if it has a strength."""
        cloning = self.behavioral_cloning
        return cloning if cloning and cloning.strength else None

    @property
    def imitation(self) -> dict[str, Gail | BehavioralCloning]:
        """The sections that need a demonstration, by key."""
        sections = {
            "reward_signals.gail": self.reward_signals.gail,
            "behavioral_cloning": self.behavioral_cloning,
        }
        return {key: section for key, section in sections.items() if section and section.strength}

    @property
    def has_nothing_to_learn_from(self) -> bool:
        """Whether every reward, and cloning, is left out or has no strength."""
        signals = self.reward_signals
        return not (signals.extrinsic.strength or signals.learned or self.cloning)

    @property
    def steps_between_checkpoints(self) -> int:
        """`checkpoint_interval`, unless the checkpoints are to be spread evenly."""
        even = max(1, self.max_steps // self.keep_checkpoints)
        return even if self.even_checkpoints else self.checkpoint_interval


class EnvSettings(Section):
    """`env_settings`."""

    env_path: str | None = None
    env_args: list[str] | None = None
    base_port: Integer = 5005
    num_envs: Count = 1
    num_areas: Count = 1
    timeout_wait: Positive | None = None
    seed: Annotated[Integer, Field(ge=-1)] = -1
    max_lifetime_restarts: Annotated[Integer, Field(ge=-1)] = 10
    restarts_rate_limit_n: Integer = 1
    restarts_rate_limit_period_s: Integer = 60


class EngineSettings(Section):
    """`engine_settings`."""

    width: Size = 84
    height: Size = 84
    quality_level: Integer = 5
    time_scale: Positive = 20
    target_frame_rate: Integer = -1
    capture_frame_rate: Integer = 60
    no_graphics: bool = False
    no_graphics_monitor: bool = False


class CheckpointSettings(Section):
    """`checkpoint_settings`."""

    run_id: str | None = None
    initialize_from: str | None = None
    load_model: bool = False
    resume: bool = False
    force: bool = False
    train_model: bool = False
    inference: bool = False
    results_dir: str = "results"


class TorchSettings(Section):
    """`torch_settings`."""

    device: Annotated[str, Field(pattern=r"^(cpu|cuda|mps|xpu)(:\d+)?$")] | None = None
