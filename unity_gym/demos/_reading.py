"""Reads `.demo` files into episodes."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from unity_gym._checks import checked_choice, checked_integer
from unity_gym._connection.protocol.records import action_spec_of
from unity_gym._files import expanded_path
from unity_gym._options import DecodingOptions
from unity_gym._reporting import in_python
from unity_gym._spaces import ActionFormat, ObservationFormat
from unity_gym._specs import ActionSpec, BehaviorSpec
from unity_gym._ticks import Records
from unity_gym.demos._container import Container
from unity_gym.demos._conversion import action_spec_for, out_of_range_warning
from unity_gym.demos._demo import Alignment, Demo, Episode, ImageOrder, action_lag
from unity_gym.demos._record_decoding import Budget, Recording, decoded
from unity_gym.errors import DemoError, ProtocolError, UnityWarning

_MAX_BYTES = 2 * 2**30  # as in `read`, whose signature shows the number


def read(
    path: str | os.PathLike[str],
    alignment: Alignment | None = None,
    *,
    action_space: spaces.Space[Any] | None = None,
    float_image_order: Literal["hwc", "chw"] | None = None,
    reset_on_done: bool | None = None,
    max_bytes: int = 2 * 2**30,
) -> Demo:
    """Read a `.demo` file, or all the `.demo` files in a folder.

    Args:
        path: The file or folder. The files in a folder must have the same spaces, and are read
            in the order of their names.
        alignment: Where the file stores the action that was chosen for an observation.
            `"recorder"` means in the next record, where Unity's Demonstration Recorder puts it.
            `"trainer"` means in the same record, where Unity's trainer expects it. By default it is
            inferred: only a file for that trainer has no action in its last record.
        action_space: The behavior's action space. Pass it if the agent has actuator components,
            because a file does not declare their branches.
        float_image_order: The order of the values in uncompressed images. For a file from Unity,
            the default is `"hwc"`. Pass `"chw"` for ML-Agents packages after 4.0.0. You get a
            warning if the file could be from one of those and you pass nothing.
        reset_on_done: Whether the last record of an episode holds the first observation of the
            next episode, as in ML-Agents 0.13 and older. By default it is inferred from the file.
        max_bytes: The limit on the size of each file, and on the total size of the decoded data.

    Returns:
        The episodes of all the files, and their spaces.

    Raises:
        FileNotFoundError: There is nothing at `path`.
        DemoError: A file is incomplete, damaged, too large or not a demonstration. Or a folder
            has no `.demo` file, or files with different spaces.
    """
    checked_choice("alignment", alignment, None, "recorder", "trainer")
    checked_choice("reset_on_done", reset_on_done, None, True, False)
    budget = Budget(max_bytes := checked_integer("max_bytes", max_bytes, 1))
    decoding = DecodingOptions(
        {
            "float_image_order": float_image_order,
            "max_message_bytes": max_bytes,
            "max_image_bytes": max_bytes,
        }
    )
    spec = None if action_space is None else action_spec_for(action_space)
    first: tuple[Path, BehaviorSpec, ObservationFormat] | None = None
    episodes: list[Episode] = []
    shape_order: ImageOrder = "chw"
    guessed: list[Path] = []
    for file in _files(expanded_path(path)):
        try:
            container = _container_in(file, max_bytes)
            recording = decoded(container, decoding, spec, budget)
        except DemoError as error:
            raise DemoError(f"Cannot read {file}. {error}") from None
        except ProtocolError as error:
            raise DemoError(f"Cannot read {file}. It is damaged: {error}") from None
        lag = action_lag(alignment or _alignment_of(recording))
        for warning in _warnings(container, recording, lag):
            warnings.warn(f"{file} {warning}", UnityWarning, stacklevel=2)
        behavior = recording.behavior
        if first is None or not (episodes or recording.records is None):
            first = file, behavior, ObservationFormat(behavior.sensors)
            shape_order = recording.image_shape_order
        if recording.guesses_float_order:
            guessed.append(file)
        if recording.records is None:
            continue
        if behavior.layout != first[1].layout:
            raise DemoError(
                f"{file} and {first[0]} differ in their sensors or actions. Read them one by one."
            )
        resets = recording.resets_on_done if reset_on_done is None else reset_on_done
        episodes += _episodes(recording, recording.records, first[2], lag, resets)
    assert first is not None
    _, behavior, observations = first
    if guessed:
        warnings.warn(
            f"{guessed[0]} does not tell the order of its float images, so they are read as "
            "packages 3.0.0-exp.1 to 4.0.0 store them."
            + in_python(' Pass float_image_order="hwc" for those, and "chw" for a later package.'),
            UnityWarning,
            stacklevel=2,
        )
    actions = ActionFormat(behavior.actions).space
    return Demo(behavior.key, observations.space, actions, episodes, shape_order)


def read_for_scene(
    path: str | os.PathLike[str], alignment: Alignment | None, scene: ActionSpec
) -> Demo:
    """Like `read`, but use the scene's sizes for the branches that the files do not declare."""
    # A file that declares all its branches keeps them, so that a difference shows.
    try:
        declared = action_spec_of(_container_in(_files(expanded_path(path))[0], _MAX_BYTES).brain)
    except (DemoError, ProtocolError):
        declared = scene  # `read` will report the error
    is_partial = len(declared.branches) < len(scene.branches) and not (
        Counter(declared.branches) - Counter(scene.branches)
    )
    return read(path, alignment, action_space=ActionFormat(scene).space if is_partial else None)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # macOS leaves a "._name.demo" beside each file on other systems' disks.
    if not (files := sorted(file for file in path.glob("[!.]*.demo") if file.is_file())):
        raise DemoError(f"The folder {path} has no .demo file.")
    return files


