#!/usr/bin/env bash
# Installs what is missing, builds everything in build/, and runs the tests. Arguments go to CMake.

# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

packages+=(libsundials-dev)  # Not for a quick start: it brings PETSc and hypre with it.
install_python_tools build/venv --no-compile pybind11 pytest scipy matplotlib mpi4py
set_up -DKRYLITH_TESTS=ON -DPython_EXECUTABLE="$PWD/build/venv/bin/python" "$@"
cmake --build build
say "Built after $SECONDS s; running the tests"
ctest --test-dir build --output-on-failure --no-tests=error
warn_of_unused_gpu
