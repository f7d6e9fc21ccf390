#pragma once

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "solver/core/settings.hpp"

namespace krylith {

// A preconditioner that is yet to be built: a registered method, its parameters, and the methods inside it.
struct Description {
    std::string method;
    Parameters parameters;
    std::vector<Description> parts;

    double number(std::string_view name, double otherwise = NAN) const;
    std::string word(std::string_view name) const;
    bool is_on(std::string_view name) const { return word(name) == "on"; }

    bool operator==(const Description& other) const = default;
};

// The method with the parameters and parts that the dotted options give it, and its defaults for the rest.
Description described(std::string_view method, const Parameters& of_parts = {});

}  // namespace krylith
