"""See what an agent sees, watch a policy and play by hand. It needs the `notebook` extra."""

try:
    from unity_gym.notebook._panel import Panel, play
    from unity_gym.notebook._views import Animation, Picture, show, watch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"unity_gym.notebook needs the notebook extra ({error}). "
        "Run: pip install ipywidgets matplotlib"
    ) from error

__all__ = ["Animation", "Panel", "Picture", "play", "show", "watch"]
