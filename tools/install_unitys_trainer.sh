#!/usr/bin/env bash
# Usage: tools/install_unitys_trainer.sh OUT
# Makes OUT a virtual environment with Unity's trainer, mlagents 1.1.0, to compare ours with. It
# needs Python 3.10 or 3.11 as python3. If OUT has it already, this does nothing.
set -euo pipefail
out=${1:?Give the folder to install into.}
if [ -e "$out/installed" ]; then exit; fi

python3 -m venv "$out"
pip_install() { "$out/bin/pip" install --quiet --disable-pip-version-check "$@"; }
pip_install torch==2.13.0 # first, or pip would choose a CUDA build
pip_install numpy==1.23.5 'cattrs<1.7' 'setuptools<80' attrs cloudpickle filelock grpcio h5py onnx \
    packaging pillow protobuf pyyaml six tensorboard
pip_install --no-deps --ignore-requires-python mlagents==1.1.0 mlagents-envs==1.1.0
package=$(echo "$out"/lib/python*/site-packages/mlagents_envs)

# Its users have a compiled protobuf parser, but the release that it pins has none for Python 3.11.
# So it gets today's protobuf, and the same message classes as mlagents-envs-aai generated them anew.
pip_install --no-deps --ignore-requires-python --upgrade --target "$out/aai" mlagents-envs-aai==1.0.0
cp "$out"/aai/mlagents_envs/communicator_objects/*.py "$package/communicator_objects/"
rm -r "$out/aai"

# It would listen on every address, and importing `envs` fetches a list of games from the internet.
sed -i 's/"\[::\]:"/"127.0.0.1:"/' "$package/rpc_communicator.py"
grep -q '"127.0.0.1:"' "$package/rpc_communicator.py"
rm -rf "$package/envs"

"$out/bin/python" -c '
from google.protobuf.internal import api_implementation
from mlagents.trainers import learn
assert api_implementation.Type() != "python", "This protobuf has no compiled parser."
'
touch "$out/installed"
