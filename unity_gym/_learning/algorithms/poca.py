"""MA-POCA (Cohen and others, 2021): PPO's policy loss, with a critic that sees the whole group."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unity_gym._learning.actor_policy import as_array
from unity_gym._learning.algorithms.advantages import standardized
from unity_gym._learning.algorithms.group_history import GroupHistory, Outcomes
from unity_gym._learning.algorithms.on_policy import OnPolicyLearner, OnPolicySettings
from unity_gym._learning.algorithms.ppo_loss import (
    PpoLoss,
    clipped_value_loss,
    ppo_loss,
    with_baseline,
)
from unity_gym._learning.algorithms.rollout import Indices, Trajectories
from unity_gym._learning.algorithms.torch_learner import LearnerSetup
from unity_gym._learning.learner import Choice, Decisions, Transitions
from unity_gym._learning.networks.actions import flat_actions
from unity_gym._learning.networks.group_critic import GroupActorCritic, Groups
from unity_gym._learning.row_table import take_rows, with_room
from unity_gym._specs import flat_size
from unity_gym._ticks import Observations


class _ForCritic(NamedTuple):
    outcomes: Outcomes
    memories: NDArray[np.float32]  # (n, 2, memory_size): of the value and of the baseline
    next_memories: NDArray[np.float32]  # of the value


class PocaLearner(OnPolicyLearner):
    """A member learns from its own rewards, its groupmates' and its group's."""

    networks: GroupActorCritic

    def __init__(self, setup: LearnerSetup, settings: OnPolicySettings) -> None:
        super().__init__(setup, settings, GroupActorCritic(setup.spec, setup.signals.names))
        self._history = GroupHistory(flat_size(setup.spec.actions))
        self._critic_memories = np.zeros((0, 2, self.memory_size), np.float32)  # by episode

    @property
    def dead_member_gamma(self) -> float | None:
        return 0.0

    def act(self, decisions: Decisions) -> Choice:
        choice = super().act(decisions)
        if not self.is_done:
            drawn, discrete = torch.as_tensor(choice.notes[0]), torch.as_tensor(choice.discrete)
            actions = flat_actions(self.setup.spec.actions, drawn, discrete.long())
            self._history.decide(decisions, actions.numpy())
        return choice

    def leave(self, episodes: list[int]) -> None:
        self._history.leave(episodes)

    def _store(self, transitions: Transitions) -> None:
        outcomes = self._history.complete(transitions)
        self.networks.critic.most_members.clamp_(min=self._history.most_members)
        step = self._step(
            transitions, outcomes.rewards, outcomes, *self._remember(transitions, outcomes)
        )
        self._rollout.add(transitions.decisions, (), step, (), transitions.is_last)

    def _remember(self, transitions: Transitions, outcomes: Outcomes) -> tuple[Any, Any]:
        """Return the critic's memories before these decisions, and the value's after them."""
        decisions = transitions.decisions
        self._critic_memories = with_room(self._critic_memories, decisions.episodes.max() + 1)
        after = before = (
            self._critic_memories[decisions.episodes] * (decisions.steps > 0)[:, None, None]
        )
        if self.memory_size:
            with torch.inference_mode():
                after = as_array(self._estimates(outcomes, before)[2].transpose(0, 1))
            self._critic_memories[decisions.episodes] = after
        return before, after[:, 0]

    def _targets(self, trajectories: Trajectories) -> Any:
        def estimates(rows: Indices) -> Tensor:
            return torch.stack(self._estimates(*self._for_critic(rows)[:2])[:2], 1)

        def next_values(rows: Indices) -> Tensor:
            outcomes, _, memories = self._for_critic(rows)
            groups = self._groups(outcomes.next_lineup, outcomes.next_observation)
            return self.networks.values(groups, self._tensors(memories))

        values, baselines = self._in_parts(estimates, trajectories.rows).swapaxes(0, 1)
        last_values = self._in_parts(next_values, trajectories.rows[trajectories.is_last])
        is_final = self._for_critic(trajectories.rows).outcomes.is_final
        returns = self._returns(trajectories, values, last_values, is_final)
        self._report_heads("Baseline Estimate", baselines)
        return standardized((returns - baselines).mean(1)), returns, baselines

    def _loss(
        self,
        batch: Trajectories,
        targets: Any,
        proximal: Tensor | None,
        real: Tensor | None,
        epsilon: float,
        beta: float,
    ) -> PpoLoss:
        length, arrays = self.setup.sequence_length, self._rollout.steps[batch.rows]
        outcomes, memories, _ = arrays.for_critic
        sensors, step = self._tensors(
            (self._history.sensors(outcomes.observation), arrays._replace(for_critic=()))
        )
        policy, _ = self.actor(sensors, step.masks, step.memories[::length], length)
        values, baselines, _ = self._estimates(outcomes, memories[::length], length)
        advantages, returns, old_baselines = targets
        baseline_loss = clipped_value_loss(baselines, old_baselines, returns, epsilon, real)
        self.values.add("Losses/Baseline Loss", baseline_loss.detach())
        loss = ppo_loss(
            log_probs=policy.log_probs(step.drawn, step.discrete),
            old_log_probs=step.log_probs,
            proximal_log_probs=proximal,
            advantages=advantages,
            values=values,
            returns=returns,
            entropy=policy.entropy(),
            epsilon=epsilon,
            beta=beta,
            real=real,
        )
        return with_baseline(loss, baseline_loss)

    def _sensors_around(self, batch: Trajectories) -> tuple[Observations, Observations]:
        outcomes, sensors = self._for_critic(batch.rows).outcomes, self._history.sensors
        return sensors(outcomes.observation), sensors(outcomes.next_observation)

    def _drop_closed(self) -> None:
        super()._drop_closed()
        kept = self._for_critic(np.arange(self._rollout.step_count)).outcomes
        self._history.keep(np.append(kept.lineup, kept.next_lineup), kept.next_observation)

    def _for_critic(self, rows: Indices) -> _ForCritic:
        return _ForCritic(*take_rows(self._rollout.steps.columns.for_critic, rows))

    def _groups(self, lineups: Indices, own: Indices) -> Groups:
        return Groups(*self._tensors(self._history.groups(lineups, own)))

    def _estimates(
        self, outcomes: Outcomes, memories: NDArray[np.float32], length: int = 1
    ) -> tuple[Tensor, Tensor, Tensor]:
        groups = self._groups(outcomes.lineup, outcomes.observation)
        return self.networks.estimates(
            groups, self._tensors(memories.swapaxes(0, 1).copy()), length
        )
