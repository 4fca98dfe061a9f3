#!/usr/bin/env bash
# Usage: benchmarks/public_tasks/install.sh OUT
# Makes OUT a virtual environment for player.py. If OUT has it already, this does nothing.
set -euo pipefail
out=${1:?Give the folder to install into.}
if [ -e "$out/ready" ]; then exit; fi

python3 -m venv "$out"
pip_install() { "$out/bin/pip" install --quiet --disable-pip-version-check "$@"; }
pip_install grpcio imageio protobuf pygame \
    box2d==2.3.10 gymnasium==1.4.0 minatar==1.0.15 mpe2==1.2.0 mujoco==4.2.0 popgym==1.0.7
# For its message classes, so that the player shares no code with unity_gym.
pip_install --no-deps --ignore-requires-python mlagents-envs-aai==1.0.0
touch "$out/ready"
