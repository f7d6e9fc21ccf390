#include "solver/core/registry.hpp"

namespace krylith {

Factory none_factory() {
    return {.name = "none",
            .build = [](const Problem<double>&, const Description&) { return Built<double>{}; },
            .estimate = [](const MatrixSize&, const Description&) { return Cost{}; },
            .keeps_symmetry = true,
            .is_reproducible = true};
}

}  // namespace krylith
