"""Puts transitions into a stock model's own buffer, and calls its `train` when that is due."""

import copy
import time
from abc import abstractmethod
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import MaybeCallback, TrainFrequencyUnit
from stable_baselines3.common.utils import configure_logger

from unity_gym._learning.learner import Choice, Decisions, Learner, Policy, Transitions
from unity_gym._reporting import Warnings
from unity_gym.sb3._backend.actor import Actor, PolicyOutput, rows_of
from unity_gym.sb3._backend.checkpoint import load_model_state, model_state
from unity_gym.sb3._backend.cloner import Cloner
from unity_gym.sb3._backend.model_env import ObservationConverter, by_key
from unity_gym.sb3._backend.rollout_buffer import check_stock_buffer, fill_buffer
from unity_gym.sb3._backend.signals import Signals
from unity_gym.sb3._backend.transitions import EpisodeState, Transition

_VALUES_AT_ONCE = 1024


class ModelLearner(Learner):
    """One model. To it there is one env, whose steps are the transitions of all its agents.

    Attributes:
        queue: What `take` got, and `take_transition` has not yet given to the model.
        reward_strength: What the game's rewards are multiplied by.
        signals: The rewards that are added to those.
        cloner: What teaches it a demonstration's actions.
    """

    def __init__(self, behavior: str, model: Any, warnings: Warnings) -> None:
        self.behavior = behavior
        self.model = model
        convert = ObservationConverter(model.env)
        self.actor = Actor(model.policy, model.get_vec_normalize_env(), convert)
        self.memory_size = self.actor.memory_size
        self.queue: deque[Transition] = deque()
        self.reward_strength = 1.0
        self.signals: Signals | None = None
        self.cloner: Cloner | None = None
        self._warnings = warnings
        self._open_episodes: dict[int, EpisodeState] = {}
        self._is_done = False
        self._callback: BaseCallback | None = None

    @property
    def steps(self) -> int:
        return int(self.model.num_timesteps)

    @property
    def max_steps(self) -> int:
        return int(self.model._total_timesteps)

    @property
    def is_done(self) -> bool:
        """Whether it has had the steps of the current `learn`, and its last update."""
        return self._is_done

    @property
    def dead_member_gamma(self) -> float:
        return float(self.model.gamma)

    @property
    @abstractmethod
    def default_log_interval(self) -> int:
        """How many steps lie between two entries of the log."""

    def start(self, steps: int, callback: MaybeCallback) -> None:
        """Begin a `learn` of so many more steps."""
        model, is_new = self.model, not self.model.num_timesteps
        if not model._custom_logger:
            name = "".join(c if c.isalnum() else "_" for c in self.behavior)  # of a folder
            model.set_logger(configure_logger(model.verbose, model.tensorboard_log, name, is_new))
        model._last_obs = ()  # anything but None, or the model would reset its env
        total, prepared = model._setup_learn(steps, callback, reset_num_timesteps=False)
        self._callback = None if callback is None else prepared
        self._started_at, self._is_done = time.time(), not steps
        if self._callback:
            names = {"self": model, "total_timesteps": total, "tb_log_name": self.behavior}
            self._callback.on_training_start(names, {})
        self._has_rollout_begun = False
        self._reset_noise()
        self._update_if_due()  # if a callback stopped the last `learn` just before

    def finish(self) -> None:
        """End a `learn`."""
        callback, self._callback = self._callback, None
        if callback:
            callback.on_training_end()

    def act(self, decisions: Decisions) -> Choice:
        actor, numbers = self.actor, decisions.episodes.tolist()
        for number in decisions.episodes[decisions.steps == 0].tolist():
            self._open_episodes[number] = EpisodeState()
        episodes = [self._open_episodes[number] for number in numbers]
        masks = actor.convert.spaces.actions.flat_masks(decisions.masks)
        self._warn_of_ignored_masks(masks)
        observations, normalizer = actor.convert(decisions.sensors, masks), actor.normalizer
        if normalizer and normalizer.training and normalizer.norm_obs:
            for key, running in by_key(normalizer.obs_rms).items():
                running.update(by_key(observations)[key])
        observations = self._as_stored(observations)
        output = self._explore(observations, masks, decisions.memories, episodes)
        rows = len(episodes)
        log_probs = [None] * rows if output.log_probs is None else output.log_probs.tolist()
        columns = episodes, rows_of(observations), masks, output.actions, log_probs
        opened = map(Transition, *columns, decisions.memories, output.memories)
        return actor.as_choice(output)._replace(notes=(np.fromiter(opened, object, rows),))

    def take(self, transitions: Transitions) -> None:
        convert = self.actor.convert
        masks = convert.spaces.actions.flat_masks(transitions.next_masks)
        following = rows_of(self._as_stored(convert(transitions.next_sensors, masks)))
        for row, each in enumerate(transitions.choice.notes[0]):
            each.reward, each.next_observation = transitions.rewards.item(row), following[row]
            each.terminated = transitions.terminated.item(row)
            each.truncated = transitions.truncated.item(row)
            each.episode_return = transitions.returns.item(row)
            each.episode_length = transitions.lengths.item(row)
            self.queue.append(each)

    def snapshot(self) -> Policy:
        return self.actor.frozen_copy()

    def state(self) -> dict[str, Any]:
        return model_state(self.actor, self.model) | {
            "signals": self.signals.state() if self.signals else {},
            "cloning": self.cloner.optimizer.state_dict() if self.cloner else None,
        }

    def load_state(self, state: dict[str, Any]) -> None:
        load_model_state(self.actor, self.model, state)
        if self.signals:
            self.signals.load_state(state.get("signals", {}))
        if self.cloner and state.get("cloning"):
            self.cloner.optimizer.load_state_dict(state["cloning"])

    def take_transition(self) -> bool:
        """Give the model the next transition of `queue`. Return False to stop `learn`."""
        model, transition = self.model, self.queue.popleft()
        if self._callback and not self._has_rollout_begun:
            self._has_rollout_begun = True
            self._callback.on_rollout_start()
        transition.reward *= self.reward_strength
        episode, normalizer = transition.episode, self.actor.normalizer
        if normalizer and normalizer.training and normalizer.norm_reward:
            episode.discounted_reward *= normalizer.gamma
            episode.discounted_reward += transition.reward
            normalizer.ret_rms.update(np.array([episode.discounted_reward]))
        info: dict[str, Any] = {"TimeLimit.truncated": transition.truncated}
        if transition.is_last:
            seconds = round(time.time() - self._started_at, 6)
            info["episode"] = {"r": transition.episode_return, "l": transition.episode_length}
            info["episode"]["t"] = seconds
            info["terminal_observation"] = transition.next_observation
            model._update_info_buffer([info])
            model._episode_num += 1
        model.num_timesteps += 1
        model._current_progress_remaining = 1 - self.progress
        step = _as_step(transition, info)
        try:
            goes_on = self._call_back(step)
        finally:  # after the callback, which may edit the reward, but also if that raises
            if step["rewards"][0] != np.float32(transition.reward):
                transition.reward = float(step["rewards"][0])
            self._store(transition, info)
        if model.sde_sample_freq > 0 and not model.num_timesteps % model.sde_sample_freq:
            self._reset_noise()
        if not goes_on:
            return False
        self._update_if_due()
        return True

    def _call_back(self, step: dict[str, Any]) -> bool:
        if self._callback:
            self._callback.update_locals(step)
        return not self._callback or self._callback.on_step()

    @abstractmethod
    def _as_stored(self, observations: Any) -> Any:
        """Return converted observations as the model's buffer stores them."""

    @abstractmethod
    def _explore(
        self, observations: Any, masks: NDArray[Any], memories: Any, episodes: list[EpisodeState]
    ) -> PolicyOutput: ...

    @abstractmethod
    def _store(self, transition: Transition, info: dict[str, Any]) -> None: ...

    @abstractmethod
    def _update_if_due(self) -> None: ...

    def _warn_of_ignored_masks(self, masks: NDArray[np.bool_]) -> None:
        if self.actor.ignores(masks):
            policy = type(self.model.policy)
            self._warnings.once(
                ("masks", self.behavior),
                f"The agents of {self.behavior!r} mask some actions, and {policy.__name__} "
                'ignores masks, so it will choose those too. Use PPO with "UnityPolicy", or '
                "MaskablePPO.",
            )

    def _reset_noise(self) -> None:
        if self.model.use_sde:
            self.model.policy.reset_noise(1)  # all agents share it

    def _end_rollout(self) -> None:
        self._has_rollout_begun = False
        if self._callback:
            self._callback.on_rollout_end()


