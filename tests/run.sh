#!/bin/bash
# Installs what is missing, builds, and runs the unit tests and the mount tests.
#
#     tests/run.sh [--sanitize address|thread] [-DMESON_OPTION=VALUE...] [--only-build]
#                  [PYTEST_ARGUMENT...]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source tests/support/setup.sh

directory=build
options=(-Dtests=enabled)
only_build=false
while (($#)); do
    case "$1 ${2-}" in
    "--sanitize address") directory=build-asan options+=("-Db_sanitize=address,undefined") && shift ;;
    "--sanitize thread") directory=build-tsan options+=(-Db_sanitize=thread) && shift ;;
    --sanitize*) echo "$0: --sanitize takes address or thread" >&2 && exit 2 ;;
    -D*) options+=("$1") ;;
    --only-build*) only_build=true ;;
    *) break ;;
    esac
    shift
done
[[ $directory == build ]] || options+=(-Doptimization=1)

install_packages "${BUILD_PACKAGES[@]}" "${EXAMPLE_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
install_python_packages tests/requirements.txt
CONDA_SERVERS=${CONDA_SERVERS:-$(tests/support/servers/install.sh "$PWD/.venv/servers" \
    seaweedfs xrootd=5.9 rclone libcurl)}
export CONDA_SERVERS
# ROOT is large. Outside CI, its tests are skipped unless it has been installed this way.
if [[ ${CI:-} == true ]]; then
    tests/support/servers/install.sh .venv/root root_base >/dev/null
fi
build "$directory" "${options[@]}"
if $only_build; then
    exit
fi

say "Unit tests"
G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1:halt_on_error=1 \
    meson test -C "$directory" --print-errorlogs --timeout-multiplier 4

say "Mount tests"
export HIPOFS=$PWD/$directory/src/cli/hipofs
# Many tests mostly wait, so there are more workers than cores.
workers=$(($(nproc) < 6 ? $(nproc) + 3 : 8))
pytest -c tests/pytest.ini --ignore tests/wheel -q -n "$workers" --dist loadfile \
    --no-loadscope-reorder "$@"
