# shellcheck shell=bash
# The set-up that quickstart.sh, test.sh and .ci/run share. Sourcing it moves to the project's root.

set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."

packages=(
    g++ gfortran cmake ninja-build pkg-config
    openmpi-bin libopenmpi-dev libhdf5-openmpi-dev libarchive-dev libmatio-dev zlib1g-dev
    libeigen3-dev libsuitesparse-dev
    libfmt-dev libcli11-dev nlohmann-json3-dev
    python3-dev pybind11-dev
    libgtest-dev libgmock-dev librapidcheck-dev
)

# Open MPI 4 and 5 refuse root, and more ranks than cores, unless told. Waiting ranks give up their core.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_mpi_yield_when_idle=1

say() { printf '==> %s\n' "$*"; }

say_loudly() {
    local rule='!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!'
    printf '%s\n' '' "$rule" "$@" "$rule" '' >&2
}

install_missing() {
    local package missing=() as_root=()
    if ! command -v apt-get > /dev/null; then
        say "There is no apt here, so nothing is installed. The build needs what Debian calls: $*"
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2> /dev/null) =~ (^| )installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo > /dev/null; then
            say "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq || say "Some package lists could not be updated; trying with the rest"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# install_python_tools FOLDER REQUIREMENT...: into a virtual environment, which goes first on the PATH.
install_python_tools() {
    local folder=$1
    shift
    install_missing python3-venv
    say "Installing with pip, into $folder: $*"
    python3 -m venv "$folder"
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
    PATH=$PWD/$folder/bin:$PATH
}

# Ubuntu 22.04's CMake is older than the project needs.
require_cmake() {
    local needed found
    needed=$(sed -n 's/^cmake_minimum_required(VERSION \([0-9.]*\))/\1/p' CMakeLists.txt)
    found=$(cmake --version 2> /dev/null | sed -n 's/^cmake version //p') || true
    printf '%s\n' "$needed" "$found" | sort --check=quiet --version-sort && return
    say "CMake $needed or newer is needed, and this machine has ${found:-none}"
    install_python_tools build/cmake "cmake>=$needed,<4"
}

has_gpu() { nvidia-smi -L 2> /dev/null | grep '^GPU' > /dev/null; }

# Sets cuda_options for CMake, and cuda_warning if there is a GPU that the build will not use.
choose_cuda() {
    local gpus gpu release known usable=()
    cuda_options=(-DKRYLITH_CUDA=OFF)
    cuda_warning=
    command -v nvcc > /dev/null || PATH=$PATH:/usr/local/cuda/bin
    gpus=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2> /dev/null |
        tr -d '. ' | grep -x '[0-9]\+' | sort -un) || true
    release=$("${CUDACXX:-nvcc}" --version 2> /dev/null | sed -n 's/.*release \([0-9]*\).*/\1/p') || true

    if ((${release:-0} < 12)); then
        if has_gpu; then
            cuda_warning='This machine has a GPU but no CUDA toolkit (12 or newer), so only the CPU is used.
Install the toolkit, or put its nvcc on the PATH, and run this again.'
        fi
        return
    fi
    known=$("${CUDACXX:-nvcc}" --list-gpu-arch | sed 's/compute_//' | sort -n)
    if [[ -n ${CUDAARCHS:-} ]]; then
        usable=("$CUDAARCHS")
    elif [[ -z $gpus ]]; then
        # As on a login node. Code for 80 also runs on 86 and 89, and the PTX of 90 on any later GPU.
        for gpu in 70 75 80; do
            if grep -qx "$gpu" <<< "$known"; then usable+=("$gpu-real"); fi
        done
        usable+=(90)
    else
        for gpu in $gpus; do
            if grep -qx "$gpu" <<< "$known"; then
                usable+=("$gpu-real")
            elif ((gpu > ${known##*$'\n'})); then
                usable+=("${known##*$'\n'}-virtual")  # The driver compiles PTX for a newer GPU.
            else
                cuda_warning="CUDA $release cannot build for this machine's GPU (sm_$gpu), so it is not used.
Put the nvcc of a toolkit that supports it on the PATH, and run this again."
            fi
        done
        ((${#usable[@]} > 0)) || return 0
    fi
    cuda_options=(-DKRYLITH_CUDA=ON "-DCMAKE_CUDA_ARCHITECTURES=$(IFS=';' && echo "${usable[*]}")")
}

warn_of_unused_gpu() { [[ -z $cuda_warning ]] || say_loudly "$cuda_warning"; }

# One compiler for each core, as far as 2 GB each allows.
parallel_jobs() {
    awk -v cores="$(env -u OMP_NUM_THREADS nproc)" \
        '/^MemAvailable/ { fit = int($2 / 2e6); print fit < 1 ? 1 : fit < cores ? fit : cores }' /proc/meminfo
}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(parallel_jobs)}

# configure FOLDER CMAKE_OPTION...: an existing folder keeps its generator, unless it has been moved.
configure() {
    local folder=$1 fresh=()
    shift
    grep -sqxF "CMAKE_CACHEFILE_DIR:INTERNAL=$PWD/$folder" "$folder/CMakeCache.txt" || fresh=(--fresh)
    if command -v ninja > /dev/null; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
    cmake -S . -B "$folder" "${fresh[@]}" "$@"
}

# set_up CMAKE_OPTION...: installs what is missing and configures build/.
set_up() {
    install_missing "${packages[@]}"
    require_cmake
    choose_cuda
    warn_of_unused_gpu
    say "Building in $PWD/build"
    configure build "${cuda_options[@]}" "$@"
}