class OnPolicyLearner(ModelLearner):
    """PPO, A2C and their variants. Their buffer gets one episode's transitions after another's."""

    def __init__(self, behavior: str, model: Any, warnings: Warnings) -> None:
        check_stock_buffer(model.rollout_buffer)
        super().__init__(behavior, model, warnings)
        self._rollout: list[Transition] = []

    @property
    def default_log_interval(self) -> int:
        return int(max(self.model.n_steps, 500))

    def _as_stored(self, observations: Any) -> Any:
        return self.actor.normalized(observations)

    def _explore(
        self, observations: Any, masks: NDArray[Any], memories: Any, episodes: list[EpisodeState]
    ) -> PolicyOutput:
        return self.actor.run(observations, masks, memories)

    def _store(self, transition: Transition, info: dict[str, Any]) -> None:
        self._rollout.append(transition)

    def _update_if_due(self) -> None:
        model = self.model
        if len(self._rollout) < model.n_steps:
            return
        rollout, self._rollout = self._rollout, []
        runs = defaultdict(list)
        for transition in rollout:
            runs[transition.episode].append(transition)
        self._fill_buffer(list(runs.values()))
        self._end_rollout()
        model.train()
        if self.signals:
            self.signals.learn_from_rollout(rollout)
        if self.cloner:
            self.cloner.update()
        self._is_done |= self.progress == 1
        self._reset_noise()

    def _fill_buffer(self, runs: list[list[Transition]]) -> None:
        """Store each run as an episode. One that would go on has the rest in its last reward."""
        actor = self.actor
        transitions = [transition for run in runs for transition in run]
        ends = np.cumsum([len(run) for run in runs])
        starts = np.isin(np.arange(len(transitions)), [0, *ends])
        rewards = np.array([transition.reward for transition in transitions])
        if actor.normalizer:
            rewards = actor.normalizer.normalize_reward(rewards)
        if self.signals:
            rewards += self.signals.rollout_rewards(transitions)
        if unfinished := [end - 1 for end in ends if not transitions[end - 1].terminated]:
            last = [transitions[place] for place in unfinished]
            following = [(each.next_observation, each.next_memory) for each in last]
            rewards[unfinished] += self.model.gamma * self._values(following)
        # All anew, since some were decided before the last update.
        values = self._values([(each.observation, each.memory) for each in transitions])
        fill_buffer(self.model.rollout_buffer, actor, transitions, starts, rewards, values)

    def _values(self, states: Sequence[tuple[Any, Any]]) -> NDArray[np.float32]:
        parts = (states[at : at + _VALUES_AT_ONCE] for at in range(0, len(states), _VALUES_AT_ONCE))
        values = [self.actor.values(*zip(*part, strict=True)) for part in parts]
        return torch.cat(values).numpy(force=True)


