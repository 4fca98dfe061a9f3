"""The one row of a scene with one controlled agent."""

from unity_gym._runner.collectors.collector import PlayerAgents, Task
from unity_gym._runner.collectors.row_collector import RowCollector, check_equal_spaces
from unity_gym._runner.collectors.row_step import Step
from unity_gym._runner.discovery import Found, discover_agents
from unity_gym.errors import SceneError


class SingleCollector(RowCollector):
    """One row. Its step stops at an episode's end, and the next episode waits for a reset.

    `build` is for the error that says what to write for a scene with more agents.
    """

    def __init__(self, agents: PlayerAgents, build: str | None) -> None:
        super().__init__(agents, next_step=True)
        self._build = build

    def _discover(self) -> Task[Found]:
        found = yield from discover_agents(self.agents, 1)
        check_equal_spaces([decision.batch.behavior for decision in found.values()])
        if len(found) > 1:
            raise self._too_many_agents()
        self._assign_rows(found)
        return found

    def _collect(self, needs_tick: bool) -> Task[Step]:
        while not (self._take_tick() or self._held_ends):
            yield []
        step = self._step()
        return self._with_ends(step, {0: self._held_ends.pop(0)}) if self._held_ends else step

    def _on_agent_without_row(self) -> None:
        if self.agents.options.expected_agents is None:
            raise self._too_many_agents()
        self.agents.warnings.once(
            "surplus",
            "More agents appeared than expected_agents=1. They get their actions from policies=, "
            "or else the no-op.",
        )

    def _too_many_agents(self) -> SceneError:
        behaviors = [state.behavior for state in self.agents.episodes.slots]
        keys = [behavior.key for behavior in behaviors if self.agents.router.controls(behavior)]
        choices = sorted(set(keys))
        if sum(len(batch.slots) for batch in self.agents.controlled_decisions()) < len(keys):
            return SceneError(
                f"UnityEnv takes one agent, and this scene has {len(keys)}, of {choices}, which "
                f"do not decide together. For a turn for each agent, write\n"
                f"    env = unity_gym.UnityAECEnv({self._build!r})\n"
                "Or choose one agent's behavior with behavior=."
            )
        return SceneError(
            f"UnityEnv takes one agent, and this scene has {len(keys)}, of {choices}. For a row "
            "for each agent, write\n"
            f"    env = unity_gym.UnityVectorEnv({self._build!r})\n"
            "With Stable-Baselines3, write this instead of make_vec_env:\n"
            f"    env = unity_gym.sb3.UnityVecEnv({self._build!r})"
            + ("\nOr choose one agent's behavior with behavior=." if len(choices) > 1 else "")
        )
