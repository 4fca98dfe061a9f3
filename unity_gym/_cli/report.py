"""`unity-gym report`."""

from pathlib import Path
from typing import Annotated

import typer

from unity_gym._cli.command import CommandResult
from unity_gym._cli.paths import output_file, run_at
from unity_gym._cli.target import option
from unity_gym._cli.terminal import plain_line
from unity_gym._files import write_atomic
from unity_gym._results.report import report_page
from unity_gym._results.run_folder import RunFolder
from unity_gym._results.run_record import RunRecord


def report(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN...", help="The folder of a run, or its name in results."),
    ],
    output: Annotated[
        Path, option("The file to write.", "--output", "-o", dir_okay=False, metavar="FILE")
    ] = Path("report.html"),
) -> CommandResult:
    """Write one web page with the curves of several runs over one another.

    The page needs no network and no server. Each run also has its own, as report.html.

    \b
    Example:
      unity-gym report results/first results/second
    """
    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page, so name a .html file, not {str(output)!r}.")
    file, folders = output_file("--output", output), [RunFolder.existing(run_at(x)) for x in runs]
    write_atomic(file, [report_page([RunRecord.of(folder) for folder in folders])])
    return CommandResult({"file": str(file)}, [plain_line(f"Saved {file}")])
