"""What PPO and MA-POCA have in common: trajectories, λ-returns, and epochs of minibatches."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from unity_gym._learning.actor_policy import as_array
from unity_gym._learning.algorithms.advantages import generalized_advantages
from unity_gym._learning.algorithms.background_update import BackgroundUpdate
from unity_gym._learning.algorithms.ppo_loss import PpoLoss
from unity_gym._learning.algorithms.rollout import Indices, Rollout, Trajectories
from unity_gym._learning.algorithms.torch_learner import (
    LAST_LEARNING_RATE,
    LearnerSetup,
    Schedule,
    TorchLearner,
)
from unity_gym._learning.learner import Transitions
from unity_gym._learning.rewards.signals import StepBatch
from unity_gym._learning.row_table import cut_into_sequences, take_rows
from unity_gym._ticks import Observations

_LAST_EPSILON, _LAST_BETA = 0.1, 1e-5  # where Unity's linear schedules end
_LEAST_ROWS_AT_ONCE = 256


@dataclass(frozen=True, kw_only=True)
class OnPolicySettings:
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


class Step(NamedTuple):
    """What the actor did in a state, and what came of it."""

    masks: NDArray[np.bool_]
    memories: NDArray[np.float32]
    drawn: NDArray[np.float32]  # the continuous actions, before `Actor.env_actions`
    discrete: NDArray[np.int64]
    log_probs: NDArray[np.float32]
    rewards: NDArray[np.float32]  # a column for each signal
    terminated: NDArray[np.bool_]
    for_critic: tuple[Any, ...]  # whatever else the algorithm keeps


class OnPolicyLearner(TorchLearner):
    """Updates each time its closed trajectories fill `buffer_size`."""

    def __init__(
        self, setup: LearnerSetup, settings: OnPolicySettings, networks: nn.Module
    ) -> None:
        super().__init__(setup, networks)
        self._settings = settings
        # No longer than the buffer, so that memory is bounded even if episodes never end.
        horizon = min(setup.time_horizon, settings.buffer_size)
        self._rollout = Rollout(horizon, setup.sequence_length)
        self._background: BackgroundUpdate[OnPolicyLearner] | None = None

    def catch_up(self) -> None:
        background, self._background = self._background, None
        if background:
            # Ours has the same weights, but its normalizer has moved away from what they learnt.
            self._play_with(background.finish().actor)

    @abstractmethod
    def _store(self, transitions: Transitions) -> None:
        """Add them to the rollout, with a `Step` for each."""

    @abstractmethod
    def _targets(self, trajectories: Trajectories) -> Any:
        """Return, for each step, the arrays that `_loss` needs beside the step itself."""

    @abstractmethod
    def _loss(
        self,
        batch: Trajectories,
        targets: Any,
        proximal: Tensor | None,
        real: Tensor | None,
        epsilon: float,
        beta: float,
    ) -> PpoLoss:
        """Return the loss of a minibatch, of which the `real` rows are not padding."""

    @abstractmethod
    def _sensors_around(self, batch: Trajectories) -> tuple[Observations, Observations]:
        """Return what each agent observed before its step, and after it."""

    def _learn(self, transitions: Transitions) -> None:
        self._store(transitions)
        if self.is_done:
            self._rollout.close_all()
        is_full = self._rollout.size >= self._settings.buffer_size
        if is_full or self.is_done:
            self.catch_up()
        if self.is_done:
            self._play_with(self.actor)
        if not is_full:
            return
        if self.setup.threaded and not self.is_done:
            # New draws, since only the copy's generator goes on.
            self._random = np.random.default_rng(self._random.integers(2**63))
            self._background = BackgroundUpdate(self, OnPolicyLearner._update_from_rollout)
        else:
            self._update_from_rollout()
        self._drop_closed()

    def _update_from_rollout(self) -> None:
        self._begin_update()
        self._update(self._rollout.closed())

    def _drop_closed(self) -> None:
        self._rollout.drop_closed()

    def _step(self, transitions: Transitions, game_rewards: NDArray[Any], *more: Any) -> Step:
        decisions, choice = transitions.decisions, transitions.choice
        drawn, log_probs = choice.notes
        return Step(
            *(decisions.masks, decisions.memories, drawn, choice.discrete.astype(np.int64)),
            log_probs,
            self._signal_rewards(transitions, game_rewards),
            transitions.terminated,
            more,
        )

    def _update(self, trajectories: Trajectories) -> None:
        settings, targets = self._settings, self._targets(trajectories)
        rate = self._scheduled(
            settings.learning_rate_schedule, settings.learning_rate, LAST_LEARNING_RATE
        )
        epsilon = self._scheduled(settings.epsilon_schedule, settings.epsilon, _LAST_EPSILON)
        beta = self._scheduled(settings.beta_schedule, settings.beta, _LAST_BETA)
        # The players' policy is an update old. To stay near that one would undo the last update.
        log_probs = self._present_log_probs(trajectories) if self.setup.threaded else None
        for positions, real in self._minibatches(trajectories):
            batch, own_targets = take_rows((trajectories, targets), positions)
            proximal = None if log_probs is None else self._tensors(log_probs[positions])
            loss = self._loss(batch, self._tensors(own_targets), proximal, real, epsilon, beta)
            self._optimizer.minimize(loss.total, rate)
            self.values.add("Losses/Policy Loss", loss.policy.detach().abs())  # as Unity shows it
            self.values.add("Losses/Value Loss", loss.value.detach())
            self.values.add("Policy/Entropy", loss.entropy.detach())
            if self.signals.learned:
                steps = batch if real is None else take_rows(batch, as_array(real))
                self.signals.update(self._step_batch(steps), self.values)
        if self.cloner:
            self.cloner.update(self.steps, settings.learning_rate, settings.batch_size, self.values)
        for tag, value in {"Learning Rate": rate, "Epsilon": epsilon, "Beta": beta}.items():
            self.values.add(f"Policy/{tag}", value)

    def _present_log_probs(self, trajectories: Trajectories) -> NDArray[Any]:
        """Return each step's log-probabilities under the weights that the actor has now."""

        def of_sequences(positions: Indices) -> Tensor:
            batch = take_rows(trajectories, positions.ravel())
            step = self._rollout.steps[batch.rows]._replace(for_critic=())
            sensors, own = self._tensors((self._sensors_around(batch)[0], step))
            policy, _ = self.actor(sensors, own.masks, own.memories[::length], length)
            return policy.log_probs(own.drawn, own.discrete)  # type: ignore[no-any-return]

        length = self.setup.sequence_length
        positions, real = cut_into_sequences(trajectories.links.place, length)
        return self._in_parts(of_sequences, positions)[real.ravel()]

    def _minibatches(self, trajectories: Trajectories) -> Iterator[tuple[Indices, Tensor | None]]:
        """Yield the positions of whole sequences, and which of them are not padding."""
        length = self.setup.sequence_length
        positions, real = cut_into_sequences(trajectories.links.place, length)
        size = min(max(1, self._settings.batch_size // length), len(positions))
        for _ in range(self._settings.num_epoch):
            order = self._random.permutation(len(positions))
            for chosen in order[: len(order) // size * size].reshape(-1, size):
                yield (
                    positions[chosen].ravel(),
                    None if length == 1 else self._tensors(real[chosen].ravel()),
                )

    def _returns(
        self,
        trajectories: Trajectories,
        values: NDArray[Any],
        last_values: NDArray[Any],
        is_final: NDArray[np.bool_],
    ) -> NDArray[Any]:
        """Return each step's λ-returns, with a column for each signal.

        Args:
            last_values: Of the state after each trajectory.
            is_final: True for a step after which the game gives no more rewards.
        """
        is_last, next_values = trajectories.is_last, np.roll(values, -1, axis=0)
        next_values[is_last] = last_values
        next_values[is_final[:, None] & ~self.signals.ignores_ends] = 0
        rewards, gammas = (
            self._rollout.steps.columns.rewards[trajectories.rows],
            self.signals.gammas,
        )
        self._report_heads("Value Estimate", values)
        return values + generalized_advantages(  # type: ignore[no-any-return]
            rewards, values, next_values, is_last, gammas, self._settings.lambd
        )

    @torch.inference_mode()
    def _in_parts(self, function: Callable[[Indices], Tensor], rows: Indices) -> NDArray[Any]:
        """Return a network's outputs, computed in no more memory than a minibatch takes."""
        count = min(len(rows), -(-rows.size // max(_LEAST_ROWS_AT_ONCE, self._settings.batch_size)))
        return np.concatenate([as_array(function(part)) for part in np.array_split(rows, count)])

    def _step_batch(self, batch: Trajectories) -> StepBatch:
        (before, after), step = self._tensors(
            (self._sensors_around(batch), self._rollout.steps[batch.rows])
        )
        continuous = self.actor.env_actions(step.drawn)
        return StepBatch(before, continuous, step.discrete, step.terminated, after)
