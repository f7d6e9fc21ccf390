#!/usr/bin/env bash
# Runs the GPU tests under compute-sanitizer. The argument is the folder with the test programs.

set -euo pipefail
programs=${1:-build/bin}

# A sanitized launch is slow, so tests that only repeat kernels thousands of times are cut short or left out.
export RC_PARAMS='seed=1 max_success=5 noshrink=1'
long='*TwoBillion*:*ManySolves*:*Singular*:*Unreachable*:*AnyScale*:Trust*:*Million*:*AutoGoesOn*:*Compatible*:*Stages*:*ToFit*'

# racecheck is slower still. These reach every kernel that uses shared memory.
shared='*LongRows*/gpu:*Kernels*/gpu:*Galerkin*/gpu:*AnyLength/gpu:*Textbook*/gpu:*Auction*/gpu:*RandomSystems*/gpu'
shared+=':*DenseFront*/gpu:Cells.ABadOne*/gpu'

for tool in memcheck initcheck racecheck; do
    options=(--tool "$tool" --error-exitcode 1)
    tests='*/gpu'
    if [[ $tool == racecheck ]]; then
        options+=(--kernel-name-exclude kns=cusparse)  # It warns of cuSPARSE's own kernel.
        tests=$shared
    fi
    for program in kernels_test solver_test endings_test direct_test cells_test; do
        echo "==> $tool: $program"
        compute-sanitizer "${options[@]}" "$programs/$program" --gtest_brief=1 --gtest_filter="$tests-$long"
    done
done
