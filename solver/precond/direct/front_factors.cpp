#include "solver/precond/direct/front_factors.hpp"

#include <utility>

namespace krylith {

// Small pivots keep the fill down. If they let the entries grow, it is done again with larger ones. A delay
// costs a GPU more than another iteration does, so it starts lower, unless the pivots are to give the
// inertia.
LuOutcome FrontFactors::factorise_stably(double shift) {
    const double noise = std::numeric_limits<double>::epsilon() * rows_;
    for (const auto& [threshold, most_growth] : {std::pair{0.001, 1e6}, {0.01, 1e7}, {0.3, 1e13}}) {
        if (threshold < 0.01 && (is_symmetric_ || !is_on_device())) continue;
        const std::optional<fronts::Summary> spent = factorise_once({threshold, noise}, shift, most_growth);
        if (!spent) return LuOutcome::over_budget;
        spent_ = *spent;
        if (value_of(spent_.largest) <= most_growth) return LuOutcome::factorised;
    }
    return LuOutcome::unstable;
}

LuOutcome FrontFactors::factorise(const LuCost& most) {
    budget_ = most;
    if (estimate_.bytes > most.bytes || estimate_.flops > most.flops) return LuOutcome::over_budget;
    finish_analysis();
    const LuOutcome outcome = factorise_stably(0);
    inertia_ = counted_inertia();
    was_singular_ = outcome == LuOutcome::factorised && inertia_.zero > 0;
    return was_singular_ ? factorise_stably(singular_shift) : outcome;
}

bool FrontFactors::factorise_again() {
    const GlobalIndex delays = spent_.delays;
    if (was_singular_ || factorise_stably(0) != LuOutcome::factorised) return false;
    // A few delays come and go with any change.
    has_new_pivots_ = std::abs(spent_.delays - delays) > delays / 4 || counted_inertia() != inertia_;
    inertia_ = counted_inertia();
    return inertia_.zero == 0;
}

}  // namespace krylith
