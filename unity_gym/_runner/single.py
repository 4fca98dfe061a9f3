"""Steps the one exposed agent of one player."""

from collections.abc import Mapping
from typing import Any

from unity_gym._episodes import Ending
from unity_gym._options import Options
from unity_gym._runner.arrivals import await_agents
from unity_gym._runner.fleet import PLAYER_LOST, Fleet, ResetNeededError
from unity_gym._runner.rows import Rows, check_equal_spaces
from unity_gym._runner.scene import Scene
from unity_gym._runner.steps import Step
from unity_gym._spaces import Format
from unity_gym.errors import SceneError


class SingleRunner:
    """One row that stops at its ending: the next episode's first observation waits for `reset`."""

    format: Format

    def __init__(self, options: Options) -> None:
        if (options.env.expected_agents or 1) > 1:
            raise ValueError("UnityEnv has one agent. For expected_agents, use UnityVectorEnv.")
        self.fleet = Fleet(options)
        self._has_ended = False
        with self.fleet.opening():
            (self._scene,) = self.fleet.scenes
            await_agents(self._scene, 1)
            self.format = self._scene.format_of(self._scene.exposed()[0].behavior)
            self._begin(self._scene)

    def reset(self, seed: int | None, options: Mapping[str, Any] | None) -> Step:
        """Return the first observation of an episode."""
        self.fleet.reset(seed, options, self._begin)
        self._has_ended = False
        return self._rows.step()

    def seating(self) -> dict[Scene, list[int]]:
        """Return the slot of the one row."""
        return {self._scene: self._rows.slots}

    def step(self, action: Any) -> Step | Ending:
        """Check and send one action, and return what the agent next reports."""
        self.fleet.check_can_step()
        if self._has_ended:
            raise ResetNeededError("The episode has ended. Call reset() before step().")
        rows = self._rows
        reply = self._scene.reply(rows.orders(self.format.actions.from_single(action)))
        self.fleet.begin_step()
        self._scene.send(reply)
        outcome: Step | Ending
        try:
            while not (rows.receive() or rows.endings):
                rows.read_on()
        except PLAYER_LOST as error:
            self.fleet.restart(self._scene, error, self._begin)
            outcome = rows.cut_short()[0]
        else:
            self._check_alone()
            outcome = rows.endings[0] if rows.endings else rows.step()
        self._has_ended = isinstance(outcome, Ending)
        self.fleet.is_intact = True
        return outcome

    def _begin(self, scene: Scene) -> None:
        seen = await_agents(scene, 1)
        if scene.is_new:
            behaviors = {sighting.batch.behavior: None for sighting in seen.values()}
            check_equal_spaces({self.format.behavior: None, **behaviors})
            if len(seen) > 1:
                raise self._crowded()
            self._rows = Rows(
                scene,
                self.format.behavior,
                seen,
                repeats_idle=False,
                may_restart=self.fleet.options.env.max_restarts > 0,
            )
            scene.is_new = False
        self._rows.begin(seen)
        self._check_alone()

    def _check_alone(self) -> None:
        if self._rows.has_surplus:
            if self.fleet.options.env.expected_agents is None:
                raise self._crowded()
            self.fleet.warnings.once(
                "surplus",
                "More agents appeared than expected_agents=1. They follow policies= or the no-op.",
            )

    def _crowded(self) -> SceneError:
        casting, build = self.fleet.casting, self.fleet.options.build
        seats = [seat for seat in self._scene.episodes.seats if casting.exposes(seat.behavior)]
        keys = sorted({seat.behavior.key for seat in seats})
        shown = repr(build and str(build))
        return SceneError(
            f"UnityEnv takes one agent, and this scene has {len(seats)}, of {keys}. Write\n"
            f"    env = unity_gym.UnityVectorEnv({shown})\n"
            "for a row per agent or, with Stable-Baselines3 and in place of make_vec_env,\n"
            f"    env = unity_gym.sb3.UnityVecEnv({shown})"
            + ("\nOr choose one agent's behavior with behavior=." if len(keys) > 1 else "")
        )
