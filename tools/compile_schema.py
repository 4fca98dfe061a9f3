"""Write `unity_gym/_schema/descriptors.py` from the `.proto` files beside it.

python -m tools.compile_schema
"""

import base64
import tempfile
from pathlib import Path

from grpc_tools import protoc

FOLDER = Path(__file__).parents[1] / "unity_gym" / "_schema"
TEMPLATE = '''"""The compiled `.proto` files. Written by `tools/compile_schema.py`: do not edit."""

import base64

DESCRIPTOR_SET = base64.b64decode("""
{}""")
'''


def compiled() -> bytes:
    """Return the descriptor set of the sources."""
    sources = sorted(source.name for source in FOLDER.glob("*.proto"))
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "set")
        if protoc.main(["", f"-I{FOLDER}", f"--descriptor_set_out={result}", *sources]):
            raise SystemExit("protoc has refused the sources.")
        return result.read_bytes()


if __name__ == "__main__":
    text = TEMPLATE.format(base64.encodebytes(compiled()).decode())
    (FOLDER / "descriptors.py").write_text(text, encoding="ascii", newline="\n")
