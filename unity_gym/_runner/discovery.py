"""Finding a scene's agents, after a launch or a reset. Those that decide meanwhile get the no-op.

Unity does not say which agents a scene has. An agent is known only once it requests a decision.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from unity_gym._reporting import in_python, logger
from unity_gym._runner.collectors.collector import PlayerAgents, Task
from unity_gym._runner.episodes import DecisionBatch
from unity_gym._runner.reset import ResetKind, full_reset
from unity_gym.errors import SceneError

_COUNTING_TICKS = 100
_ARRIVAL_TICKS = 1000


class DecisionRef(NamedTuple):
    """A slot's latest decision."""

    batch: DecisionBatch
    row: int
    first_group: int = 0  # at its first decision, because the game may regroup it during discovery


Found: TypeAlias = dict[int, DecisionRef]  # by slot


def await_agents(agents: PlayerAgents, count: int) -> Task[Found]:
    """Wait until `count` controlled slots have decided, one of them in the latest tick."""
    found: Found = {}
    ticks = 0
    while not (_note_decisions(agents, found) and len(found) >= count):
        # While enough agents are known but none has decided yet, only `timeout` limits the wait.
        known = sum(agents.router.controls(state.behavior) for state in agents.episodes.slots)
        ticks += known < count or bool(found)
        if ticks > _ARRIVAL_TICKS:
            raise _too_few(agents, len(found), count)
        yield agents.no_ops()
    return found


def await_returning_agents(agents: PlayerAgents, count: int) -> Task[Found]:
    """Wait for `count` agents after a reset, but not for those that the game has disabled."""
    return await_agents(agents, max(1, count - agents.absent))


def discover_agents(agents: PlayerAgents, count: int | None, at_least: int = 1) -> Task[Found]:
    """Find a new player's agents: `count` of them, or else as many as stepping the game shows."""
    found = yield from (await_agents(agents, count) if count else _count_agents(agents))
    if len(found) < at_least:
        found = yield from await_agents(agents, at_least)
    keys = sorted({decision.batch.behavior.key for decision in found.values()})
    logger.info("Player %d: found %d agents, of %s", agents.index, len(found), keys)
    return found


def undo_discovery(agents: PlayerAgents) -> Task[ResetKind]:
    """Start the episodes again, so that the caller sees nothing of discovery's no-ops."""
    kind = full_reset(agents.options.scene_reset)
    yield kind
    return kind


def discover_rows(
    agents: PlayerAgents,
    known: int,
    assign_rows: Callable[[Found], None],
    await_after_reset: Callable[[], Task[Found]],
) -> Task[Found]:
    """Give rows to a new player's agents. One that replaces another has `known` agents again."""
    expected = agents.options.expected_agents
    if expected or (known and agents.options.scene_reset == "relaunch"):
        found = yield from discover_agents(agents, known or expected)
        assign_rows(found)
        return found
    # A relaunch counts the agents too, or the same seed would not give the same run.
    found = yield from discover_agents(agents, None, at_least=known)
    assign_rows(found)
    if (yield from undo_discovery(agents)) is ResetKind.SCENE:
        return (yield from await_after_reset())
    found = yield from await_agents(agents, known or len(found))
    assign_rows(found)
    return found


def _count_agents(agents: PlayerAgents) -> Task[Found]:
    """Keep stepping until all known slots have reported again, and no new one has come."""
    found = yield from await_agents(agents, 1)
    count, silent = len(found), set(found)
    for _ in range(_COUNTING_TICKS):
        yield agents.no_ops()
        deciding = _note_decisions(agents, found)
        silent.difference_update(deciding, (end.slot for end in agents.events.ends))
        if deciding and not silent:
            if len(found) == count:
                break
            count, silent = len(found), set(found)
    return found


def _note_decisions(agents: PlayerAgents, found: Found) -> list[int]:
    batches = agents.controlled_decisions()
    for batch in batches:
        for row, slot in enumerate(batch.slots):
            group = found[slot].first_group if slot in found else batch.groups.item(row)
            found[slot] = DecisionRef(batch, row, group)
    return [slot for batch in batches for slot in batch.slots]


def _too_few(agents: PlayerAgents, found: int, count: int) -> SceneError:
    known = f"The scene's behaviors are {list(agents.behaviors)}."
    if not found:
        return SceneError(
            f"No agent of the chosen behavior requested a decision in {_ARRIVAL_TICKS} ticks. "
            f"Check the name {in_python('in behavior=', 'after --behavior')}. {known}"
        )
    fix = in_python("Set expected_agents to the number of agents that one player always has. ")
    return SceneError(
        f"Only {found} of {count} agents requested a decision in {_ARRIVAL_TICKS} ticks. "
        f"{fix}{known}"
    )
