"""Which episodes count. The first to end are the shortest, so each agent gets an equal share."""

from collections import Counter
from dataclasses import dataclass, field

from unity_gym._runner.episodes import EpisodeEnd, TickEvents
from unity_gym._runner.group_rewards import game_result

_OPPOSITE = {"win": "loss", "draw": "draw", "loss": "win"}
_GONE_TICKS = 1000  # Unity does not say whether a silent agent will return


@dataclass(eq=False)
class EpisodeScore:
    """The figures of one agent's episode.

    Attributes:
        result: "win", "draw" or "loss". Only one episode of a group's game has it.
        game: The same for all members of a group that have played together.
        opponent: The other side's episode, which ended in the same tick with the opposite result.
    """

    key: str = ""
    total_reward: float = 0
    length: int = 0
    truncated: bool = False
    result: str | None = None
    game: object = field(default_factory=object)
    opponent: "EpisodeScore | None" = None


@dataclass(eq=False)
class _Agent:
    rank: int  # among its behavior's agents, so that a remainder is spread over the behaviors
    last_tick: int = 0
    playing: EpisodeScore = field(default_factory=EpisodeScore)
    finished: list[EpisodeScore] = field(default_factory=list)


class Shares:
    """Divides `wanted` episodes among the agents, and keeps the first ones of each.

    The shares differ by one at most, or not at all if it `rounds_up`. An agent that appears late
    gets a share too. If an agent reports nothing for long, the others get the rest of its share.

    Attributes:
        steps: The number of decisions so far.
    """

    def __init__(self, wanted: int, *, rounds_up: bool = False) -> None:
        self.steps = self._ticks = 0
        self._wanted = wanted
        self._rounds_up = rounds_up
        self._agents: dict[int, _Agent] = {}  # by slot
        self._agent_counts: Counter[str] = Counter()
        self._games_of_groups: Counter[int] = Counter()
        self._groups: dict[int, int] = {}  # by slot, of the agents in mid-episode

    def add_tick(self, events: TickEvents) -> None:
        """Process the next tick."""
        self._ticks += 1
        results, unpaired = self._results(events.ends), list[EpisodeScore]()
        for end in events.ends:
            agent = self._agent_seen(end.slot, end.behavior.key)
            episode, agent.playing = agent.playing, EpisodeScore()
            episode.total_reward += end.reward
            episode.key, episode.truncated = end.behavior.key, end.truncated
            episode.result = results.get(end.slot)
            if end.group:
                episode.game = end.group, self._games_of_groups[end.group]
            if self._rounds_up and episode.result:
                _pair(episode, unpaired)
            if len(agent.finished) < self._wanted:
                agent.finished.append(episode)
        self._games_of_groups.update({end.group for end in events.ends if end.slot in results})
        for batch in events.decisions:
            self.steps += len(batch.slots)
            self._groups.update(zip(batch.slots, batch.groups.tolist(), strict=True))
            for slot, reward in zip(batch.slots, batch.rewards.tolist(), strict=True):
                episode = self._agent_seen(slot, batch.behavior.key).playing
                episode.total_reward += reward
                episode.length += 1

    def progress(self) -> tuple[int, int]:
        """Return how many episodes count so far, and how many will once all shares are played."""
        shares = self._shares()
        counted = sum(min(share, len(agent.finished)) for agent, share in shares.items())
        return counted, max(self._wanted, sum(shares.values()))

    def episodes(self) -> list[EpisodeScore]:
        """Return the episodes that count."""
        counted = [x for agent, share in self._shares().items() for x in agent.finished[:share]]
        # An agent's slot can pass to another board, so only one side's shares choose the games.
        keys = sorted({episode.key for episode in counted})
        side = [episode for episode in counted if len(keys) == 2 and episode.key == keys[0]]
        opponents = [episode.opponent for episode in side if episode.opponent]
        return side + opponents if side and len(opponents) == len(side) else counted

    def counts(self) -> dict[int, int]:
        """Return each slot's share."""
        shares = self._shares()
        return {slot: shares[agent] for slot, agent in self._agents.items()}

    def _agent_seen(self, slot: int, key: str) -> _Agent:
        if slot not in self._agents:
            self._agents[slot] = _Agent(self._agent_counts[key])
            self._agent_counts[key] += 1
        agent = self._agents[slot]
        agent.last_tick = self._ticks
        return agent

    def _shares(self) -> dict[_Agent, int]:
        agents, left, shares = list(self._agents.values()), self._wanted, dict[_Agent, int]()
        gone = [agent for agent in agents if self._ticks - agent.last_tick > _GONE_TICKS]
        for agent in sorted(gone, key=lambda agent: len(agent.finished)):
            if len(agent.finished) <= left // (len(agents) - len(shares)):
                shares[agent] = len(agent.finished)
                left -= shares[agent]
        others = sorted((a for a in agents if a not in shares), key=lambda agent: agent.rank)
        share, remainder = divmod(left, len(others) or 1)
        if remainder and self._rounds_up:
            remainder = len(others)
        return shares | {agent: share + (place < remainder) for place, agent in enumerate(others)}

    def _results(self, ends: list[EpisodeEnd]) -> dict[int, str]:
        """Return each finished game's result under one slot. A group plays one game together."""
        for end in ends:
            self._groups.pop(end.slot, None)
        still_playing = set(self._groups.values()) - {0} if ends else set()
        games: dict[tuple[int, int], list[EpisodeEnd]] = {}
        for end in ends:
            if end.group not in still_playing:
                games.setdefault((end.group, 0 if end.group else end.slot), []).append(end)
        return {min(end.slot for end in game): _result(game) for game in games.values()}


def _pair(episode: EpisodeScore, unpaired: list[EpisodeScore]) -> None:
    for other in unpaired:
        if other.key != episode.key and _OPPOSITE[str(other.result)] == episode.result:
            episode.opponent, other.opponent = other, episode
            unpaired.remove(other)
            return
    unpaired.append(episode)


def _result(ends: list[EpisodeEnd]) -> str:
    result = game_result([end.reward for end in ends], [end.truncated for end in ends])
    return "win" if result == 1 else "loss" if result == 0 else "draw"
