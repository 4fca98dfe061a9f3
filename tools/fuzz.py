"""Fuzzes one of our parsers with atheris, in this process and with no socket.

    python -m tools.fuzz TARGET FOLDER -max_total_time=120

Further arguments go to libFuzzer. FOLDER keeps the corpus and each input that failed; to run one
again, give its path in place of FOLDER. The targets are in
`tests/connection/protocol/malformed/targets.py`, but for `onnx`, which needs an extra.
"""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["unity_gym"]):
    from tests.connection.protocol.malformed import targets
    from tests.connection.protocol.malformed.mutations import damaged
    from tests.onnx import models

TARGETS = targets.TARGETS | {
    "onnx": targets.Target(models.read_model, models.fuzz_samples, (ValueError,))
}
SEPARATOR = b"\n<next message>\n"
LIMITS = ["-timeout=10", "-rss_limit_mb=1024", "-max_len=100000", "-print_final_stats=1"]


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Take turns between libFuzzer's changes to bytes and ours to fields."""
    if seed % 2:
        return atheris.Mutate(data, max_size)
    return SEPARATOR.join(damaged(data.split(SEPARATOR), Random(seed)))[:max_size]


def main() -> None:
    """Run until the time is up, or an input raises what it must not, hangs or takes 1 GiB."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    target, inputs, flags = TARGETS[arguments.target], arguments.folder, LIMITS + arguments.flags
    if not inputs.is_file():
        flags.append(f"-artifact_prefix={inputs / arguments.target}-")
        inputs /= arguments.target
        inputs.mkdir(parents=True, exist_ok=True)
        for number, messages in enumerate(target.samples()):
            (inputs / f"sample-{number}").write_bytes(SEPARATOR.join(messages))

    def run(data: bytes) -> None:
        with suppress(*target.refusals):
            target.parse(data.split(SEPARATOR))

    atheris.Setup([sys.argv[0], str(inputs), *flags], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