class OffPolicyLearner(ModelLearner):
    """SAC, TD3 and DQN. Their buffer stores observations before they are normalized."""

    default_log_interval = 1000

    def __init__(self, behavior: str, model: OffPolicyAlgorithm, warnings: Warnings) -> None:
        is_plain = type(model.replay_buffer) in (ReplayBuffer, DictReplayBuffer)
        if model.optimize_memory_usage or not is_plain:
            raise ValueError(
                "Trainer does not support n_steps, optimize_memory_usage or replay_buffer_class "
                "for this algorithm. They need the steps of an episode to follow each other in the "
                "replay buffer, but here all agents share one buffer. Leave them out."
            )
        super().__init__(behavior, model, warnings)
        self._steps = self._episodes = 0  # since the last update
        self._cloned_at = 0

    def _as_stored(self, observations: Any) -> Any:
        return observations

    def _explore(
        self, observations: Any, masks: NDArray[Any], memories: Any, episodes: list[EpisodeState]
    ) -> PolicyOutput:
        model, rows = self.model, len(episodes)
        actions = self.actor.run(self.actor.normalized(observations), masks, memories).actions
        is_warming_up = model.num_timesteps < model.learning_starts and not (
            model.use_sde and model.use_sde_at_warmup
        )
        # DQN's own `predict` would explore with all of a batch or with none.
        share = 1 if is_warming_up else getattr(model, "exploration_rate", 0)
        for row in np.flatnonzero(np.random.random(rows) < share).tolist():
            actions[row] = model.action_space.sample()
        if model.action_noise is not None:
            for row, episode in enumerate(episodes):
                if episode.noise is None:  # some kinds of noise have a state
                    episode.noise = copy.deepcopy(model.action_noise)
                actions[row] += episode.noise()
        return PolicyOutput(self.actor.in_bounds(actions), memories)

    def _store(self, transition: Transition, info: dict[str, Any]) -> None:
        step = _as_step(transition, info)
        before = _batch_of_one(transition.observation)
        names = "new_obs", "actions", "rewards", "dones", "infos"
        self.model.replay_buffer.add(before, *(step[name] for name in names))
        self.model._on_step()
        self._steps += 1
        self._episodes += transition.is_last
        self._is_done |= self.progress == 1

    def _update_if_due(self) -> None:
        model = self.model
        frequency, unit = model.train_freq
        if (self._steps if unit is TrainFrequencyUnit.STEP else self._episodes) < frequency:
            return
        gradient_steps = model.gradient_steps if model.gradient_steps >= 0 else self._steps
        self._steps = self._episodes = 0
        self._end_rollout()
        if model.num_timesteps > model.learning_starts and gradient_steps:
            with self.signals.in_replay_samples() if self.signals else nullcontext():
                model.train(gradient_steps=gradient_steps, batch_size=model.batch_size)
            # Cloning passes over a whole demonstration, which is too much for every step.
            if self.cloner and model.num_timesteps >= self._cloned_at + model.batch_size:
                self._cloned_at = model.num_timesteps
                self.cloner.update()
        self._reset_noise()


def _batch_of_one(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: part[None] for key, part in observation.items()}
    return observation[None]


def _as_step(transition: Transition, info: dict[str, Any]) -> dict[str, Any]:
    """Return a transition under the names that callbacks know from `collect_rollouts`."""
    return {
        "new_obs": _batch_of_one(transition.next_observation),
        "actions": transition.action[None],
        "rewards": np.array([transition.reward], np.float32),
        "dones": np.array([transition.is_last]),
        "infos": [info],
    }
