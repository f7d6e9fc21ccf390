#!/usr/bin/env bash
# compare.sh [--gpu] REFERENCE... -- COMMAND...
# Runs the command, which must print `NAME: VALUE` for each line `NAME: VALUE +- TOLERANCE` of the references.
# With --gpu it solves on the GPU, and exits with 77, for skipped, if there is none.
set -euo pipefail

if [[ $1 == --gpu ]]; then
    shift
    if ! nvidia-smi -L 2> /dev/null | grep '^GPU' > /dev/null; then
        if [[ ${KRYLITH_TEST_REQUIRE:-} == *gpu* ]]; then
            echo 'KRYLITH_TEST_REQUIRE asks for a GPU, and there is none'
            exit 1
        fi
        echo 'skipped: there is no GPU'
        exit 77
    fi
    export KRYLITH_OPTIONS="${KRYLITH_OPTIONS:-} --device gpu"
fi
references=()
while [[ $1 != -- ]]; do
    references+=("$1")
    shift
done
shift

"$@" | awk -F ': ' '
    FILENAME != "-" { if (split($2, part, / \+- /) == 2) { wanted[$1] = part[1]; tolerance[$1] = part[2] }; next }
    { print; if ($2 ~ /^ *-?[0-9.]+([eE][-+]?[0-9]+)?$/) got[$1] = $2 }
    END {
        for (name in wanted) {
            ++count
            if ((name in got) && (got[name] - wanted[name]) ^ 2 <= tolerance[name] ^ 2) ++agreed
            else print "WRONG: " name " should be " wanted[name] " +- " tolerance[name]
        }
        print agreed + 0 " of " count + 0 " values agree with the reference"
        exit count == 0 || agreed < count
    }' "${references[@]}" -
