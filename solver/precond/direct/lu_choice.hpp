#pragma once

#include <memory>

#include "solver/core/problem.hpp"
#include "solver/precond/direct/factors.hpp"

namespace krylith {

// From the quickest on a large matrix to the one that is hardest to defeat.
enum class LuWay { fronts_on_device, fronts_on_host, by_rows };

// The factors that suit the whole matrix best, of those from `first_way` on; `A` must last until they are
// factorised. Null if the matrix must be matched first.
std::unique_ptr<Factors> analysed_factors(WholeView A, const Problem<double>& problem, LuWay first_way);

}  // namespace krylith
