"""Trains on two Ray nodes that share only a virtual cable, and kills the run half-way.

`test_training.py` starts it in a network namespace of its own, from which nothing else can be
reached. The other node gets a second one, and cannot see the build's folder.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.ray_cluster import local_cluster

HEAD, NODE = "10.0.0.1", "10.0.0.2"


def shell(commands):
    subprocess.run(["sh", "-ec", commands], check=True)


def be_the_other_node(address, hidden):
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    print(flush=True)
    input()  # until the cable is there
    shell(f"ip link set lo up; ip address add {NODE}/24 dev far; ip link set far up")
    subprocess.run(["mount", "-t", "tmpfs", "none", hidden], check=True)
    options = {"num_cpus": 1, "object_store_memory": 2**27, "node_ip_address": NODE}
    node = Node(RayParams(gcs_address=address, **options), head=False)
    print(flush=True)
    sys.stdin.read()
    node.kill_all_processes(check_alive=False)


def train_and_kill(build, steps, words):
    shell(f"ip link add near type veth peer name far; ip address add {HEAD}/24 dev near")
    shell("ip link set lo up; ip link set near up")
    with local_cluster([1], HEAD) as cluster:
        command = [sys.executable, "-m", __spec__.name, "node", cluster.address, Path(build).parent]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(["unshare", "--net", "--mount", *command], **pipes) as node:
            node.stdout.readline()
            shell(f"ip link set far netns {node.pid}")
            print(file=node.stdin, flush=True)
            node.stdout.readline()
            command = [sys.executable, "-m", "unity_gym", "train", build, *words]
            run = subprocess.Popen([*command, "--ray", cluster.address])
            status = Path("results/run/unity_gym_run.json")
            while not (
                status.exists()
                and any(
                    x["steps"] >= steps
                    for x in json.loads(status.read_bytes())["behaviors"].values()
                )
            ):
                assert run.poll() is None
                time.sleep(0.05)
            run.kill()
            run.wait()
        print(len(list(Path(os.environ["HOME"]).glob(".cache/unity_gym/builds/*/build"))), "copy")


if __name__ == "__main__":
    if sys.argv[1] == "node":
        be_the_other_node(*sys.argv[2:])
    else:
        train_and_kill(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
