"""Trains stock Stable-Baselines3 models on any scene."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import MaybeCallback
from torch.distributions import Distribution

import unity_gym
from unity_gym._checks import checked_finite, checked_integer, optional_integer
from unity_gym._envs.async_env import UnityAsyncEnv
from unity_gym._envs.interface import EnvInterface
from unity_gym._learning.curriculum import Lesson
from unity_gym._learning.loop import TrainingLoop
from unity_gym._learning.rewards.cloning import BehavioralCloning
from unity_gym._learning.rewards.reward_signal import RewardSignal
from unity_gym._learning.self_play import SelfPlay
from unity_gym._reporting import Warnings
from unity_gym._spaces.batches import PolicyBatch
from unity_gym.sb3._backend.checkpoint import load_weights, weights_state
from unity_gym.sb3._backend.cloner import Cloner
from unity_gym.sb3._backend.learners import ModelLearner, OffPolicyLearner, OnPolicyLearner
from unity_gym.sb3._backend.models import Normalize, fit_model, new_model, prepare_for_trainer
from unity_gym.sb3._backend.signals import Signals
from unity_gym.sb3._checkpoint_file import read_checkpoint, write_checkpoint
from unity_gym.sb3._log import TrainingLog
from unity_gym.sb3._model_policy import ModelPolicy

_Model = TypeVar("_Model", bound=BaseAlgorithm)


class Trainer:
    """Trains ordinary Stable-Baselines3 models on any scene, one model for each behavior.

    The trainer collects experience from a `UnityAsyncEnv` and puts it into each model's buffer.
    The model's own `train()` does the learning. One step of a model is one decision of one agent.
    Only real decisions are stored, so agents may take turns, die, or decide at different times.

        with UnityAsyncEnv("builtin:balance", num_areas=8) as env:
            trainer = Trainer(env)
            model = trainer.add(PPO, "MlpPolicy")
            trainer.learn(20_000)

    Args:
        env: The env to train in, or a wrapper of it that has `unwrapped`. The trainer does
            not close it.
        curriculum: For each environment parameter that should change, a list of `Lesson`s.

    Raises:
        TypeError: `env` is not a `UnityAsyncEnv`, or an item of the curriculum is not a lesson.
        ValueError: A lesson has no threshold, and is not the last one of its parameter.
    """

    def __init__(
        self, env: UnityAsyncEnv, *, curriculum: Mapping[str, Sequence[Lesson]] | None = None
    ) -> None:
        if not isinstance(getattr(env, "unwrapped", env), UnityAsyncEnv):
            raise TypeError(f"Trainer takes a unity_gym.UnityAsyncEnv, not a {type(env).__name__}.")
        self.env = env
        self._interface = EnvInterface(env)
        self._loop = TrainingLoop(env, curriculum or {})
        self._learners: dict[str, ModelLearner] = {}

    @property
    def models(self) -> dict[str, Any]:
        """The models that were added, by behavior."""
        return {name: learner.model for name, learner in self._learners.items()}

    @property
    def lessons(self) -> dict[str, int]:
        """The current lesson of each parameter of the curriculum, counted from 0."""
        return dict(self._loop.curriculum.numbers)

    @property
    def elo(self) -> dict[str, float]:
        """The rating of each behavior that learns by self-play."""
        return {name: side.elo for name, side in self._loop.self_play.sides.items()}

    def add(
        self,
        algorithm: type[_Model] | _Model,
        policy: Any = None,
        *,
        behavior: str | None = None,
        normalize: Normalize = None,
        self_play: SelfPlay | None = None,
        reward_strength: float = 1.0,
        reward_signals: Sequence[RewardSignal] = (),
        cloning: BehavioralCloning | None = None,
        **arguments: Any,
    ) -> _Model:
        """Add a model for one behavior.

        Args:
            algorithm: The class PPO, A2C, MaskablePPO, RecurrentPPO, SAC, TD3 or DQN. It can also
                be a model, such as `PPO.load(path)`, which then continues to learn.
            policy: Any policy that the algorithm takes, such as `"MlpPolicy"`. PPO, A2C and
                RecurrentPPO also take `"UnityPolicy"`, which obeys action masks.
            behavior: The behavior's name. You need it if the scene has several. If no agent of it
                has appeared yet, the scene is played with random actions until one does.
            normalize: True normalizes all observations except images. A dict gives arguments for
                `VecNormalize`, such as `{"norm_reward": True}`. `model.save` saves the normalizer.
            self_play: With this, one team learns at a time, against older copies of the model.
            reward_strength: The game's rewards are multiplied by this, for learning only. The
                reported returns do not change.
            reward_signals: A list with any of `Curiosity`, `RND` and `GAIL`. Their rewards are
                added to the game's, for learning only. All share one value head and one `gamma`.
            cloning: With this, the policy also learns to copy the actions of a demonstration.
            **arguments: Passed to the algorithm. Numbers of steps, such as `n_steps`, count the
                decisions of all agents together.

        Returns:
            The model. It is an ordinary Stable-Baselines3 model, which you can save or export.

        Raises:
            TypeError: An algorithm has no policy, or an argument has the wrong type.
            ValueError: The behavior is unknown or already has a model, or the model does not fit
                its sensors and actions.
            DemoError: A demonstration cannot be read, or does not fit the behavior.
        """
        if not isinstance(self_play, SelfPlay | None):
            raise TypeError(f"self_play must be a unity_gym.sb3.SelfPlay, not {self_play!r}.")
        if not isinstance(cloning, BehavioralCloning | None):
            raise TypeError(f"cloning must be a unity_gym.sb3.BehavioralCloning, not {cloning!r}.")
        if not isinstance(reward_signals, list | tuple):
            raise TypeError(f"reward_signals is a list, as in [Curiosity()]: {reward_signals!r}.")
        model: Any = algorithm
        is_new = isinstance(model, type) and issubclass(model, BaseAlgorithm)
        if not (is_new or isinstance(model, BaseAlgorithm)):
            raise TypeError(f"add takes an algorithm such as PPO, or a model, not {algorithm!r}.")
        if is_new and policy is None:
            raise TypeError('An algorithm needs a policy, as in trainer.add(PPO, "MlpPolicy").')
        if not is_new and (policy is not None or arguments):
            raise TypeError(
                "A model already has its policy and its arguments, so add() takes none for it. To "
                "change them, pass them to load(), as in PPO.load(path, learning_rate=1e-4)."
            )
        name = self._find_behavior(behavior)
        if name in self._learners:
            raise ValueError(f"{name!r} has a model already. For another one, make a new Trainer.")
        info = self._interface.agent_info(name)
        if is_new:
            model = new_model(model, policy, info, self._interface.options, normalize, arguments)
        else:
            fit_model(model, info, normalize)
        prepare_for_trainer(model, self._loop.warnings)
        _warn_unless_exportable(model, self._loop.warnings)
        kind = OnPolicyLearner if isinstance(model, OnPolicyAlgorithm) else OffPolicyLearner
        learner = kind(name, model, self._loop.warnings)
        learner.reward_strength = checked_finite(reward_strength, "reward_strength")
        learner.signals = Signals(reward_signals, model, learner.actor) if reward_signals else None
        learner.cloner = Cloner(cloning, model, learner.actor) if cloning else None
        self._learners[name] = learner
        self._loop.add(name, learner, self_play, model.seed)
        return model  # type: ignore[no-any-return]

    def learn(
        self,
        total_timesteps: int | Mapping[str, int],
        callback: MaybeCallback | Mapping[str, MaybeCallback] = None,
        *,
        log_interval: int | Mapping[str, int] | None = None,
        progress_bar: bool = False,
    ) -> None:
        """Train all models at once, until each has had `total_timesteps` more steps.

        An on-policy model, such as PPO, also finishes its last rollout. A later call continues the
        same episodes, unless you have used the env in between.

        Args:
            total_timesteps: One number for every model, or a dict from behaviors to numbers.
            callback: A Stable-Baselines3 callback, which is called at each step. With several
                models, pass a dict from behaviors to callbacks. If one returns False, all stop.
            log_interval: The number of steps between two entries of a model's log, or a dict by
                behavior. The default is one rollout, or 1,000 for an off-policy model.
            progress_bar: Show a progress bar for each model, with its recent return.

        Raises:
            ValueError: No model was added, or agents request a decision whose behavior has no
                model and is not in the env's `policies`.
        """
        if not self._learners:
            raise ValueError('Add a model first, as in trainer.add(PPO, "MlpPolicy").')
        steps = {
            name: checked_integer(
                "total_timesteps", int(count) if isinstance(count, float) else count, 0
            )
            for name, count in self._by_behavior("total_timesteps", total_timesteps).items()
        }
        callbacks = self._callbacks(callback)
        given = self._by_behavior("log_interval", log_interval)
        intervals = {
            learner: optional_integer("log_interval", given.get(name), 1)
            or learner.default_log_interval
            for name, learner in self._learners.items()
        }
        self._loop.follow_lessons()
        with ExitStack() as stack:
            stack.enter_context(_without_validation())
            for name, learner in self._learners.items():
                learner.start(steps.get(name, 0), callbacks.get(name))
                stack.callback(learner.finish)
            log = TrainingLog(self._loop, intervals)
            stack.enter_context(log.during(self._interface, progress_bar))
            if not self._loop.is_playing:
                self._loop.step()
            while self._feed_models(log):
                self._loop.step()
            self._loop.self_play.count_steps()

    def policy(
        self, behavior: str | None = None, *, deterministic: bool = True
    ) -> Callable[[PolicyBatch], Any]:
        """Return a behavior's model as a function, to evaluate it or to play against it.

        The function applies the model's normalizer and the action masks. It keeps the memory of
        each agent, so use it with one env only.

        Args:
            behavior: The behavior's name. You need it if the trainer has several models.
            deterministic: True takes the most likely action, and False samples one.

        Returns:
            A function from a batch to its actions. Call it with a batch from `UnityAsyncEnv.recv`,
            or put it in an env's `policies`.

        Raises:
            ValueError: The behavior has no model.
        """
        return ModelPolicy(self._learner_of(behavior).actor, deterministic)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file with everything that is needed to continue training.

        The file has each model's weights, optimizer, counters, normalizer, replay buffer and reward
        signals. It also has the current lessons, and self-play's team, ratings and snapshots. An
        interrupted call leaves an older file unchanged. A callback may call this method.

        Args:
            path: The file to write.
        """
        models = {name: learner.state() for name, learner in self._learners.items()}
        write_checkpoint(path, {"models": models, **self._loop.state()})

    def load(self, path: str | os.PathLike[str]) -> None:
        """Continue from a file that `save` wrote.

        Add the same models first. Settings such as the learning rate may be different.

        Args:
            path: The file to read.

        Raises:
            ValueError: `save` did not write the file, or a model is missing in it or has other
                network sizes.
        """
        state = read_checkpoint(path)
        if "curriculum" not in state:
            raise ValueError(f"{os.fspath(path)!r} has only weights. Use initialize_from for it.")
        if not self._learners or not self._learners.keys() <= state["models"].keys():
            raise ValueError(
                f"{os.fspath(path)!r} has models for {list(state['models'])}, and this trainer has "
                f"models for {list(self._learners)}. Add the same ones before load()."
            )
        for name, learner in self._learners.items():
            try:
                learner.load_state(state["models"][name])
            except ValueError as error:
                raise ValueError(
                    f"{name!r} cannot continue from {os.fspath(path)!r}. {error}"
                ) from None
        self._loop.load_state(state)

    def save_weights(self, path: str | os.PathLike[str], behavior: str | None = None) -> None:
        """Write a small file for `initialize_from`, with one model's networks and normalizer.

        Args:
            path: The file to write.
            behavior: The behavior's name. You need it if the trainer has several models.

        Raises:
            ValueError: The behavior has no model.
        """
        learner = self._learner_of(behavior)
        weights = weights_state(learner.actor, learner.model)
        write_checkpoint(path, {"models": {learner.behavior: weights}})

    def initialize_from(self, path: str | os.PathLike[str], behavior: str | None = None) -> None:
        """Give a model the networks and the normalizer from a file of `save` or `save_weights`.

        The model's step count and optimizer are not taken from the file.

        Args:
            path: The file to read. If it has one model, that model's behavior name is ignored.
            behavior: The behavior's name. You need it if the trainer has several models.

        Raises:
            ValueError: The trainer did not write the file, or the model is missing in it or has
                other network sizes.
        """
        learner, models = self._learner_of(behavior), read_checkpoint(path)["models"]
        failure = f"{learner.behavior!r} cannot start from {os.fspath(path)!r}."
        if len(models) > 1 and learner.behavior not in models:
            raise ValueError(f"{failure} The file has models only for {list(models)}.")
        try:
            weights = models.get(learner.behavior) or next(iter(models.values()))
            load_weights(learner.actor, learner.model, weights)
        except ValueError as error:
            raise ValueError(f"{failure} {error}") from None

    def _learner_of(self, behavior: str | None) -> ModelLearner:
        if behavior is None and len(self._learners) == 1:
            (behavior,) = self._learners
        if behavior not in self._learners:
            raise ValueError(f"Name the behavior of one of the models: {list(self._learners)}.")
        return self._learners[behavior]

    def _feed_models(self, log: TrainingLog) -> bool:
        """Give the models their complete transitions. Return whether learning goes on."""
        learners = self._learners.values()
        for learner in learners:
            while learner.queue and not all(each.is_done for each in learners):
                goes_on = learner.take_transition()
                log.count_step(learner)
                if not goes_on:
                    return False
        return not all(each.is_done for each in learners)

    def _find_behavior(self, behavior: str | None) -> str:
        known = self.env.action_spaces
        if behavior is None:
            policies = self._interface.options.policies
            names = [name for name in known if name not in policies] or list(known)
            if len(names) > 1:
                raise ValueError(f"The scene has the behaviors {names}. Name one with behavior=.")
            return names[0]
        return self._loop.await_behavior(behavior)

    def _by_behavior(self, what: str, values: Any) -> Mapping[str, Any]:
        """Return a dict by behavior as it is, and any other value for every model."""
        if not isinstance(values, Mapping):
            return dict.fromkeys(self._learners, values)
        if unknown := values.keys() - self._learners.keys():
            raise ValueError(f"{what} names {unknown.pop()!r}. The models are {list(self.models)}.")
        return values

    def _callbacks(self, callback: Any) -> Mapping[str, MaybeCallback]:
        if isinstance(callback, Mapping):
            return self._by_behavior("callback", callback)
        first, *others = self._learners
        if callback is not None and others:
            self._loop.warnings.once(
                "callback",
                f"The callback sees only the model of {first!r}. For each model to have one, pass "
                "a dict from behaviors to callbacks.",
            )
        return {first: callback}


@contextmanager
def _without_validation() -> Iterator[None]:
    """Skip torch's checks of every distribution, which cost about a sixth of the time."""
    before = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        Distribution.set_default_validate_args(before)


def _warn_unless_exportable(model: Any, warnings: Warnings) -> None:
    """Try a model with layers of the user's own, since a refusal after training comes too late."""
    has_own_layers = model.policy_kwargs.keys() & {"features_extractor_class", "activation_fn"}
    if has_own_layers and find_spec("onnx") and find_spec("onnxruntime"):
        with TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
            try:
                unity_gym.onnx.export(model, Path(folder, "trial.onnx"))
            except ValueError as error:
                warnings.once(
                    str(error), f"This model can be trained, but not used in Unity. {error}"
                )
