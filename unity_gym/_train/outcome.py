"""How a run ended, as data and in words."""

from statistics import fmean
from typing import Any, NamedTuple

from unity_gym._results.run_folder import RunFolder
from unity_gym._train.checkpoints import read_checkpoint


class Outcome(NamedTuple):
    """All that the run learned is saved."""

    behaviors: dict[str, dict[str, Any]]  # "steps", "return", "elo" and "model"
    lessons: dict[str, int]
    findings: list[dict[str, Any]]
    signal: int = 0  # that stopped it
    failure: Exception | None = None
    is_complete: bool = True
    has_trained: bool = False


def finished_outcome(folder: RunFolder) -> Outcome:
    """Return how a run that is complete had ended. No player starts."""
    saved, behaviors = read_checkpoint(folder.checkpoint), {}
    for name, status in folder.behaviors.items():
        returns = saved.get("behaviors", {}).get(name, {}).get("returns")
        model = folder.model(name)
        behaviors[name] = {
            "steps": status["steps"],
            "return": fmean(returns) if returns else None,
            "elo": saved["self_play"]["sides"].get(name, {}).get("elo"),
            "model": str(model) if model.exists() else None,
        }
    return Outcome(behaviors, saved["curriculum"]["numbers"], folder.outcome.get("findings", []))


def described(name: str, status: dict[str, Any]) -> str:
    """Return one line about how a behavior is doing."""
    parts = [f"{status['steps']:,} steps"]
    if status["return"] is not None:
        parts.append(f"recent return {status['return']:.3g}")
    if status["elo"] is not None:
        parts.append(f"Elo {status['elo']:.0f}")
    return f"{name!r}: {', '.join(parts)}"
