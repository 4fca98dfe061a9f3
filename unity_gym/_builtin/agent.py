"""An agent's life cycle, and groups of agents."""

from __future__ import annotations

from collections.abc import Sequence

from unity_gym._builtin.academy import Academy
from unity_gym._builtin.messages import Action, Behavior, Record
from unity_gym._builtin.sensors import Sensor


class Agent:
    """The base of a scene's agents, which override `begin_episode`, `act` and `forbidden`.

    An agent takes part once `enable` is called. It requests a decision every `decision_period`
    steps, and repeats its action in between. With `None`, it decides and acts only after
    `request_decision`. Its episode is interrupted after `max_step` steps, unless that is 0.
    """

    def __init__(
        self,
        academy: Academy,
        behavior: Behavior,
        sensors: Sequence[Sensor],
        *,
        decision_period: int | None = 1,
        max_step: int = 0,
    ) -> None:
        self.academy = academy
        self.behavior = behavior
        self.decision_period = decision_period
        self.max_step = max_step
        self.id = -1  # drawn on enabling
        self.acts_as = 0  # the id whose actions it takes
        self.group: Group | None = None
        self.reward = 0.0  # earned since the last record, like `group_reward`
        self.group_reward = 0.0
        self.decisions = 0  # requested in this episode

        self._sensors = sensors
        self._steps = 0
        self._action = Action()
        self._mask: tuple[bool, ...] = ()
        self._wants_decision = False
        self._wants_action = False
        self._end_reported = False
        academy.agents.append(self)

    # What a scene overrides.

    def begin_episode(self) -> None:
        """Set up a new episode."""

    def act(self, action: Action) -> None:
        """Carry out an action. While `decisions` is 0, nobody chose it for this episode."""

    def forbidden(self) -> Sequence[bool]:
        """Flag the choices to mask in the coming decision, with all branches joined in order."""
        return ()

    # What a scene calls.

    def request_decision(self) -> None:
        """Request a decision, and act on it, in the next step."""
        self._wants_decision = self._wants_action = True

    def end_episode(self, *, interrupted: bool = False) -> None:
        """Report the end of this episode, and begin the next at once."""
        self._report_end(interrupted)
        self.restart()

    def enable(self) -> None:
        """Join the scene under a new id. Does nothing to an agent that is enabled."""
        if self in self.academy.enabled_agents:
            return
        self.id = next(self.academy.agent_ids)
        self._mask = ()
        self._set_behavior(self.behavior)
        self.academy.enabled_agents.append(self)
        if self.academy.has_reset:
            # Unlike a restart, this keeps the count of steps towards `max_step`.
            self.decisions = 0
            self.begin_episode()

    def disable(self) -> None:
        """Report an end and leave the scene and the group. Does nothing to a disabled agent."""
        if self not in self.academy.enabled_agents:
            return
        self.academy.enabled_agents.remove(self)
        self._report_end(interrupted=False)
        if self.group:
            self.group.remove(self)

    def switch_behavior(self, behavior: Behavior) -> None:
        """Report an end under the old behavior, and carry on the same episode under the new."""
        self._report_end(interrupted=False)
        self._set_behavior(behavior)

    # What the academy calls.

    def request_on_schedule(self, steps_since_reset: int) -> None:
        """Request a decision if one is due. The period counts from the scene's last reset."""
        if self.decision_period is not None:
            self._wants_action = True
            self._wants_decision |= steps_since_reset % self.decision_period == 0

    def open_step(self) -> None:
        """Count the step, and queue a record if a decision is wanted."""
        self._steps += 1
        if not self._wants_decision:
            return
        # No mask is sent until the agent first forbids something; from then on one always is.
        forbidden = tuple(self.forbidden())
        if self._mask or any(forbidden):
            self._mask = forbidden or (False,) * len(self._mask)
        self._queue_record(done=False)
        self._wants_decision = self._end_reported = False
        self.decisions += 1

    def receive(self, action: Action | None) -> None:
        """Hold the action for this step. Whatever the trainer left out is zeros."""
        action = action or Action()
        self._action = Action(
            action.continuous or (0.0,) * self.behavior.continuous,
            action.discrete or (0,) * len(self.behavior.branches),
        )

    def close_step(self) -> None:
        """Act, then enforce `max_step`."""
        if self._wants_action:
            self._wants_action = False
            self.act(self._action)
        if 0 < self.max_step <= self._steps:
            self.end_episode(interrupted=True)

    def restart(self) -> None:
        """Begin an episode without reporting the end of the last."""
        self._steps = self.decisions = 0
        self._mask = (False,) * len(self._mask)
        self.receive(None)
        self.begin_episode()

    def _set_behavior(self, behavior: Behavior) -> None:
        self.behavior = behavior
        self.academy.register(behavior)
        # Until it has sent a record under this behavior, Unity hands an agent the actions of id 0.
        self.acts_as = 0

    def _report_end(self, interrupted: bool) -> None:
        # An episode that ends before its first decision goes unreported, and leaves its reward
        # to the next record.
        if self._end_reported:
            return
        self._end_reported = True
        self._queue_record(done=True, interrupted=interrupted)
        self._wants_decision = self._wants_action = False
        for sensor in self._sensors:
            sensor.clear()

    def _queue_record(self, *, done: bool, interrupted: bool = False) -> None:
        observations = [sensor.observe() for sensor in self._sensors]
        record = Record(
            agent_id=self.id,
            observations=sorted(observations, key=lambda observation: observation.name.lower()),
            reward=self.reward,
            done=done,
            interrupted=interrupted,
            forbidden=self._mask,
            group_id=self.group.id if self.group else 0,
            group_reward=self.group_reward,
        )
        self.academy.queue(self.behavior, record)
        self.acts_as = self.id
        self.reward = self.group_reward = 0.0


class Group:
    """Agents that share rewards and episode ends. Disabling an agent removes it from its group."""

    def __init__(self, academy: Academy) -> None:
        self.id = next(academy.group_ids)
        self.members: list[Agent] = []

    def add(self, agent: Agent) -> None:
        """Make an agent a member of this group, and of no other."""
        if agent.group is self:
            return
        if agent.group:
            agent.group.remove(agent)
        agent.group = self
        self.members.append(agent)

    def remove(self, agent: Agent) -> None:
        """Take a member out of the group."""
        agent.group = None
        self.members.remove(agent)

    def add_reward(self, reward: float) -> None:
        """Give the whole of a reward to every member."""
        for member in self.members:
            member.group_reward += reward

    def end_episode(self, *, interrupted: bool = False) -> None:
        """End every member's episode."""
        for member in self.members:
            member.end_episode(interrupted=interrupted)
