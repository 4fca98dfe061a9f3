"""The keys of a config file of `mlagents-learn`, with their types and Unity's defaults."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator
from typing_extensions import Self

from unity_gym._train.config.section import (
    Count,
    Integer,
    NotNegative,
    Number,
    Positive,
    Section,
    Share,
    Size,
    Steps,
)

Schedule = Literal["constant", "linear"]
ImageEncoder = Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"]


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
    beta_schedule: Schedule = "linear"
    epsilon_schedule: Schedule = "linear"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        schedule = self.learning_rate_schedule
        self._default_to(beta_schedule=schedule, epsilon_schedule=schedule)
        return self


class SacHyperparameters(Section):
    """Those of `sac`. By default the reward signals learn as often as the policy."""

    batch_size: Count = 128
    buffer_size: Count = 50_000
    learning_rate: NotNegative = 3e-4
    learning_rate_schedule: Schedule = "constant"
    buffer_init_steps: Steps = 0
    tau: Share = 0.005
    steps_per_update: Annotated[Number, Field(ge=0.01)] = 1.0
    save_replay_buffer: bool = False
    init_entcoef: Positive = 1.0
    reward_signal_steps_per_update: Annotated[Number, Field(ge=0.01)] = 1.0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._default_to(reward_signal_steps_per_update=self.steps_per_update)
        return self


class Memory(Section):
    """An LSTM. Half of `memory_size` is its output, and half its cell."""

    skips_unknown_keys = True

    sequence_length: Count = 64
    memory_size: Annotated[Size, Field(multiple_of=2)] = 128


class Network(Section):
    """`network_settings`."""

    skips_unknown_keys = True

    normalize: bool = False
    hidden_units: Size = 128
    num_layers: Annotated[Integer, Field(ge=0, le=100)] = 2
    vis_encode_type: ImageEncoder = "simple"
    memory: Memory | None = None
    goal_conditioning_type: Literal["hyper", "none"] = "hyper"
    deterministic: bool = False


class RewardSignal(Section):
    """The game's reward, and what all other signals have too."""

    gamma: Share = 0.99
    strength: Number = 1.0
    network_settings: Network = Network()
    encoding_size: Size | None = None  # the older name of `network_settings.hidden_units`

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.encoding_size:
            self._default_to(network_settings=Network(hidden_units=self.encoding_size))
        return self


class LearnedSignal(RewardSignal):
    """`curiosity`, and what `rnd` and `gail` have too."""

    learning_rate: NotNegative = 3e-4


class Rnd(LearnedSignal):
    """`rnd`."""

    learning_rate: NotNegative = 1e-4


class Gail(LearnedSignal):
    """`gail`."""

    demo_path: str | None = None
    use_actions: bool = False
    use_vail: bool = False


class RewardSignals(Section):
    """`reward_signals`. As in Unity, a list of signals without `extrinsic` gives that no weight."""

    extrinsic: RewardSignal = RewardSignal()
    curiosity: LearnedSignal | None = None
    rnd: Rnd | None = None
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


class BehavioralCloning(Section):
    """`behavioral_cloning`. The trainer chooses a `num_epoch` or `batch_size` that is None."""

    skips_unknown_keys = True

    demo_path: str | None = None
    steps: Steps = 0
    strength: NotNegative = 1.0
    samples_per_update: Steps = 0
    num_epoch: Count | None = None
    batch_size: Count | None = None


class SelfPlaySettings(Section):
    """`self_play`. By default `team_change` is five times `save_steps`."""

    skips_unknown_keys = True

    save_steps: Count = 20_000
    team_change: Count = 100_000
    swap_steps: Count = 2_000
    window: Count = 10
    play_against_latest_model_ratio: Share = 0.5
    initial_elo: Number = 1200.0

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._default_to(team_change=5 * self.save_steps)
        return self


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
    keep_checkpoints: Integer = 5  # 0 or less keeps all
    checkpoint_interval: Count = 500_000
    even_checkpoints: bool = False
    max_steps: Steps = 500_000
    time_horizon: Count = 64
    summary_freq: Count = 50_000
    threaded: bool = False
    framework: str | None = None
    self_play: SelfPlaySettings | None = None
    behavioral_cloning: BehavioralCloning | None = None

    @field_validator("hyperparameters", mode="before")
    @classmethod
    def _of_the_trainer(cls, given: Any, info: ValidationInfo) -> Section:
        return _HYPERPARAMETERS[info.data.get("trainer_type", "ppo")].model_validate(given)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.checkpoint_interval = self.steps_between_checkpoints
        return self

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
        if self.even_checkpoints and self.keep_checkpoints > 0:
            return max(1, self.max_steps // self.keep_checkpoints)
        return self.checkpoint_interval


class EnvSettings(Section):
    """`env_settings`."""

    env_path: str | None = None
    env_args: list[str] | None = None
    base_port: Integer = 5005
    num_envs: Count = 1
    num_areas: Count = 1
    timeout_wait: Positive = 60.0
    seed: Annotated[Integer, Field(ge=-1)] = -1
    max_lifetime_restarts: Annotated[Integer, Field(ge=-1)] = 10
    restarts_rate_limit_n: Integer = 1
    restarts_rate_limit_period_s: Integer = 60


class EngineSettings(Section):
    """`engine_settings`."""

    width: Size = 84
    height: Size = 84
    quality_level: Integer = 5
    time_scale: Positive = 20.0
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

    skips_unknown_keys = True

    device: Annotated[str, Field(pattern=r"^(cpu|cuda|mps|xpu)(:\d+)?$")] | None = None
