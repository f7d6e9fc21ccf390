#!/usr/bin/env bash
# Compares the libraries' binary interface with the release's, and allows only additions.
# Usage: check_abi.sh [--record] [BUILD_FOLDER]
#   The folder, build/ by default, is a configured one. The interface's sources gain debug information there.
#   --record rewrites the release's interface. It was made on Debian 12 for x86-64, by:
#     git worktree add ../release cfa0112 && cmake -S ../release -B ../release/build
#     scripts/check_abi.sh --record ../release/build

record=false
if [[ ${1:-} == --record ]]; then record=true && shift; fi
build=${1:+$(readlink -f "$1")}

# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

build=${build:-build}
release=$PWD/tests/packaging/release
libraries=(krylith krylith_fortran krylith_sundials)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The types of the public headers, and the functions that a library exports.
describe() {
    abidw --exported-interfaces-only --drop-undefined-syms --drop-private-types \
        --headers-dir solver/include --headers-dir drivers/cpp/include \
        --headers-dir drivers/c/include --headers-dir drivers/sundials/include \
        --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs --no-elf-needed --no-parameter-names \
        "$build/lib/lib$1.so"
}

install_missing abigail-tools
cmake -DCMAKE_PROJECT_INCLUDE="$release/debug_info.cmake" "$build" > /dev/null
cmake --build "$build" --target "${libraries[@]}"

for library in "${libraries[@]}"; do
    describe "$library" > "$scratch/$library.abi"
    if $record; then
        cp "$scratch/$library.abi" "$release"
    elif ! abidiff --no-added-syms "$release/$library.abi" "$scratch/$library.abi"; then
        say "lib$library.so would break programs that were built against the release" >&2
        exit 1
    fi
done
if ! grep -q "class-decl name='Options' size-in-bits" "$scratch/krylith.abi"; then
    say 'libkrylith.so has no debug information, so no layout was compared' >&2
    exit 1
fi
