#!/usr/bin/env bash
# check_exports.sh LIBRARY FOLDER...: the library exports the names that the folders' headers mark, and no other.
set -euo pipefail

# A class's name follows the mark, and a function's comes before the first parenthesis.
marked=$(grep -rhE '^(class |struct )?KRYLITH_API' "${@:2}" |
    sed -E 's/^(class|struct) KRYLITH_API (\w+).*/\2/; s/^[^(]*\b(\w+)\(.*/\1/' | sort -u)
# A class's own members count as the class. Those of a class within it do not.
exported=$(nm --dynamic --defined-only --demangle --just-symbols "$1" |
    sed -E 's/^(typeinfo( name)?|vtable) for //; s/(\[abi:\w+\])?\(.*//; s/^krylith::(\w+)(::[^:]+)?$/\1/' | sort -u)

[[ -n $marked ]]
diff --label marked --label exported --unified=0 <(echo "$marked") <(echo "$exported")
