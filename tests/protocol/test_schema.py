"""The shipped descriptor set."""

from pathlib import Path

import pytest
from google.protobuf import descriptor_pool
from grpc_tools import protoc

from unity_gym import _schema


def test_the_descriptor_set_matches_its_sources(tmp_path):
    folder = Path(_schema.__file__).parent
    sources = sorted(source.name for source in folder.glob("*.proto"))
    assert protoc.main(["", f"-I{folder}", f"--descriptor_set_out={tmp_path}/set", *sources]) == 0
    assert (tmp_path / "set").read_bytes() == (folder / "descriptors.binpb").read_bytes()


def test_nothing_is_added_to_the_pool_that_other_clients_use():
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName(_schema.UnityMessage.DESCRIPTOR.full_name)
