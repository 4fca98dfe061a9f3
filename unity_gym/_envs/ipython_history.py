"""Closes envs that only IPython's history still holds, so that their players do not pile up.

An env that nothing refers to stops its players. But IPython keeps every cell's result and the last
error. So whenever a cell makes an env, the envs that only these still hold are closed.
"""

import gc
import multiprocessing
import re
import sys
import threading
import weakref
from typing import Any

_RESULT_NAME = re.compile(r"_{1,3}|_\d+")
_DEEPEST_WRAPPING = 32
_Place = tuple[dict[Any, Any], Any]  # a namespace, and a key in it

_envs: "weakref.WeakSet[Any]" = weakref.WeakSet()
_made_in_this_cell: "weakref.WeakSet[Any]" = weakref.WeakSet()


def close_unreferenced_envs(env: object) -> None:
    """Close forgotten envs, now and when the running cell ends. Outside IPython, do nothing."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    in_worker = threading.current_thread() is not threading.main_thread()
    if shell is None or in_worker or multiprocessing.parent_process():
        return
    if _after_cell not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _after_cell)
    _close_forgotten(shell)
    _envs.add(env)
    _made_in_this_cell.add(env)


def _after_cell(result: object) -> None:
    # Until now, `env` in `env = UnityEnv(...)` still held the env from the cell's last run.
    if new := list(_made_in_this_cell):  # held, so that the next cell may still say `env = _`
        _close_forgotten(sys.modules["IPython"].get_ipython())
        _made_in_this_cell.difference_update(new)


def _close_forgotten(shell: Any) -> None:
    if len(_envs) == len(_made_in_this_cell):
        return
    places = [place for place in _result_places(shell) if _envs_in(place[0][place[1]])]
    forgotten: list[Any] = []
    _HiddenReferences(places + _error_places(shell), forgotten)
    gc.collect()
    for env in forgotten:
        env.close()


class _HiddenReferences:
    """Takes references away from IPython for one garbage collection, and then puts them back.

    In this way the collector shows which envs nothing else holds: it clears their weak references.
    They are added to `forgotten`. No result is lost, not even a trained model that was never given
    a name, and nor is the traceback that `%debug` needs.
    """

    def __init__(self, places: list[_Place], forgotten: list[Any]) -> None:
        self._cycle: object = self  # so that only the collector frees it
        self._values = [(names, key, names[key]) for names, key in places]
        self._envs, self._forgotten = list(_envs), forgotten
        for names, key in places:
            names[key] = None

    def __del__(self) -> None:
        for names, key, value in self._values:
            names[key] = value
        self._forgotten += [env for env in self._envs if env not in _envs]
        self._cycle = None


def _error_places(shell: Any) -> list[_Place]:
    last_result = getattr(shell.last_execution_result, "__dict__", {})
    places = [(vars(sys), name) for name in ("last_exc", "last_value", "last_traceback")]
    places += [(vars(shell.InteractiveTB), "tb"), (last_result, "error_in_exec")]
    debugger = getattr(shell.InteractiveTB.pdb, "__dict__", {})  # it keeps frames after `%debug`
    places += [(debugger, name) for name in debugger if "frame" in name]
    return [(names, key) for names, key in places if key in names]


def _result_places(shell: Any) -> list[_Place]:
    by_number = shell.history_manager.output_hist
    places = [(by_number, number) for number in by_number]
    # The hidden namespace repeats what IPython itself assigned, so a user's own `_1` is left alone.
    hidden, hook = shell.user_ns_hidden, vars(shell.displayhook)
    for name in filter(_RESULT_NAME.fullmatch, hidden):
        places.append((hidden, name))
        if name in shell.user_ns and shell.user_ns[name] is hidden[name]:
            places.append((shell.user_ns, name))
    places += [(hook, name) for name in filter(_RESULT_NAME.fullmatch, hook)]
    if "result" in (last := getattr(shell.last_execution_result, "__dict__", {})):
        places.append((last, "result"))
    return places


def _envs_in(result: object, depth: int = _DEEPEST_WRAPPING) -> list[Any]:
    """Return our envs in a result that is one, or is a wrapper, a model, a panel or a tuple."""
    if own := [env for env in _envs if env is result]:
        return own
    if type(result) in (tuple, list) and len(result) <= 64:  # type: ignore[arg-type]
        inner, depth = list(result), depth // 2  # type: ignore[call-overload]
    else:
        attributes = getattr(result, "__dict__", {})
        inner = [attributes[name] for name in ("env", "venv", "envs") if name in attributes]
    return [env for each in inner if depth > 0 for env in _envs_in(each, depth - 1)]
