"""PPO (Schulman and others, 2017), with the meaning that Unity's trainer gives its settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from unity_gym._learning.actor_policy import as_array
from unity_gym._learning.algorithms.advantages import generalized_advantages, standardized
from unity_gym._learning.algorithms.ppo_loss import ppo_loss
from unity_gym._learning.algorithms.rollout import Indices, Rollout, Trajectories
from unity_gym._learning.algorithms.torch_learner import (
    LAST_LEARNING_RATE,
    LearnerSetup,
    Schedule,
    TorchLearner,
)
from unity_gym._learning.learner import Transitions
from unity_gym._learning.networks import ActorCritic
from unity_gym._learning.rewards.signals import StepBatch
from unity_gym._learning.row_table import take_rows, with_room
from unity_gym._ticks import Observations

_LAST_EPSILON, _LAST_BETA = 0.1, 1e-5  # where Unity's linear schedules end


@dataclass(frozen=True, kw_only=True)
class PpoSettings:
    """The `hyperparameters` of a config."""

    batch_size: int
    buffer_size: int
    learning_rate: float
    beta: float
    epsilon: float
    lambd: float
    num_epoch: int
    learning_rate_schedule: Schedule
    beta_schedule: Schedule
    epsilon_schedule: Schedule


class State(NamedTuple):
    """What the critic is given."""

    sensors: Observations
    critic_memories: NDArray[np.float32]


class Step(NamedTuple):
    """What the actor did in a state, and what came of it."""

    masks: NDArray[np.bool_]
    memories: NDArray[np.float32]
    drawn: NDArray[np.float32]  # the continuous actions, before `Actor.env_actions`
    discrete: NDArray[np.int64]
    log_probs: NDArray[np.float32]
    rewards: NDArray[np.float32]  # a column for each signal
    terminated: NDArray[np.bool_]
    is_last: NDArray[np.bool_]


class PpoLearner(TorchLearner):
    """Updates each time its closed trajectories fill `buffer_size`."""

    networks: Any

    def __init__(
        self, setup: LearnerSetup, settings: PpoSettings, networks: nn.Module | None = None
    ) -> None:
        super().__init__(setup, networks or ActorCritic(setup.spec, setup.signals.names))
        self._settings = settings
        # No longer than the buffer, so that memory is bounded even if episodes never end.
        horizon = min(setup.time_horizon, settings.buffer_size)
        self._rollout = Rollout(horizon, setup.sequence_length)
        self._critic_memories = np.zeros((0, self.memory_size), np.float32)  # by episode

    @property
    def dead_member_gamma(self) -> float | None:
        return float(self.signals.gammas[0])

    def _learn(self, transitions: Transitions) -> None:
        self._store(transitions)
        if self.is_done:
            self._rollout.close_all()
        if self._rollout.size >= self._settings.buffer_size:
            self._update(self._rollout.closed())
            self._rollout.drop_closed()

    def _store(self, transitions: Transitions) -> None:
        decisions, (before, after) = transitions.decisions, self._remember(transitions)
        self._rollout.add(
            decisions,
            State(decisions.sensors, before),
            self._step(transitions, transitions.rewards),
            State(transitions.next_sensors, after),
            transitions.is_last,
        )

    def _step(self, transitions: Transitions, game_rewards: NDArray[Any]) -> Step:
        decisions, choice = transitions.decisions, transitions.choice
        drawn, log_probs = choice.notes
        return Step(
            *(decisions.masks, decisions.memories, drawn, choice.discrete.astype(np.int64)),
            log_probs,
            self._signal_rewards(transitions, game_rewards),
            transitions.terminated,
            transitions.is_last,
        )

    def _remember(self, transitions: Transitions) -> tuple[Any, Any]:
        """Return the critic's memories before and after it has seen these decisions."""
        decisions = transitions.decisions
        if not self.memory_size:
            return decisions.memories, decisions.memories
        self._critic_memories = with_room(self._critic_memories, decisions.episodes.max() + 1)
        before = self._critic_memories[decisions.episodes] * (decisions.steps > 0)[:, None]
        with torch.inference_mode():
            _, after = self.networks.values(*self._tensors(State(decisions.sensors, before)))
        self._critic_memories[decisions.episodes] = after = as_array(after)
        return before, after

    def _update(self, trajectories: Trajectories) -> None:
        settings, targets = self._settings, self._targets(trajectories)
        rate = self._scheduled(
            settings.learning_rate_schedule, settings.learning_rate, LAST_LEARNING_RATE
        )
        epsilon = self._scheduled(settings.epsilon_schedule, settings.epsilon, _LAST_EPSILON)
        beta = self._scheduled(settings.beta_schedule, settings.beta, _LAST_BETA)
        for positions, real in self._minibatches(trajectories):
            batch, own_targets = take_rows((trajectories, targets), positions)
            loss = self._loss(batch, self._tensors(own_targets), real, epsilon, beta)
            self._optimizer.minimize(loss, rate)
            if self.signals.is_learned:
                steps = batch if real is None else take_rows(batch, as_array(real))
                self.signals.update(self._step_batch(steps), self.values)
        for tag, value in {"Learning Rate": rate, "Epsilon": epsilon, "Beta": beta}.items():
            self.values.add(f"Policy/{tag}", value)
        self.has_updated = True

    def _minibatches(self, trajectories: Trajectories) -> Iterator[tuple[Indices, Tensor | None]]:
        """Yield the positions of whole sequences, and which of them are not padding."""
        length = self.setup.sequence_length
        positions, real = trajectories.sequences(length)
        size = min(max(1, self._settings.batch_size // length), len(positions))
        for _ in range(self._settings.num_epoch):
            order = self._random.permutation(len(positions))
            for chosen in order[: len(order) // size * size].reshape(-1, size):
                yield (
                    positions[chosen].ravel(),
                    None if length == 1 else self._tensors(real[chosen].ravel()),
                )

    def _targets(self, trajectories: Trajectories) -> Any:
        """Return, for each step, the arrays that `_loss` needs beside the step itself."""
        values, returns = self._returns(trajectories)
        return standardized((returns - values).mean(1)), returns

    def _returns(self, trajectories: Trajectories) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return each step's values and λ-returns, with a column for each signal."""
        links, is_last, steps = (
            trajectories.links,
            trajectories.is_last,
            self._rollout.steps.columns,
        )
        values = self._in_parts(self._values, links.state)
        next_values = np.roll(values, -1, axis=0)
        next_values[is_last] = self._in_parts(self._values, links.next_state[is_last])
        next_values[steps.terminated[trajectories.rows, None] & ~self.signals.ignores_ends] = 0
        rewards, gammas = steps.rewards[trajectories.rows], self.signals.gammas
        advantages = generalized_advantages(
            rewards, values, next_values, is_last, gammas, self._settings.lambd
        )
        self._report_heads("Value Estimate", values)
        return values, values + advantages

    def _values(self, states: Indices) -> Any:
        return self.networks.values(*self._tensors(self._rollout.states[states]))[0]

    @torch.inference_mode()
    def _in_parts(self, function: Any, rows: Indices) -> NDArray[np.float32]:
        """Return a network's outputs, computed in no more memory than a minibatch takes."""
        parts = np.array_split(rows, -(-len(rows) // max(256, self._settings.batch_size)))
        return np.concatenate([as_array(function(part)) for part in parts])

    def _loss(
        self, batch: Trajectories, targets: Any, real: Tensor | None, epsilon: float, beta: float
    ) -> Tensor:
        rollout, length = self._rollout, self.setup.sequence_length
        state, step = self._tensors((rollout.states[batch.links.state], rollout.steps[batch.rows]))
        memories = step.memories[::length], state.critic_memories[::length]
        policy, values = self.networks.evaluate(state.sensors, step.masks, *memories, length)
        advantages, returns = targets
        loss = ppo_loss(
            log_probs=policy.log_probs(step.drawn, step.discrete),
            old_log_probs=step.log_probs,
            advantages=advantages,
            values=values,
            returns=returns,
            entropy=policy.entropy(),
            epsilon=epsilon,
            beta=beta,
            real=real,
        )
        self.values.add("Losses/Policy Loss", loss.policy.detach().abs())  # as Unity shows it
        self.values.add("Losses/Value Loss", loss.value.detach())
        self.values.add("Policy/Entropy", loss.entropy.detach())
        return loss.total

    def _step_batch(self, batch: Trajectories) -> StepBatch:
        sensors, step = self._rollout.states.columns.sensors, self._rollout.steps[batch.rows]
        before, after = (take_rows(sensors, at) for at in batch.links[2:])
        before, step, after = self._tensors((before, step, after))
        continuous = self.actor.env_actions(step.drawn)
        return StepBatch(before, continuous, step.discrete, step.is_last, after)
