#!/usr/bin/env bash
# Installs conda-forge's OpenFOAM, builds Krylith and its OpenFOAM solver against it, and runs tutorials with the
# stock solvers and with Krylith, in serial and decomposed. `speed` then times the pressure solves beside GAMG's.
# Usage: scripts/hosts/openfoam.sh [FOLDER [speed]]

# shellcheck source=scripts/hosts/conda.sh
source "$(dirname "$0")/conda.sh"
work=$(readlink -m "${1:-$root/build-openfoam}")
mkdir -p "$work"
enter_environment "$work/environment" openfoam=2412
# The package keeps these two where wmake and its own programs do not look.
ln -sfn include/OpenFOAM-2412/src "$prefix/src"
ln -sfn mpich-3.3 "$prefix/lib/sys-mpich"

build_krylith "$work/build" all
cmake --install "$work/build" --prefix "$work/krylith" --component krylith > /dev/null
cp -ru "$root/drivers/openfoam" "$work"
GXX=c++ MPI_ARCH_PATH=$prefix KRYLITH_DIR=$work/krylith FOAM_EXTRA_CXXFLAGS=-Werror wmake -s libso "$work/openfoam"

export OMP_NUM_THREADS=1
set_entry() { foamDictionary "system/$1" -entry "$2" -set "$3" > /dev/null 2>&1; }
logged() { "$@" >> log 2>&1 || { tail -n 30 log && exit 1; }; }

# enter_case TUTORIAL END: a fresh copy, which writes its fields at that time alone.
enter_case() {
    rm -rf "$work/case"
    cp -r "$prefix/tutorials/$1" "$work/case"
    cd "$work/case"
    [[ -d 0 ]] || cp -r 0.orig 0
    for entry in "endTime $2" "writeInterval $2" "startFrom startTime" "writeFormat ascii" "writePrecision 12"; do
        set_entry controlDict "${entry% *}" "${entry#* }"
    done
    foamDictionary system/controlDict -entry functions -remove > /dev/null
    printf '%s\n' 'FoamFile { format ascii; class dictionary; object decomposeParDict; }' \
        'numberOfSubdomains 2; method simple; coeffs { n (1 2 1); }' > system/decomposeParDict
    logged blockMesh
}

# The largest difference between two runs' internal fields, over the largest value.
compare() {
    values() { foamDictionary -precision 12 "$1" -entry internalField -value | tr -d '()' | tr ' ' '\n' | grep '^-\?[0-9]' | tail -n +2; }
    paste <(values "$1/$3") <(values "$2/$3") | awk -v field="$3" '
        function size(x) { return x < 0 ? -x : x }
        size($1) > largest { largest = size($1) }
        size($1 - $2) > worst { worst = size($1 - $2) }
        END { printf "%s differs by %.1e\n", field, worst / largest; exit !(NR > 100 && worst < 1e-5 * largest) }'
}

# Solves every equation tightly, since loose solves would leave each solver on a path of its own.
# So does a decomposition, since it changes how equations are relaxed.
run_both_ways() {
    local application=$1 end=$2 names
    shift 2
    names=$(foamDictionary system/fvSolution -entry solvers -keywords)
    set_in_each() { while read -r name; do set_entry fvSolution "solvers/$name/$1" "$2"; done <<< "$names"; }
    set_in_each tolerance 1e-11
    set_in_each relTol 0
    cp system/fvSolution stock.fvSolution
    set_in_each solver krylith
    cp system/fvSolution krylith.fvSolution
    logged decomposePar
    for ranks in 1 2; do
        say "$application on $ranks"
        for solvers in stock krylith; do
            cp $solvers.fvSolution system/fvSolution
            rm -rf log $solvers
            if ((ranks == 1)); then
                logged "$application" -lib krylithFoam
            else
                logged mpiexec -n "$ranks" "$application" -lib krylithFoam -parallel
                logged reconstructPar -time "$end"
                rm -r processor*/"$end"
            fi
            mv "$end" $solvers
        done
        grep '^krylith: *Solving for p' log | tail -n 1
        if grep 'Solving for' log | grep -v '^krylith:\|^diagonal:'; then exit 1; fi
        for field in "$@"; do compare stock krylith "$field"; done
    done
}

say pitzDaily
enter_case incompressible/simpleFoam/pitzDaily 20
run_both_ways simpleFoam 20 p U k

say "pipeCyclic, whose cyclic patches rotate"
enter_case incompressible/simpleFoam/pipeCyclic 20
# Its own inlet is compiled at run time, which root may not do.
foamDictionary 0/U -entry boundaryField/inlet -set '{ type fixedValue; value uniform (1 0.2 0.1); }' > /dev/null 2>&1
sed -i 's/type *cyclicAMI/type cyclic/' system/blockMeshDict
# Where a field is uniform, a limiter is decided by rounding.
sed -i 's/limitedLinearV\? 1/upwind/' system/fvSchemes
logged blockMesh
run_both_ways simpleFoam 20 p U k

say damBreak
enter_case multiphase/interFoam/laminar/damBreak/damBreak 0.1
logged setFields
run_both_ways interFoam 0.1 p_rgh U alpha.water
say "All agree"

say "A fine cavity under a weak preconditioner, where OpenFOAM's norm rises before it falls"
enter_case incompressible/icoFoam/cavity/cavity 10
sed -i 's/(20 20 1)/(200 200 1)/' system/blockMeshDict
set_entry controlDict deltaT 0.0005
set_entry controlDict endTime 0.001  # Solves this loose would soon make the flow diverge.
for name in p pFinal; do
    set_entry fvSolution solvers/$name '{ solver krylith; options "--precond ilu0"; tolerance 0; relTol 0.6; }'
done
logged blockMesh
logged icoFoam -lib krylithFoam
awk '/Solving for p/ { ++solves; short += ($12 + 0 > 0.6 * $8) }
    END { print solves " solves, of which " short " stopped short"; exit !(solves > 0 && short == 0) }' log

[[ ${2:-} == speed ]] || exit 0
say "windAroundBuildings, with each solver on a core of its own at the same time"
enter_case incompressible/simpleFoam/windAroundBuildings 400
mkdir -p constant/triSurface
cp "$prefix/tutorials/resources/geometry/buildings.obj.gz" constant/triSurface
logged surfaceFeatureExtract
logged snappyHexMesh -overwrite
set_entry controlDict profiling '{ active true; }'
set_entry controlDict writeInterval 50

time_pressure_solves() {
    mkdir "$1"
    cp -r 0 constant system "$1"
    cd "$1"
    set_entry fvSolution solvers/p/solver "$1"
    logged simpleFoam -lib krylithFoam
    for steps in 50 100 200 400; do
        say "$1, $steps steps:" \
            "$(awk -v most=$steps '/Solving for p/ && ++solves <= most { sum += $NF } END { print sum }' log) iterations," \
            "$(grep -A 4 'fvMatrix::solve.p"' $steps/uniform/profiling | awk '/totalTime/ { print $2 + 0 }') s"
    done
}
time_pressure_solves GAMG &
(time_pressure_solves krylith)
wait $!
