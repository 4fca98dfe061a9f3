"""The shipped descriptor set."""

import pytest
from google.protobuf import descriptor_pool

from tools.compile_schema import compiled
from unity_gym import _schema


def test_the_descriptor_set_matches_its_sources():
    assert compiled() == _schema.DESCRIPTOR_SET


def test_nothing_is_added_to_the_pool_that_other_clients_use():
    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName(_schema.UnityMessage.DESCRIPTOR.full_name)
