#!/usr/bin/env bash
# What the scripts build for on a machine that has a CUDA toolkit and no GPU.

# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/../../scripts/setup.sh"

unset CUDAARCHS CUDACXX
nvidia-smi() { return 9; }
nvcc() { if [[ $1 == --version ]]; then echo "release $toolkit.0"; else printf 'compute_%s\n' "${cards[@]}"; fi; }

expect() {
    choose_cuda
    diff <(echo "-DKRYLITH_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES=$1") <(echo "${cuda_options[*]}")
}

toolkit=12 cards=(50 60 70 75 80 86 89 90)
expect '70-real;75-real;80-real;90'
toolkit=13 cards=(75 80 86 89 90 100 120)
expect '75-real;80-real;90'
