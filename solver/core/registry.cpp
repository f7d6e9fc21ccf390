#include "solver/core/registry.hpp"

#include "solver/errors.hpp"

namespace krylith {

const Factory& factory_of(std::string_view method) {
    for (const Factory& factory : factories())
        if (method == factory.name) return factory;
    throw input_error("there is no preconditioner named '{}'", method);
}

}  // namespace krylith
