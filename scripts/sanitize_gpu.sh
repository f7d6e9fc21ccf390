#!/usr/bin/env bash
# Runs the GPU tests under compute-sanitizer. The argument is the folder with the test programs.

set -euo pipefail
programs=${1:-build/bin}

# A sanitized launch is slow, so tests that only repeat kernels thousands of times are cut short or left out.
export RC_PARAMS='seed=1 max_success=5 noshrink=1'
long='*TwoBillion*:*ManySolves*:*Singular*:*Unreachable*:*AnyScale*'

for tool in memcheck initcheck racecheck; do
    options=(--tool "$tool" --error-exitcode 1)
    # racecheck warns of cuSPARSE's own kernel.
    [[ $tool != racecheck ]] || options+=(--kernel-name-exclude kns=cusparse)
    for program in kernels_test solver_test; do
        echo "==> $tool: $program"
        compute-sanitizer "${options[@]}" "$programs/$program" --gtest_brief=1 --gtest_filter="*/gpu-$long"
    done
done
