# What the stages of .ci/run need: their environment variables, and `need`, which installs.
# shellcheck shell=bash

kept=$PWD/build/ci # stays for the next run of a stage
sources=${UNITY_GYM_PLAYER_SOURCES:-../shared}

export PIP_DISABLE_PIP_VERSION_CHECK=1 UNITY_GYM_NO_SKIPS=1 UNITY_GYM_ALLOWED_SKIPS=
unset PYTHONDONTWRITEBYTECODE # hundreds of players start, and each would compile the package
unset UNITY_GYM_REAL_PLAYER UNITY_GYM_LEGACY_PLAYER UNITY_GYM_SHARED_FILES UNITY_GYM_RECORDINGS VERSIONS

if [ -d "$sources/demos" ] || [ -d "$sources/onnx" ]; then
    UNITY_GYM_SHARED_FILES=$(cd "$sources" && pwd)
    export UNITY_GYM_SHARED_FILES
else
    echo "No demos and onnx in $sources, so the tests of Unity's own files will skip."
    UNITY_GYM_ALLOWED_SKIPS+=" UNITY_GYM_SHARED_FILES"
fi

need() {
    local name started
    mkdir -p "$kept"
    for name in "$@"; do
        started=$SECONDS
        "need_$name"
        if ((SECONDS > started + 1)); then echo "-- Installing $name took $((SECONDS - started)) s"; fi
    done
}

# Usage: is_current STAMP SOURCE...
is_current() {
    [ -e "$1" ] && [ -z "$(find "${@:2}" -newer "$1" -print -quit)" ]
}

# Prints the newest Python of pyenv whose version matches a pattern.
pyenv_python() {
    compgen -G "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1/bin/python" | sort -V | tail -n 1 | grep . ||
        echo "pyenv has no Python $1. Install one with \`pyenv install\`." >&2
}

need_system_packages() {
    local packages=(mono-devel libmono-cecil-private-cil gcc libc6-dev libgrpc-dev libpng-dev
        libnewtonsoft-json5.0-cil iproute2 python3-pip unzip xvfb)
    local installed
    installed=$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed || true)
    if [ "$installed" -eq "${#packages[@]}" ]; then return; fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}" >/dev/null
}

need_venv() {
    if is_current .venv/has-every-extra pyproject.toml; then return; fi
    python3 -m venv .venv
    .venv/bin/pip install --quiet torch==2.13.0 # first, or the extras would choose a CUDA build
    .venv/bin/pip install --quiet -e ".[cluster,minari,onnx,sb3,train,trainers,tune,test,dev,docs]"
    touch .venv/has-every-extra
}

need_actionlint() {
    if [ -x "$kept/actionlint/bin/actionlint" ]; then return; fi
    micromamba create --quiet -y -p "$kept/actionlint" -c conda-forge actionlint
}

need_mono_players() {
    if [ -d build/mono ] && is_current "$kept/built-mono" tests/players/mono; then return; fi
    tests/players/mono/build.sh
    touch "$kept/built-mono"
}

need_legacy_player() {
    if [ ! -d "$sources/legacy-player" ]; then
        echo "No legacy-player in $sources, so the tests of the API-3 player will skip."
        UNITY_GYM_ALLOWED_SKIPS+=" UNITY_GYM_LEGACY_PLAYER"
        return
    fi
    export UNITY_GYM_LEGACY_PLAYER=$kept/legacy
    if is_current "$kept/built-legacy" "$sources/legacy-player"; then return; fi
    sh "$sources/legacy-player/build.sh" "$UNITY_GYM_LEGACY_PLAYER"
    touch "$kept/built-legacy"
}

need_unitys_trainer() {
    local folder=$kept/unitys-trainer installer=tools/install_unitys_trainer.sh
    is_current "$folder/installed" "$installer" || rm -rf "$folder"
    "$installer" "$folder"
}

# gRPC core 1.10, as in Unity's builds.
need_old_grpc() {
    export UNITY_GYM_OLD_GRPC=$kept/old-grpc
    if [ -e "$UNITY_GYM_OLD_GRPC/installed" ]; then return; fi
    "$(pyenv_python '3.6.*')" -m venv "$UNITY_GYM_OLD_GRPC"
    "$UNITY_GYM_OLD_GRPC/bin/pip" install --quiet --no-deps --only-binary :all: grpcio==1.10.1 six
    touch "$UNITY_GYM_OLD_GRPC/installed"
}
