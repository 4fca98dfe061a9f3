"""SAC (Haarnoja and others, 2018), with the meaning that Unity's trainer gives its settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unity_gym._learning.actor_policy import as_array
from unity_gym._learning.algorithms.ppo_loss import mean_of_steps
from unity_gym._learning.algorithms.replay_buffer import ReplayBuffer, Step
from unity_gym._learning.algorithms.rollout import Indices
from unity_gym._learning.algorithms.sac_loss import (
    actor_loss,
    entropy_loss,
    soft_policy,
    soft_values,
    taken_values,
)
from unity_gym._learning.algorithms.torch_learner import (
    LAST_LEARNING_RATE,
    LearnerSetup,
    Schedule,
    TorchLearner,
)
from unity_gym._learning.learner import Transitions
from unity_gym._learning.networks.soft_actor_critic import SoftActorCritic
from unity_gym._learning.rewards.signals import StepBatch
from unity_gym._learning.row_table import take_rows


@dataclass(frozen=True, kw_only=True)
class SacSettings:
    """The `hyperparameters` of a config."""

    batch_size: int
    buffer_size: int
    buffer_init_steps: int
    learning_rate: float
    learning_rate_schedule: Schedule
    tau: float
    steps_per_update: float
    init_entcoef: float
    reward_signal_steps_per_update: float


class SacLearner(TorchLearner):
    """It has target Q networks, where Unity's trainer has a value network and its target."""

    networks: Any

    def __init__(self, setup: LearnerSetup, settings: SacSettings) -> None:
        networks = SoftActorCritic(setup.spec, setup.signals.names, settings.init_entcoef)
        super().__init__(setup, networks)
        self._settings = settings
        self._buffer = ReplayBuffer(max(1, min(settings.buffer_size, setup.max_steps)))
        self._updated_until = 0  # in steps
        self._gammas, self._ignores_ends = self._tensors(
            (self.signals.gammas, self.signals.ignores_ends)
        )

    @property
    def dead_member_gamma(self) -> float | None:
        return float(self.signals.gammas[0])

    def state(self) -> dict[str, Any]:
        return super().state() | {"replay": self._buffer.state()}

    def load_state(self, state: Mapping[str, Any]) -> None:
        super().load_state(state)
        self._buffer.load_state(state.get("replay", {}))
        self._updated_until = self.steps

    def _learn(self, transitions: Transitions) -> None:
        self._signal_rewards(transitions, transitions.rewards)  # for the summaries
        self._buffer.add(transitions)
        if self.is_done or not self.setup.threaded:
            self.catch_up()

    def learn_meanwhile(self) -> None:
        self.catch_up()

    def catch_up(self) -> None:
        settings = self._settings
        if len(self._buffer) < min(settings.batch_size, settings.buffer_size):
            return
        updates = self._due(settings.steps_per_update)
        signal_updates = (
            self._due(settings.reward_signal_steps_per_update) if self.signals.learned else 0
        )
        self._updated_until = self.steps
        if not (updates or signal_updates):
            return
        self._begin_update()
        for _ in range(updates):
            self._update()
        for _ in range(signal_updates):
            rows, _ = self._buffer.sample(settings.batch_size, 1, self._random)
            self.signals.update(self._step_batch(self._buffer.steps[rows[:, 0]]), self.values)

    def _due(self, steps_per_update: float) -> int:
        before, now = (
            max(0, steps - self._settings.buffer_init_steps) // steps_per_update
            for steps in (self._updated_until, self.steps)
        )
        return int(now - before)

    def _update(self) -> None:
        settings, networks, actor = self._settings, self.networks, self.actor
        length = self.setup.sequence_length
        rows, is_real = self._buffer.sample(
            max(1, settings.batch_size // length), length, self._random
        )
        arrays = self._buffer.steps[rows.ravel()]
        step, state = self._tensors((arrays, self._buffer.states[arrays.state]))
        real = None if length == 1 else self._tensors(is_real.ravel())
        alphas = networks.log_alphas.detach().exp()
        targets = self._targets(arrays, step, alphas)

        floats = actor.normalizer(state.sensors)
        features = [critic.encoder(floats, len(step.place)) for critic in networks.critics]
        q_values = [
            critic(own, step.continuous, length)
            for critic, own in zip(networks.critics, features, strict=True)
        ]
        taken = [taken_values(actor, each, step.discrete) for each in q_values]
        q_losses = [mean_of_steps((each - targets).square(), real) / 2 for each in taken]

        distribution, _ = actor(state.sensors, state.masks, step.memories[::length], length)
        policy = soft_policy(actor, distribution, self._update_generator)
        of_policy = (
            networks.critics[0](features[0], policy.actions, length)
            if distribution.gaussian
            else q_values[0].detach()
        )
        policy_loss = actor_loss(actor, policy, of_policy, alphas, real)
        alpha_loss = entropy_loss(actor.spec.actions, policy, networks.log_alphas, real)

        rate = self._scheduled(
            settings.learning_rate_schedule, settings.learning_rate, LAST_LEARNING_RATE
        )
        self._optimizer.minimize(policy_loss + alpha_loss, rate, ("actor.", "log_alphas"))
        self._optimizer.minimize(q_losses[0] + q_losses[1], rate, ("critics.",))
        networks.move_targets(settings.tau)
        if self.cloner:
            self.cloner.update(self.steps, settings.learning_rate, settings.batch_size, self.values)

        with torch.no_grad():
            self._report_heads("Value", as_array(taken[0]))
            for tag, value in {
                "Losses/Policy Loss": policy_loss,
                "Losses/Value Loss": (q_losses[0] + q_losses[1]) / 2,
                "Losses/Q1 Loss": q_losses[0],
                "Losses/Q2 Loss": q_losses[1],
                "Policy/Entropy": distribution.entropy().mean(),
                "Policy/Continuous Entropy Coeff": alphas[0],
                "Policy/Learning Rate": rate,
            }.items():
                self.values.add(tag, float(value))
            self.values.add("Policy/Discrete Entropy Coeff", alphas[1:].sum(), len(alphas) - 1)

    @torch.no_grad()
    def _targets(self, arrays: Step, step: Any, alphas: Tensor) -> Tensor:
        """Return each step's rewards, plus the discounted soft value of what followed."""
        length = self.setup.sequence_length
        states: Indices = arrays.next_state.reshape(-1, length)
        if self.memory_size:  # it is made from the state before the first step too
            states = np.column_stack([arrays.state[::length], states])
        state, width = self._tensors(self._buffer.states[states.ravel()]), states.shape[1]
        distribution, _ = self.actor(state.sensors, state.masks, step.memories[::length], width)
        policy = soft_policy(self.actor, distribution, self._update_generator)
        floats = self.actor.normalizer(state.sensors)
        twins = [
            target(target.encoder(floats, states.size), policy.actions, width)
            for target in self.networks.targets
        ]
        values = soft_values(self.actor, policy, twins, alphas)
        values = torch.unflatten(values, 0, states.shape)[:, -length:].flatten(0, 1)
        batch = self._step_batch(arrays) if self.signals.learned else None
        rewards: Tensor = self._tensors(self.signals.rewards(arrays.rewards, batch))
        return rewards + self._gammas * values * (~step.terminated[:, None] | self._ignores_ends)  # type: ignore[no-any-return]

    def _step_batch(self, step: Step) -> StepBatch:
        before, after = (take_rows(self._buffer.states.columns.sensors, at) for at in step[:2])
        arrays = before, step.continuous, step.discrete, step.terminated, after
        return StepBatch(*self._tensors(arrays))
