"""The asynchronous env."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space
from typing_extensions import Unpack

from unity_gym._checks import optional_integer
from unity_gym._envs.base_env import AgentInfo, BaseEnv, Chooser, PendingDecisions
from unity_gym._envs.option_help import shows_options
from unity_gym._envs.player_owner import check_options
from unity_gym._options import Build, EnvKeywords
from unity_gym._runner.batches import RawDecisions, episode_ends
from unity_gym._runner.collectors.agent_names import AgentIdentity
from unity_gym._runner.collectors.collector import PlayerAgents
from unity_gym._runner.collectors.event_collector import EventCollector
from unity_gym._runner.episodes import DecisionBatch, EpisodeEnd, TickEvents
from unity_gym._runner.policy_router import Answer, RowActions
from unity_gym._runner.pool import PlayerPool, PoolState, ResetNeededError
from unity_gym._spaces import BehaviorSpaces
from unity_gym._spaces.batches import AgentBatch, EpisodeEnds
from unity_gym._specs import BehaviorSpec, check_behavior_names
from unity_gym._ticks import ALL_ROWS, Actions, joined_actions

_RECV_FIRST = "No agent waits for an action. Call recv() first."
USE_POLICIES = object()  # as a behavior's actions in `send`: let the `policies` option choose


@shows_options(EnvKeywords)
class UnityAsyncEnv(BaseEnv, public_in="unity_gym"):
    """An env for any scene, which returns batches of the agents that request a decision.

    It adds no step and leaves none out. Agents may take turns, have different decision periods,
    appear and disappear, or change their behavior. Fast players do not have to wait for a slow one.

        with UnityAsyncEnv("builtin:tictactoe", num_processes=4, min_players=2) as env:
            env.async_reset(seed=0)
            while training:
                batches = env.recv()
                env.send({name: policy(batch) for name, batch in batches.items() if len(batch)})

    Args:
        build: The path of a Unity build, `"builtin:NAME"` for a built-in scene, or None to wait for
            Play in the Unity Editor.
        num_processes: How many players run at the same time.
        min_players: How many players `recv` waits for. By default it waits for all, so that the
            same seed gives the same run.
        **options: The options that all envs share. See `docs/reference/options.md`.

    Attributes:
        observation_spaces: The space of one agent, for each behavior that has appeared so far. A
            behavior's name includes the team only if its teams have different spaces.
        action_spaces: The same for actions.

    Raises:
        LaunchError: The build could not be found or started.
    """

    _pool: PlayerPool[EventCollector]

    def __init__(
        self,
        build: Build,
        num_processes: int = 1,
        *,
        min_players: int | None = None,
        **options: Unpack[EnvKeywords],
    ) -> None:
        check_options(UnityAsyncEnv.__init__, options, EnvKeywords)
        self._make_pool(build, options, num_processes)
        pool = self._pool
        self.num_processes = pool.size
        self.min_players = optional_integer("min_players", min_players, 1, pool.size) or pool.size
        self.observation_spaces: dict[str, Space[Any]] = {}
        self.action_spaces: dict[str, Space[Any]] = {}
        self._names: dict[Hashable, str] = {}  # by behavior key and layout
        self._spaces: dict[str, BehaviorSpaces] = {}
        self._no_ends: dict[str, EpisodeEnds] = {}
        self._shown: dict[str, RawDecisions] = {}  # the last `recv`'s batches that have rows
        self._shown_players: list[int] = []
        self._batches: dict[str, AgentBatch] = {}
        with pool.opened(EventCollector, joins_policies=True):
            for agents in (collector.agents for collector in pool.collectors):
                for behavior in filter(agents.router.controls, agents.behaviors.values()):
                    self._name_of(behavior, agents)

    def async_reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start new episodes in every player. The next `recv` returns their first decisions.

        You can call it at any time. It drops everything that you have not received, and no episode
        end is reported for the episodes that it interrupts.

        Args:
            seed: The seed of the game's random numbers. Unity accepts a seed only when it starts,
                so this starts new players.
            options: `{"parameters": {...}}` sets environment parameters before the reset.
        """
        self._pool.reset(seed, options)

    def recv(self) -> dict[str, AgentBatch]:
        """Wait until `min_players` players have decision requests or episode ends.

        Returns:
            A batch for each behavior that has appeared so far, by name. A batch may be empty.
            Handle the episode ends of all batches before any decision, because an agent can change
            its behavior.

        Raises:
            ValueError: `async_reset` or `send` must be called first.
            UnityError: The player crashed, stopped answering or sent a bad message.
        """
        self._check_call_order(PoolState.PENDING, "recv() was already called. Call send() next.")
        results: dict[int, TickEvents] = self._pool.receive(self.min_players)
        ends: defaultdict[str, list[tuple[int, EpisodeEnd]]] = defaultdict(list)
        decisions: defaultdict[str, list[tuple[int, DecisionBatch]]] = defaultdict(list)
        self._shown_players = []
        for player, events in results.items():
            agents = self._pool.collectors[player].agents
            for end in events.ends:
                ends[self._name_of(end.behavior, agents)].append((player, end))
            for batch in events.decisions:
                decisions[self._name_of(batch.behavior, agents)].append((player, batch))
        self._shown = {n: RawDecisions(parts, self._spaces[n]) for n, parts in decisions.items()}
        batches = {name: self._batch(name, ends.get(name)) for name in self._spaces}
        self._batches, self._shown_players = batches, list(results)
        return batches

    def send(self, actions: Mapping[str, Any]) -> None:
        """Send the actions for the batches of the last `recv`, and return at once.

        Args:
            actions: A dict from behavior names to an action for each row of that batch, in the form
                that a vector env takes. Entries for empty batches are ignored.

        Raises:
            ValueError: An action is missing or invalid, or `recv` must be called first. Nothing is
                sent to any player, and you can call `send` again.
        """
        self._check_call_order(PoolState.READY, _RECV_FIRST)
        if not isinstance(actions, Mapping):
            raise TypeError(f"actions must map behavior names to their actions, not {actions!r}.")
        check_behavior_names(actions, self._spaces)
        answers: dict[int, Answer] = {player: [] for player in self._shown_players}
        for name, raw in self._shown.items():
            if actions.get(name) is USE_POLICIES:
                continue
            parts = raw.split(_checked(name, raw, actions))
            for (player, batch), own in zip(raw.parts, parts, strict=True):
                answers[player].append(RowActions(batch, ALL_ROWS, own))
        self._pool.send(answers)

    def _agent_info(self, agent: Any = 0) -> AgentInfo:
        check_behavior_names([agent], self._spaces)
        spaces = self._spaces[agent]
        identity = AgentIdentity(spaces.behavior.name, spaces.behavior.team, 0, 0)
        return AgentInfo.of(self._pool, identity, spaces)

    def _agent_count(self, name: str) -> int:
        return sum(
            self._names.get((state.behavior.key, state.behavior.layout)) == name
            for collector in self._pool.collectors
            for state in collector.agents.episodes.slots
        )

    def _has_groups(self, name: str) -> bool:
        return any(
            self._names.get((batch.behavior.key, batch.behavior.layout)) == name
            and batch.groups.any()
            for collector in self._pool.collectors
            for batch in collector.agents.controlled_decisions()
        )

    def _choose_actions(self, choose: Chooser) -> dict[str, Any]:
        self._check_call_order(PoolState.READY, _RECV_FIRST)
        collectors = self._pool.collectors
        return {
            name: raw.spaces.actions.to_batch(
                joined_actions(
                    [choose(PendingDecisions.of(collectors[p].agents, b)) for p, b in raw.parts]
                )
            )
            for name, raw in self._shown.items()
        }

    def _is_waiting_with(self, batches: object) -> bool:
        return self._pool.state is PoolState.READY and batches is self._batches

    def _has_policies_for(self, name: str) -> bool:
        router = self._pool.collectors[0].agents.router
        parts = self._shown[name].parts if name in self._shown else ()
        return all(router.has_policy(batch.behavior) for _, batch in parts)

    def _check_call_order(self, needed: PoolState, message: str) -> None:
        self._pool.check_open()
        state = self._pool.state
        if state is PoolState.UNUSED:
            raise ResetNeededError("Call async_reset() first.")
        if state is PoolState.INTERRUPTED or (state is PoolState.READY and not self._shown_players):
            raise ResetNeededError("The last call did not finish. Call async_reset() first.")
        if state is not needed:
            raise ValueError(message)

    def _name_of(self, behavior: BehaviorSpec, agents: PlayerAgents) -> str:
        if (behavior.key, behavior.layout) in self._names:
            return self._names[behavior.key, behavior.layout]
        spaces, name = agents.spaces_of(behavior), behavior.name
        known = [team for each in self._pool.collectors for team in each.agents.behaviors.values()]
        differs = any(team.name == name and team.layout != behavior.layout for team in known)
        # A name that is in use keeps its spaces, whatever teams come later.
        if self._spaces.get(name, None if differs else spaces) is not spaces:
            name = behavior.key
        self._no_ends[name] = episode_ends([], spaces, self._pool.size)
        self.observation_spaces[name] = spaces.observations.space
        self.action_spaces[name] = spaces.actions.space
        self._spaces[name] = spaces
        self._names[behavior.key, behavior.layout] = name
        return name

    def _batch(self, name: str, ends: list[tuple[int, EpisodeEnd]] | None) -> AgentBatch:
        spaces, players = self._spaces[name], self._pool.size
        raw = self._shown.get(name) or RawDecisions(
            [(0, DecisionBatch.empty(spaces.behavior))], spaces
        )
        return raw.as_batch(
            AgentBatch,
            players,
            rewards=np.concatenate([batch.rewards for _, batch in raw.parts]),
            group_rewards=np.concatenate([batch.group_rewards for _, batch in raw.parts]),
            reported_group_rewards=np.concatenate(
                [batch.reported_group_rewards for _, batch in raw.parts]
            ),
            ended=episode_ends(ends, spaces, players) if ends else self._no_ends[name],
        )


def _checked(name: str, raw: RawDecisions, actions: Mapping[str, Any]) -> Actions:
    rows = sum(len(batch.slots) for _, batch in raw.parts)
    if actions.get(name) is None:
        raise ValueError(f"{rows} agents of {name!r} requested a decision, and got no actions.")
    try:
        return raw.spaces.actions.from_batch(actions[name], rows)
    except ValueError as error:
        raise ValueError(f"The actions for {name!r}: {error}") from None
