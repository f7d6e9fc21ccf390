# shellcheck shell=bash
# Builds Krylith inside a conda-forge environment, on that environment's MPICH.

set -euo pipefail
root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")

say() { printf '==> %s\n' "$*"; }

# enter_environment FOLDER PACKAGE...: makes it if need be, with all that the build needs too.
enter_environment() {
    prefix=$1
    shift
    command -v micromamba > /dev/null || { say "This needs micromamba on the PATH" >&2 && exit 1; }
    if [[ ! -e $prefix/complete ]]; then
        say "Installing into $prefix: $*"
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" mpich c-compiler cxx-compiler \
            cmake ninja make pkg-config eigen suitesparse libarchive zlib fmt cli11 nlohmann_json 'hdf5=*=mpi_mpich*'
        touch "$prefix/complete"
    fi
    set +eu  # Packages' activation scripts are not written for these.
    eval "$(micromamba shell activate --shell bash --prefix "$prefix")"
    set -eu
}

# build_krylith FOLDER TARGET [CMAKE_OPTION...]: KRYLITH_CUDA=ON in the environment adds the GPU.
build_krylith() {
    say "Building $2 in $1"
    cmake -S "$root" -B "$1" -G Ninja -DCMAKE_BUILD_TYPE=Release "-DCMAKE_PREFIX_PATH=$prefix" \
        "-DKRYLITH_CUDA=${KRYLITH_CUDA:-OFF}" -DKRYLITH_{TESTS,PYTHON,FORTRAN,SUNDIALS}=OFF \
        -DMATIO_LIBRARY=OFF "${@:3}" > /dev/null
    cmake --build "$1" --target "$2" --parallel "$(nproc)"
}
