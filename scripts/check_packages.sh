#!/usr/bin/env bash
# Runs a solve from each way that Krylith is delivered, outside the checkout.
# Usage: check_packages.sh [PART...], with all of them as the default.
#   moved pkg-config tarball deb   package what is in build/, which scripts/test.sh makes
#   fetchcontent wheel pip-git     build the latest commit anew, with CMAKE_ARGS as options for CMake

# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "$0")")/setup.sh"

fail() { say "$*" >&2 && exit 1; }

all_parts=(moved pkg-config tarball deb fetchcontent wheel pip-git)
parts=("${@:-${all_parts[@]}}")
for part in "${parts[@]}"; do
    [[ " ${all_parts[*]} " == *" $part "* ]] || fail "There is no part '$part', only: ${all_parts[*]}"
done

checkout=$PWD
scratch=$(mktemp -d)
deb_is_installed=false
remove_deb() { if $deb_is_installed; then quietly dpkg --purge krylith && deb_is_installed=false; fi; }
trap 'remove_deb; rm -rf "$scratch"' EXIT
cp -r tests/packaging/consumer data/reacting.mtx "$scratch"
cd "$scratch"
unset LD_LIBRARY_PATH PYTHONPATH

quietly() { "$@" > "$scratch/log" 2>&1 || { cat "$scratch/log" >&2 && fail "This failed: $*"; }; }

# consume FOLDER LANGUAGE SOURCE PART CMAKE_OPTION...
consume() {
    quietly cmake -S consumer -B "$1" "-DLANGUAGE=$2" "-DSOURCE=$3" "-DPART=$4" "${@:5}"
    quietly cmake --build "$1"
    "$1/solve"
}

was_built() { [[ -e $checkout/build/lib/libkrylith_$1.so ]]; }

run_program() { "$1/bin/krylith" solve reacting.mtx --validate | grep converged; }

# require_notices FOLDER
require_notices() {
    local name
    for name in BTF LGPL Eigen CLI11 nlohmann pybind11; do
        grep -q "$name" "$1/NOTICE" || fail "$1/NOTICE does not name $name"
    done
    [[ ! -d /usr/share/common-licenses || -s $1/licenses/LGPL-2.1 ]] || fail "$1 lacks the LGPL's text"
}

install_and_move() {
    [[ ! -d moved ]] || return 0
    quietly cmake --install "$checkout/build" --prefix "$scratch/first"
    mv first moved
    if grep -rIlF -e "$checkout/" -e "$scratch/" moved; then fail 'Those files name the checkout or the prefix'; fi
}

check_moved() {
    local found=-DCMAKE_PREFIX_PATH=$scratch/moved
    install_and_move
    run_program moved
    require_notices moved/share/doc/krylith
    consume moved-c C solve.c krylith "$found"
    consume moved-cpp CXX solve.cpp krylith "$found"
    if was_built fortran; then consume moved-fortran Fortran solve.f90 fortran "$found"; fi
    if was_built sundials; then consume moved-sundials C sundials.c sundials "$found"; fi
}

# compile_with_pkg_config PACKAGE COMMAND...
compile_with_pkg_config() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs "$1")
    "${@:2}" "${flags[@]}" "-Wl,-rpath,$(pkg-config --variable=libdir "$1")" -o solve
    ./solve
}

check_pkg-config() {
    install_and_move
    local -x PKG_CONFIG_PATH
    PKG_CONFIG_PATH=$(find "$scratch/moved" -name pkgconfig)
    compile_with_pkg_config krylith cc consumer/solve.c
    compile_with_pkg_config krylith mpicxx -std=c++20 consumer/solve.cpp
    if was_built fortran; then compile_with_pkg_config krylith-fortran "${FC:-gfortran}" consumer/solve.f90; fi
}

pack() { quietly cpack --config "$checkout/build/CPackConfig.cmake" -G "$1" -B "$scratch/packages"; }

check_tarball() {
    pack TGZ
    mkdir tarball
    tar -xf packages/krylith-*.tar.gz -C tarball --strip-components=1
    [[ -z $(find tarball -name '*.py') ]] || fail 'The tarball holds the Python package'
    run_program tarball
    require_notices tarball/share/doc/krylith
    consume tarball-c C solve.c krylith "-DCMAKE_PREFIX_PATH=$scratch/tarball"
}

check_deb() {
    local prefix=/usr found=()
    install_missing dpkg-dev file
    pack DEB
    say "Depends: $(dpkg-deb --field packages/krylith_*.deb Depends)"
    dpkg-deb --extract packages/krylith_*.deb deb
    require_notices deb/usr/share/doc/krylith
    if ((EUID == 0)) && ! dpkg-query --status krylith &> /dev/null; then
        deb_is_installed=true
        quietly dpkg --install packages/krylith_*.deb
    else
        say 'Unpacking it only: to install it needs root, and no krylith package in place'
        prefix=$scratch/deb/usr found=("-DCMAKE_PREFIX_PATH=$scratch/deb/usr")
    fi
    run_program "$prefix"
    consume deb-cpp CXX solve.cpp krylith "${found[@]}"
    grep -q "^Krylith_DIR:PATH=$prefix/lib" deb-cpp/CMakeCache.txt || fail 'CMake found another Krylith'
    remove_deb
}

check_fetchcontent() {
    local options strays
    read -ra options <<< "${CMAKE_ARGS:-}"
    options+=("-DGIT_URL=file://$checkout" "-DGIT_TAG=$(git -C "$checkout" rev-parse HEAD)")
    # One folder serves every language, so that Krylith is compiled once.
    consume fetched CXX solve.cpp krylith "${options[@]}"
    consume fetched C solve.c krylith
    if command -v "${FC:-gfortran}" > /dev/null; then consume fetched Fortran solve.f90 fortran; fi
    strays=$(find fetched -name 'CPack*.cmake' -o -name CTestTestfile.cmake -o -name compile_commands.json \
        -o -type f -name krylith -o -path '*/krylith-build/*' \( -name tests -o -name examples \))
    [[ -z $strays ]] || fail "A subproject should not make these: $strays"
}

# solve_in_python FOLDER REQUIREMENT
solve_in_python() {
    python3 -m venv "$1"
    quietly "$1/bin/pip" install "$2" scipy
    "$1/bin/python" consumer/solve.py
    require_notices "$1"/lib/python*/site-packages/krylith
}

check_wheel() {
    install_missing python3-venv python3-dev
    quietly git clone "file://$checkout" clone
    python3 -m venv builder
    quietly builder/bin/pip wheel --no-deps --wheel-dir wheels ./clone
    rm -rf clone builder
    solve_in_python from-wheel wheels/krylith-*.whl
}

check_pip-git() {
    install_missing python3-venv python3-dev
    solve_in_python from-git "git+file://$checkout"
}

for part in "${parts[@]}"; do
    say "Checking $part"
    started=$SECONDS
    "check_$part"
    say "$part passed in $((SECONDS - started)) s"
done
