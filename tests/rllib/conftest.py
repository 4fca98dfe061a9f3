"""A Ray cluster that talks to nothing but loopback."""

import os
import tempfile
from pathlib import Path

import pytest

# Ray reads these as it is imported. Without the first, it finds its address by dialling a public
# DNS server, even when it is told to use 127.0.0.1.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_USAGE_STATS_REPORT_URL"] = ""  # or it still reports that reporting is off

pytest.register_assert_rewrite(
    "tests.end_to_end.mono.journal", "tests.end_to_end.mono.play_by_name"
)


@pytest.fixture(scope="session")
def cluster():
    """Two nodes of one CPU each, with this process connected."""
    import ray
    from ray.cluster_utils import Cluster

    # A short path, since Ray puts Unix sockets under it.
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        # Even with reporting off, Ray probes the clouds' metadata addresses if this is missing.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        nodes = Cluster()
        try:
            nodes.add_node(node_ip_address="127.0.0.1", include_dashboard=False)
            nodes.add_node(node_ip_address="127.0.0.1")
            patch.setenv("RAY_ADDRESS", nodes.address)
            nodes.connect()
            assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()
