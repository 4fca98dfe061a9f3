"""PPO (Schulman and others, 2017), with the meaning that Unity's trainer gives its settings."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unity_gym._learning.actor_policy import as_array
from unity_gym._learning.algorithms.advantages import standardized
from unity_gym._learning.algorithms.on_policy import OnPolicyLearner, OnPolicySettings
from unity_gym._learning.algorithms.ppo_loss import PpoLoss, ppo_loss
from unity_gym._learning.algorithms.rollout import Indices, Trajectories
from unity_gym._learning.algorithms.torch_learner import LearnerSetup
from unity_gym._learning.learner import Transitions
from unity_gym._learning.networks import ActorCritic
from unity_gym._learning.row_table import take_rows, with_room
from unity_gym._ticks import Observations


class State(NamedTuple):
    """What the critic is given."""

    sensors: Observations
    critic_memories: NDArray[np.float32]


class PpoLearner(OnPolicyLearner):
    """A member of a group learns from its own and its group's rewards, also after its death."""

    networks: ActorCritic

    def __init__(self, setup: LearnerSetup, settings: OnPolicySettings) -> None:
        super().__init__(setup, settings, ActorCritic(setup.spec, setup.signals.names))
        self._critic_memories = np.zeros((0, self.memory_size), np.float32)  # by episode

    @property
    def dead_member_gamma(self) -> float | None:
        return float(self.signals.gammas[0])

    def _store(self, transitions: Transitions) -> None:
        decisions, (before, after) = transitions.decisions, self._remember(transitions)
        self._rollout.add(
            decisions,
            State(decisions.sensors, before),
            self._step(transitions, transitions.rewards),
            State(transitions.next_sensors, after),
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

    def _targets(self, trajectories: Trajectories) -> Any:
        links = trajectories.links
        values = self._in_parts(self._values, links.state)
        last_values = self._in_parts(self._values, links.next_state[trajectories.is_last])
        terminated = self._rollout.steps.columns.terminated[trajectories.rows]
        returns = self._returns(trajectories, values, last_values, terminated)
        return standardized((returns - values).mean(1)), returns

    def _values(self, states: Indices) -> Tensor:
        return self.networks.values(*self._tensors(self._rollout.states[states]))[0]

    def _loss(
        self,
        batch: Trajectories,
        targets: Any,
        proximal: Tensor | None,
        real: Tensor | None,
        epsilon: float,
        beta: float,
    ) -> PpoLoss:
        rollout, length = self._rollout, self.setup.sequence_length
        state, step = self._tensors((rollout.states[batch.links.state], rollout.steps[batch.rows]))
        memories = step.memories[::length], state.critic_memories[::length]
        policy, values = self.networks.evaluate(state.sensors, step.masks, *memories, length)
        advantages, returns = targets
        return ppo_loss(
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

    def _sensors_around(self, batch: Trajectories) -> tuple[Observations, Observations]:
        sensors, links = self._rollout.states.columns.sensors, batch.links
        return take_rows(sensors, links.state), take_rows(sensors, links.next_state)
