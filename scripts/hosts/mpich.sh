#!/usr/bin/env bash
# Builds Krylith on conda-forge's MPICH, which its OpenFOAM and PETSc use, and runs the tests there.
# Its ranks spin while they wait, so with fewer than 5 cores the tests on many ranks are very slow.
# Usage: scripts/hosts/mpich.sh [FOLDER]

# shellcheck source=scripts/hosts/conda.sh
source "$(dirname "$0")/conda.sh"
work=$(readlink -m "${1:-$root/build-mpich}")
mkdir -p "$work"
enter_environment "$work/environment" gtest gmock rapidcheck python
build_krylith "$work/build" all -DKRYLITH_TESTS=ON
ctest --test-dir "$work/build" --output-on-failure --no-tests=error
