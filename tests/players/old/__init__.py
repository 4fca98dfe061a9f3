"""A player for tests that speaks API-1 to API-14, 0.15.0 and 0.16.0. It is not Unity.

It shares no description of the wire with the client. Whatever would throw or hang in Unity raises
`Violation` and exits with code 1. So does a list of actions of any wrong length.

    build = executable(folder, "API-4", "contract")   # a script, launched like any build
    journal(build)   # [{"event": "start", "pid": ...}, ..., {"event": "quit" or "failed", ...}]

`python -m tests.players.old VERSION SCENE --port N` is the same player, and `in_thread` runs it in
this process. `GENERATIONS` has the versions. The scenes are `balance`, `gridworld` (both take
`areas=`) and those of `scenes.py`.

In the `contract` scene every agent decides in every step, and `t` counts its episode's actions.
Its one parameter, `gain` (default 1), is read as an episode begins.

Brain `Walker`, two agents, two continuous actions `a`:
    vector   [index, t, a[0], a[1], gain, luck]. From API-3 it is stacked twice, oldest first, with
             zeros before t = 0. `a` is zeros at t = 0. `luck` is
             `np.random.default_rng(seed).integers(1000)`, with seed 0 in API-1 and API-2.
    reward   gain * t + a[0], for the action that leads to t
    ending   agent 0 terminates at t = 3; agent 1 reaches a step limit at t = 4
    extras   the text is "step {t}, value {the last value estimate:g}"; memories come back as sent
             (two each in API-1 and API-2)
Brain `Chooser`, one agent, one branch of three choices `c`:
    vector   [t, c], with c = 0 at t = 0
    cameras  `scenes.picture(t)`, 16 high and 24 wide, in colour and then in gray. Pixel (row,
             column) is (10 * row, 8 * column, 30 * t). From API-12 they precede the vector.
    mask     choice t % 3 is forbidden (from API-5)
    reward   c + 0.5
    ending   it terminates at t = 5
Brain `Watcher` (API-2 to API-10), one agent that Python does not control:
    vector   [t]; reward 0.25; no ending
"""

from tests.players.old.generations import CURRENT, GENERATIONS, Violation
from tests.players.old.launching import executable, in_thread, journal

__all__ = ["CURRENT", "GENERATIONS", "Violation", "executable", "in_thread", "journal"]
