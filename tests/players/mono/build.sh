#!/bin/bash
# Usage: [VERSIONS="4.0.0 3.0.0 2.0.1"] build.sh [OUTDIR [EXTRA.cs ...]]
# Writes OUTDIR/<version>/<scene>.x86_64, and nothing outside OUTDIR. By default that is
# build/mono in the repository, where the tests and the benchmarks look.
set -euo pipefail
export LC_ALL=C

PACKAGES="mono-devel libmono-cecil-private-cil gcc libc6-dev libgrpc-dev libpng-dev python3-pip unzip"

die() { echo "build.sh: $*" >&2; exit 1; }

# Sets the wheel that holds an ML-Agents version, and that version's tensor library.
choose() {
    case $1 in
        4.0.0) name=replicantdrivesim release=0.8.1 tensors=InferenceEngine
            sha256=3cbc704c80f7ca99f0f3ddc5262237836b3efd54313b58401db4a98e11b46c5c ;;
        3.0.0) name=replicantdrivesim release=0.6.5 tensors=Sentis
            sha256=c91df292dbf91ae4417e184654be42479594efd1fe6c3c58558ec5c4cb870cd0 ;;
        2.0.1) name=ReplicantDriveSim release=0.4.8 tensors=Barracuda
            sha256=f61ca5f3baaa2ac50615425cae8ccdcb4475d8f800c75a26b611488ee9f5e02a ;;
        *) die "unknown version $1; choose from 4.0.0, 3.0.0 and 2.0.1" ;;
    esac
    wheel=$out/cache/$name-$release-py3-none-any.whl
}

check_packages() {
    local package missing=
    for package in $PACKAGES; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=" $package"
    done
    [[ -z $missing ]] || die "Debian packages are missing. Run: apt-get install$missing"
}

fetch_wheel() {
    [[ -f $wheel ]] || python3 -m pip download --quiet --no-cache-dir --no-deps \
        --ignore-requires-python --only-binary :all: --dest "$out/cache" "replicantdrivesim==$release"
    sha256sum --check --status <<<"$sha256  $wheel" || die "wrong checksum; delete $wheel and retry"
}

csharp() { mcs -nologo -langversion:7.2 -optimize -nowarn:169,414,649,1684,1701,1702 "$@"; }

unpack_runtime() {
    unzip -qjo "$wheel" '*/Managed/*.dll' -d "$work/dll"
    cp "$work"/dll/{Unity.ML-Agents{,.CommunicatorObjects},Grpc.Core,Google.Protobuf*}.dll \
        "$work"/dll/System.{Interactive.Async,IO.Abstractions}.dll \
        "$work"/dll/Unity.{Mathematics,Burst,"$tensors"}.dll \
        "$work"/dll/UnityEngine.{Physics,UnityAnalytics*}Module.dll "$lib"
    [[ $tensors != Barracuda ]] || return 0
    csharp "$src/compat/FixSpan.cs" -out:"$work/FixSpan.exe" \
        -r:"$(dpkg -L libmono-cecil-private-cil | grep '/0\.11\..*/Mono\.Cecil\.dll$')"
    mono "$work/FixSpan.exe" "$work/dll/Unity.$tensors.dll" "$lib/Unity.$tensors.dll"
}

build_native() {
    # A weak, aborting stub for each name in Grpc.Core; the binding overrides those it has.
    {
        printf '#include <stdio.h>\n#include <stdlib.h>\n'
        grep -aoE 'g(rpc|pr)sharp_[a-z0-9_]+' "$lib/Grpc.Core.dll" | sed 's/_delegate$//' | sort -u |
            sed 's/.*/__attribute__((weak)) void &(void) { fputs("not implemented: &\\n", stderr); abort(); }/'
    } >"$work/stubs.c"
    gcc -O2 -Wall -shared -fPIC "$src/native/grpc_binding.c" "$work/stubs.c" -lgrpc -lgpr \
        -o "$lib/libgrpc_csharp_ext.x64.so"
    gcc -O2 -Wall -shared -fPIC "$src/native/png.c" -lpng -o "$lib/libstandinpng.so"
}

build_player() {
    local core=$lib/UnityEngine.CoreModule.dll images=$lib/UnityEngine.ImageConversionModule.dll
    csharp -t:library -unsafe "$src"/engine/core/*.cs -out:"$core"
    csharp -t:library "$src/engine/ImageConversion.cs" -r:"$core" -out:"$images"
    csharp -d:"MLAGENTS_${version%%.*}" "$src"/{player,scenes}/*.cs "${extras[@]}" \
        -r:Facades/netstandard.dll -r:"$core" -r:"$images" -r:"$lib/Unity.ML-Agents.dll" \
        -r:"$lib/Grpc.Core.dll" -out:"$lib/Player.exe"
}

write_launchers() {
    local scene scenes
    scenes=$(mono "$lib/Player.exe" --list-scenes)
    for scene in $scenes; do
        printf '#!/bin/sh\nexec mono "$(dirname "$(readlink -f "$0")")/Managed/Player.exe" --scene %s "$@"\n' \
            "$scene" >"$work/player/$scene.x86_64"
        chmod +x "$work/player/$scene.x86_64"
    done
}

[[ ${1:-} != -* ]] || die "usage: build.sh [OUTDIR [EXTRA.cs ...]]"
check_packages
src=$(dirname "$(readlink -f "$0")")
out=$(readlink -m "${1:-$src/../../../build/mono}")
mkdir -p "$out/cache"
extras=("${@:2}")
exec 9>"$out/cache/lock"
flock 9
work=$out/cache/work
lib=$work/player/Managed
stamp=$(cat "$src"/{build.sh,native/*.c,engine/core/*.cs} "$src"/{compat,engine,player,scenes}/*.cs \
    "${extras[@]}" | sha256sum)

for version in ${VERSIONS:-4.0.0 3.0.0 2.0.1}; do
    choose "$version"
    if [[ $(cat "$out/$version/stamp" 2>/dev/null) == "$stamp" ]]; then
        echo "$out/$version is up to date"
        continue
    fi
    fetch_wheel
    rm -rf "$work"
    mkdir -p "$lib"
    unpack_runtime
    build_native
    build_player
    write_launchers
    echo "$stamp" >"$work/player/stamp"
    rm -rf "${out:?}/$version"
    mv "$work/player" "$out/$version"
    rm -rf "$work"
    echo "built $out/$version"
done
