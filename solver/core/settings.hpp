#pragma once

#include <map>
#include <string>
#include <variant>

#include <krylith/options.hpp>

namespace krylith {

// Only an option is `conjugate`. Methods work on real matrices, and get one of the others.
enum class Transpose { no, yes, conjugate };

// By name; each is a number or a word.
using Parameters = std::map<std::string, std::variant<double, std::string>, std::less<>>;

// All the options. Programs are compiled against the layout of `Options`, so later ones live here, and arrive
// as text.
struct Settings : Options {
    Settings() = default;
    explicit Settings(const Options& options);

    bool is_automatic() const { return preconditioner == "auto"; }

    std::string preconditioner = "auto";  // or a registered name; it takes the place of `precond`
    Transpose transpose = Transpose::no;
    std::optional<int> rhs_at_once;
    int past_solutions = 0;
    std::optional<bool> gather_ranks;
    std::string save_each;
    Parameters of_parts;  // those that were set, by their dotted names
};

}  // namespace krylith
