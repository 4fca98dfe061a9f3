"""Steps one player's agents by name, whenever and however many of them ask."""

from collections.abc import Mapping
from typing import Any

from unity_gym._options import Options, check_choice, checked_integer
from unity_gym._runner.arrivals import Sighting, await_agents
from unity_gym._runner.fleet import PLAYER_LOST, Fleet
from unity_gym._runner.names import Names
from unity_gym._runner.roster import Member, Roster
from unity_gym._runner.scene import Scene
from unity_gym.errors import UnityError

_MAX_SILENT_TICKS = 1000  # the default, where a removed agent sends no ending


class CycleRunner:
    """A cycle is one parallel step: it answers the members that ask, and reads on until more do."""

    roster: Roster

    def __init__(
        self, options: Options, respawn: str, max_cycles: int | None, max_silent_ticks: int | None
    ) -> None:
        check_choice("respawn", respawn, "wait", "join")
        self._rejoins = respawn == "join"
        self.max_cycles = checked_limit("max_cycles", max_cycles)
        self._max_silent_ticks = checked_limit("max_silent_ticks", max_silent_ticks)
        self._expected = options.env.expected_agents or 1
        self._together = 1  # how many agents a reset waits for
        self._cycles = 0
        self.names = Names()
        self.fleet = Fleet(options)
        with self.fleet.opening():
            (self._scene,) = self.fleet.scenes
            if not self._scene.session.conversation.reports_removals:
                self._max_silent_ticks = self._max_silent_ticks or _MAX_SILENT_TICKS
            self._begin(self._scene)

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> list[Member]:
        """Return the members that open an episode."""
        self.fleet.reset(seed, options, self._begin)
        self._cycles = 0
        return self.roster.members

    def step(self, actions: Mapping[str, Any]) -> list[Member]:
        """Check and send the actions, and return the next step's members: none after the end."""
        self.fleet.check_can_step()
        for name in actions:
            self.names.identity_of(name)
        if not self.roster.live:
            return []
        reply = self._scene.reply(self.roster.orders(actions))
        self.fleet.begin_step()
        self.roster.begin_step()
        self._cycles += 1
        is_last = self.max_cycles is not None and self._cycles >= self.max_cycles
        self._scene.send(reply)
        try:
            while not self.roster.receive(is_last):
                self._scene.pass_turn({})
        except PLAYER_LOST as error:
            self._replace(error, plays_on=self._rejoins and not is_last)
        if is_last:
            self.roster.truncate_all()
        self.fleet.is_intact = True
        return self.roster.members

    def _replace(self, error: UnityError, plays_on: bool) -> None:
        def begin(scene: Scene) -> None:
            seen = self._await_arrivals(scene)
            self.roster.truncate_all()
            self.roster.admit(seen if plays_on else {})

        self.fleet.restart(self._scene, error, begin)

    def _begin(self, scene: Scene) -> None:
        self.roster = Roster(
            scene, self.names, rejoins=self._rejoins, max_silent_ticks=self._max_silent_ticks
        )
        self.roster.admit(self._await_arrivals(scene))

    def _await_arrivals(self, scene: Scene) -> dict[int, Sighting]:
        if scene.is_new:
            self._take_stock()
            scene.is_new = False
        turn = scene.receive()
        has_asked = bool(scene.exposed())
        seen = await_agents(scene, max(1, self._together - scene.away))
        if has_asked and scene.turn is not turn:
            self.fleet.warnings.once(
                "opening move",
                "Some agents' first decisions got the no-op, while the reset waited for "
                "expected_agents. Without that option, each agent joins at its first decision.",
            )
        return seen

    def _take_stock(self) -> None:
        """Name a new player's expected agents, and undo the no-ops that waiting for them took."""
        scene, never_resets = self._scene, self.fleet.options.env.scene_reset == "relaunch"
        if self._expected == 1 or (never_resets and self.names.in_order):
            return
        turn, seen = scene.receive(), await_agents(scene, self._expected)
        for count, slot in enumerate(sorted(seen)):
            self.names.give(scene, slot, count if self._rejoins else slot)
        # To wait at every reset for agents that take turns would cost each game its opening move.
        asking = sum(len(batch.slots) for batch in scene.exposed())
        self._together = self._expected if asking >= self._expected else 1
        if scene.turn is not turn:
            if never_resets:
                scene.relaunch(scene.session.seed)
            else:
                scene.reset()


def checked_limit(name: str, value: object) -> int | None:
    """Return a count of at least 1, or None for no limit."""
    return None if value is None else checked_integer(name, value, 1)
