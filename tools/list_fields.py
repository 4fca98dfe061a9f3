"""Print the protobuf fields in wheels of Unity's Python clients, without running any of their code.

    python tools/list_fields.py WHEELS > tests/end_to_end/old_protocols/fields.txt

WHEELS is a folder with one wheel for each release, as CONTRIBUTING.md describes.
"""

import ast
import sys
from collections import defaultdict
from pathlib import Path
from zipfile import ZipFile

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto


def files_in(wheel):
    """Yield the descriptor that each generated module holds as a literal."""
    with ZipFile(wheel) as archive:
        for name in archive.namelist():
            if "communicator_objects/" in name and name.endswith("_pb2.py"):
                for node in ast.walk(ast.parse(archive.read(name))):
                    if isinstance(node, ast.keyword) and node.arg == "serialized_pb":
                        text = ast.literal_eval(node.value.args[0])
                        yield FileDescriptorProto.FromString(text.encode("latin-1"))


def short(name):
    """Drop the package, and the suffix that some releases add."""
    return name.rpartition(".")[2].removesuffix("Proto")


def rows_of(messages, enums):
    """Yield the owner, number, name and type of every field and enum value."""
    for enum in enums:
        for value in enum.value:
            yield short(enum.name), value.number, value.name, "value"
    for message in messages:
        for field in message.field:
            scalar = Field.Type.Name(field.type).removeprefix("TYPE_").lower()
            many = "[]" if field.label == Field.LABEL_REPEATED else ""
            kind = (short(field.type_name) or scalar) + many
            yield short(message.name), field.number, field.name, kind
        yield from rows_of(message.nested_type, message.enum_type)


def main(folder):
    """Print a line for each field, with the first and last of the releases that have it."""
    wheels = {wheel.name.split("-")[1]: wheel for wheel in folder.glob("*.whl")}
    releases, holders = [], defaultdict(list)
    for release in sorted(wheels, key=lambda text: list(map(int, text.split(".")))):
        if files := list(files_in(wheels[release])):
            releases.append(release)
            for row in {row for f in files for row in rows_of(f.message_type, f.enum_type)}:
                holders[row].append(release)
    print("# Made by tools/list_fields.py. Owner, number, name, type, first and last release.")
    print("#", *releases)
    for row, own in sorted(holders.items()):
        if own != releases[releases.index(own[0]) : releases.index(own[-1]) + 1]:
            sys.exit(f"{row} is in {own}, which is no unbroken range.")
        print(*row, own[0], own[-1])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
