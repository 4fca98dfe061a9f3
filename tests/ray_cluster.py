"""A Ray cluster that talks to nothing but its own addresses. Import this before Ray."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

# Ray reads these as it is imported. Without the first, it finds its address by dialling a public
# DNS server, even when it is told to use 127.0.0.1.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_USAGE_STATS_REPORT_URL"] = ""  # or it still reports that reporting is off


@contextmanager
def local_cluster(cpus, address="127.0.0.1"):
    """Start a node with each number of CPUs, and connect this process. The first is the head."""
    import ray
    from ray.cluster_utils import Cluster

    # A short path, since Ray puts Unix sockets under it.
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, HOME=home, RAY_TMPDIR=home),
    ):
        # Even with reporting off, Ray probes the clouds' metadata addresses if this is missing.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        nodes = Cluster()
        try:
            nodes.add_node(node_ip_address=address, num_cpus=cpus[0], include_dashboard=False)
            for count in cpus[1:]:
                nodes.add_node(node_ip_address=address, num_cpus=count)
            os.environ["RAY_ADDRESS"] = nodes.address
            nodes.connect()
            assert {node["NodeManagerAddress"] for node in ray.nodes()} == {address}
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()
