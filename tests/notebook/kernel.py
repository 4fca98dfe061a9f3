"""A real Jupyter kernel, with everything that it prints."""

from pathlib import Path
from typing import Any

import psutil
from jupyter_client.manager import start_new_kernel


class Kernel:
    """Runs in `folder`. `stderr` is the file with what it and its players print outside a cell."""

    def __init__(self, folder: Path) -> None:
        self.stderr = folder / "stderr"
        with self.stderr.open("wb") as file:
            self.manager, self.client = start_new_kernel(stderr=file, cwd=folder)

    def run(self, code: str, error: str | None = None, hook: Any = None, **more: Any) -> list[Any]:
        """Run a cell that raises `error` or nothing, and return the content of its messages."""
        contents = []

        def note(message: Any) -> None:
            contents.append(message["content"])
            if hook:
                hook(message)

        reply = self.client.execute_interactive(
            code, timeout=240, output_hook=note, stop_on_error=False, **more
        )["content"]
        assert reply.get("ename") == error, "\n".join(reply.get("traceback", []))
        return contents

    def printed(self, code: str, stream: str, error: str | None = None, **more: Any) -> str:
        return text_of(self.run(code, error, **more), stream)

    def players(self) -> list[psutil.Process]:
        children = psutil.Process(self.manager.provisioner.pid).children(recursive=True)
        alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
        return [child for child in alive if "--mlagents-port" in child.cmdline()]

    def close(self) -> None:
        self.client.stop_channels()
        self.manager.shutdown_kernel()


def text_of(contents: list[Any], stream: str) -> str:
    return "".join(each["text"] for each in contents if each.get("name") == stream)