def _container_in(file: Path, max_bytes: int) -> Container:
    Budget(max_bytes).check(file.stat().st_size)
    return Container(file.read_bytes())


def _alignment_of(recording: Recording) -> Alignment:
    present = recording.actions.present
    return "trainer" if len(present) > 1 and present[:-1].all() and not present[-1] else "recorder"


def _warnings(container: Container, recording: Recording, lag: int) -> Iterator[str]:
    actions = recording.actions
    count = len(actions.present)
    if not container.is_closed:
        yield f"was never closed, as after a crash. Its {count:,} complete records are read."
    elif container.has_extra_bytes:
        yield f"has {container.unread:,} bytes after its last record, which are not read."
    if lag and _alignment_of(recording) == "trainer":
        yield (
            "seems to be aligned for Unity's trainer, so each action read is one step late. Leave "
            "alignment out."
        )
    if actions.is_guessed:
        yield (
            f"does not declare all its branches, so the sizes {list(actions.spec.branches)} are "
            "guessed from the recorded actions." + in_python(" Pass the env's action_space.")
        )
    if warning := out_of_range_warning(actions.rows, actions.spec):
        yield warning


def _episodes(
    recording: Recording, records: Records, observations: ObservationFormat, lag: int, resets: bool
) -> Iterator[Episode]:
    actions = ActionFormat(recording.behavior.actions)
    for start, end in _episode_bounds(records, resets):
        seen = np.arange(start, end + 1)
        decisions, has_ended = seen[:-1].copy(), bool(records.done[end])
        if has_ended and resets:  # the final observation was never stored
            seen[-1] -= 1
        truncated = has_ended and bool(records.truncated[end])
        group_rewards = records.group_rewards[decisions + 1]
        with np.errstate(invalid="ignore"):  # a game's NaN is passed on
            rewards = records.rewards[decisions + 1] + group_rewards
        yield Episode(
            observations.batch(tuple(sensor[seen] for sensor in records.observations), len(seen)),
            actions.to_batch(recording.actions.rows.take(decisions + lag)),
            rewards,
            terminated=has_ended and not truncated,
            truncated=truncated,
            action_masks=records.masks[decisions] if actions.spec.branches else None,
            group_rewards=group_rewards,
        )


def _episode_bounds(records: Records, resets: bool) -> Iterator[tuple[int, int]]:
    """Yield the first and last record of each episode that has a step."""
    is_last = records.done | np.append(records.ids[1:] != records.ids[:-1], True)
    start = 0
    for end in np.flatnonzero(is_last).tolist():
        if start < end:
            yield start, end
        continues = resets and end + 1 < len(records) and records.ids[end] == records.ids[end + 1]
        start = end if continues else end + 1
