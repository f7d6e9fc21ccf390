#pragma once

#include <string>

#include "kernels/types.hpp"

namespace krylith {

// One field of a coupled system, as it is reported.
struct Field {
    GlobalIndex rows = 0, first_row = 0;
    std::string kind;
    std::string method;  // empty until something is built for it
};

}  // namespace krylith
