#include "solver/core/registry.hpp"

#include <algorithm>

#include "solver/errors.hpp"

namespace krylith {

const Factory& factory_of(std::string_view method) {
    for (const Factory& factory : factories())
        if (method == factory.name) return factory;
    throw input_error("there is no preconditioner named '{}'", method);
}

bool has_single_precision_parts(const Description& description) {
    return std::ranges::all_of(description.parts, [](const Description& part) {
        return factory_of(part.method).build_single != nullptr && has_single_precision_parts(part);
    });
}

}  // namespace krylith
