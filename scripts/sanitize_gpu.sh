#!/usr/bin/env bash
# Runs the GPU tests under compute-sanitizer: memcheck, initcheck and racecheck, or the tools that are named.
# Usage: scripts/sanitize_gpu.sh [FOLDER_OF_TEST_PROGRAMS [TOOL...]]

set -euo pipefail
folder=${1:-build/bin}
tools=(memcheck initcheck racecheck)
(($# < 2)) || tools=("${@:2}")

# A sanitized launch is slow, so tests that only repeat kernels thousands of times are cut short or left out.
export RC_PARAMS='seed=1 max_success=5 noshrink=1'
long='*TwoBillion*:*ManySolves*:*Singular*:*Unreachable*:*AnyScale*:Trust*:*Million*:*AutoGoesOn*:*Compatible*:*Stages*:*ToFit*'

# racecheck is slower still. These reach every kernel that uses shared memory.
shared='*LongRows*/gpu:*Kernels*/gpu:*Galerkin*/gpu:*AnyLength/gpu:*Textbook*/gpu:*Auction*/gpu:*RandomSystems*/gpu'
shared+=':*DenseFront*/gpu:Cells.ABadOne*/gpu'

for tool in "${tools[@]}"; do
    options=(--tool "$tool" --error-exitcode 1)
    programs=(kernels_test solver_test direct_test cells_test)
    tests='*/gpu'
    if [[ $tool == racecheck ]]; then
        options+=(--kernel-name-exclude kns=cusparse)  # It warns of cuSPARSE's own kernel.
        tests=$shared
    else
        programs+=(endings_test)  # It has no test for racecheck, and a run that never uses the GPU is an error.
    fi
    for program in "${programs[@]}"; do
        echo "==> $tool: $program"
        compute-sanitizer "${options[@]}" "$folder/$program" --gtest_brief=1 --gtest_filter="$tests-$long"
    done
done
