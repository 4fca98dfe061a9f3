"""`unity-gym check`."""

import hashlib
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Annotated

import numpy as np
from rich.text import Text

from unity_gym._cli.checkers import CHECKERS
from unity_gym._cli.command import CommandResult
from unity_gym._cli.decision_pattern import DecisionPattern
from unity_gym._cli.target import Target, option
from unity_gym._cli.terminal import err, out, plain
from unity_gym._connection.process import is_builtin, read_contents
from unity_gym._envs.interface import random_chooser
from unity_gym._reporting import counted
from unity_gym._results.audit import BehaviorAudit
from unity_gym._results.findings import Finding
from unity_gym._runner.episodes import TickEvents
from unity_gym._specs import BehaviorSpec
from unity_gym.errors import LaunchError, PlayerExitedError, PlayerTimeoutError, UnityError

_REPLAYED_TICKS = 200
_ENOUGH_DECISIONS = 10  # fewer are too few to report that something never happened
_UNKNOWN = "unknown"
_ML_AGENTS = {
    True: "yes",
    False: "no, so it can never connect. Add the package to the Unity project, and build again.",
    None: _UNKNOWN,
}


def check(
    target: Target,
    ticks: Annotated[
        int,
        option(
            "How many ticks (messages from the game) to play. Raise it if rewards are rare, "
            "or episodes are long.",
            min=20,
            metavar="N",
        ),
    ] = 2000,
) -> CommandResult:
    """Look for problems that would stop agents from learning.

    It plays random actions and looks for problems such as NaN observations, missing rewards and
    episodes that never end. Then it tests that a seed repeats a run, and runs the API checker of
    Gymnasium or PettingZoo. It tells you how to fix each problem, and exits with 3 if it finds any.

    \b
    Example:
      unity-gym check builtin:balance
    """
    try:
        return _check_play(replace(target, seed=target.seed or 0), ticks)
    except (LaunchError, PlayerExitedError, PlayerTimeoutError) as error:
        return _check_files(target.env_build(), error)


def _check_files(build: str | None, failure: UnityError) -> CommandResult:
    """Report what the files tell about a build that did not start."""
    if build is None or is_builtin(build):
        raise failure
    try:
        contents = read_contents(build)
    except LaunchError:
        raise failure from None
    if not (contents.platform or contents.scripting_backend):  # a wrapper script
        raise failure
    processors = f" ({', '.join(contents.processors)})" if contents.processors else ""
    lines = [
        "The build did not start on this machine. Its files show:",
        f"  Platform: {contents.platform or _UNKNOWN}{processors}",
        f"  Unity: {contents.unity_version or _UNKNOWN}",
        f"  Scripting backend: {contents.scripting_backend or _UNKNOWN}",
        f"  ML-Agents: {_ML_AGENTS[contents.has_ml_agents]}",
    ]
    return CommandResult({"files": asdict(contents)}, list(map(plain, lines)), failure)


def _check_play(target: Target, ticks: int) -> CommandResult:
    audit, pattern = _Audits(), DecisionPattern()
    fingerprints: list[bytes] = []
    with err.status("Playing random actions"), target.launched() as game:
        for events in game.play(random_chooser(target.seed), ticks):
            audit.add_tick(events)
            pattern.add_tick(events)
            if game.ticks <= _REPLAYED_TICKS:
                fingerprints.append(_fingerprint(events))
        exception = game.repeated_exception()
    failure = game.failure
    # An exception can be the cause of missing rewards or episode ends, so those are not reported.
    findings = list(audit.findings(is_complete=not (failure or exception)))
    if exception:
        findings.insert(0, Finding("exception", f"The game keeps throwing {exception}"))
    checked = [f"{counted(game.ticks, 'tick')} of random play"]
    if game.can_relaunch and not failure:  # the rest needs new players
        checker = CHECKERS[pattern.fitting_env()[0]]
        try:
            with err.status("Playing again with the same seed"):
                findings += _replay(target, fingerprints)
            checked.append(f"a replay with seed {target.seed}")
            with err.status(f"Running {checker.name}"):
                findings += checker.findings(target.env_build(), target.keywords())
            checked.append(checker.name)
        except UnityError as error:
            failure = error
    data = {"checked": checked, "findings": [finding.as_data() for finding in findings]}
    verdict = f"Found {counted(len(findings), 'problem') if findings else 'no problems'}"
    verdict += " before the player failed." if failure else "."
    blocks = [*map(_block, findings), plain(f"Checked: {'; '.join(checked)}."), plain(verdict)]
    return CommandResult(data, blocks, failure, has_findings=bool(findings))


class _Audits:
    """An audit for each behavior."""

    def __init__(self) -> None:
        self._by_key: dict[str, BehaviorAudit] = {}
        self._lengths: Counter[int] = Counter()  # of the open episodes, by slot

    def add_tick(self, events: TickEvents) -> None:
        for end in events.ends:
            audit = self._of(end.behavior)
            audit.add_observations(tuple(one[None] for one in end.observation))
            audit.add_rewards(np.array([end.reward]))
            audit.add_end(self._lengths.pop(end.slot, 0), end.truncated)
        for batch in events.decisions:
            audit = self._of(batch.behavior)
            audit.add_observations(batch.observations)
            audit.add_masks(batch.masks)
            # An episode's first decision has earned nothing yet.
            goes_on = np.array([slot in self._lengths for slot in batch.slots])
            audit.add_rewards(batch.rewards[goes_on | (batch.rewards != 0)])
            self._lengths.update(batch.slots)

    def findings(self, *, is_complete: bool) -> Iterator[Finding]:
        for _, audit in sorted(self._by_key.items()):
            yield from audit.bad_values()
            if is_complete and audit.decisions >= _ENOUGH_DECISIONS:
                yield from audit.missing_events()

    def _of(self, behavior: BehaviorSpec) -> BehaviorAudit:
        if behavior.key not in self._by_key:
            self._by_key[behavior.key] = BehaviorAudit(behavior)
        return self._by_key[behavior.key]


def _replay(target: Target, fingerprints: list[bytes]) -> list[Finding]:
    with target.launched() as game:
        for events in game.play(random_chooser(target.seed), len(fingerprints)):
            if _fingerprint(events) != fingerprints[game.ticks - 1]:
                same = f"Two runs with seed {target.seed} and the same actions"
                return [Finding("seed", f"{same} differed at tick {game.ticks}.")]
    if game.failure:
        raise game.failure
    return []


def _fingerprint(events: TickEvents) -> bytes:
    ends = [(e.behavior.key, e.slot, e.reward, e.truncated) for e in events.ends]
    deciding = [(batch.behavior.key, batch.slots) for batch in events.decisions]
    arrays = [array for end in events.ends for array in end.observation]
    arrays += [array for b in events.decisions for array in (*b.observations, b.rewards, b.masks)]
    digest = hashlib.sha256(repr((ends, deciding)).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.digest()


def _block(finding: Finding) -> Text:
    advice = textwrap.fill(finding.advice, max(out.width - 2, 20), break_on_hyphens=False)
    code = plain(f"{finding.code}: ", "bold yellow")
    return Text.assemble(code, plain(f"{finding.problem}\n{textwrap.indent(advice, '  ')}\n"))
