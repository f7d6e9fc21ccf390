#!/usr/bin/env bash
# Installs what is missing, builds the program in build/, and solves a small system under mpirun.
# Arguments go to CMake. Set CUDAARCHS to build for other GPUs than this machine's.

# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

set_up "$@"
cmake --build build --target krylith_program

solve=(mpirun -np 2 build/bin/krylith solve data/reacting.mtx)
# Left to itself, the solver would keep so small a system on the CPU.
if [[ ${cuda_options[0]} == *=ON && -z $cuda_warning ]] && has_gpu; then solve+=(--device gpu); fi
say "${solve[*]}"
"${solve[@]}"
say "Next: $PWD/build/bin/krylith --help"
warn_of_unused_gpu
