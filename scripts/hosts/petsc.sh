#!/usr/bin/env bash
# Installs conda-forge's PETSc with FEniCSx and FiPy, builds the plug-in against it, and runs a program of each
# with its own direct solver and then, by options alone, with Krylith.
# Usage: scripts/hosts/petsc.sh [FOLDER]

# shellcheck source=scripts/hosts/conda.sh
source "$(dirname "$0")/conda.sh"
work=$(readlink -m "${1:-$root/build-petsc}")
mkdir -p "$work"
enter_environment "$work/environment" fenics-dolfinx petsc4py scipy pip
python -c 'import fipy' 2> /dev/null || python -m pip install --quiet fipy
build_krylith "$work/build" krylith_petsc

export OMP_NUM_THREADS=1 FIPY_SOLVERS=petsc
plug_in="-dll_append $work/build/lib/libkrylith_petsc.so"
cd "$work"
for ranks in 1 3; do
    say "petsc4py on $ranks"
    PETSC_OPTIONS=$plug_in mpiexec -n "$ranks" python "$root/tests/petsc/plugin.py"
    for program in stokes cahn_hilliard; do
        say "$program on $ranks"
        mpiexec -n "$ranks" python "$root/scripts/hosts/$program.py" direct.npy
        PETSC_OPTIONS="$plug_in -ksp_type krylith -ksp_rtol 1e-10 -ksp_converged_reason -ksp_view" \
            mpiexec -n "$ranks" python "$root/scripts/hosts/$program.py" krylith.npy > krylith.log
        grep 'last solve' krylith.log | tail -n 1
        python -c 'import numpy as np
direct, krylith = np.load("direct.npy"), np.load("krylith.npy")
difference = (abs(krylith - direct).max(axis=1) / abs(direct).max(axis=1)).max()
print(f"the fields differ by {difference:.1e}")
raise SystemExit(not difference < 1e-6)'
    done
done
say "All agree"
