#pragma once

#include <limits>
#include <optional>
#include <vector>

#include <krylith/options.hpp>

#include "solver/prepare/preparation.hpp"

namespace krylith {

// One thing to try.
struct Choice {
    Precond precond;
    const char* reason;
    bool matching;
    int restart;
    double fill;
    double most_flops = std::numeric_limits<double>::infinity();  // an LU that would take more is passed over
    bool is_probe = false;  // only asks whether it would be cheap, so passing it over is not news
    bool single_precision = false;
    // It gives way to the next choice if it looks like needing more iterations than this, or else if it
    // stalls.
    std::optional<int> patience = 4000;
};

// What to try, in order; each starts from the best iterate of those before. A named preconditioner is
// never swapped for another.
std::vector<Choice> choices_for(const CheckedMatrix& A, const Diagonal& diagonal, const Options& options);

// For GMRES under a weak preconditioner or none.
bool cycles_in_single_precision(bool on_gpu, GlobalIndex rows_per_rank, const Options& options);

}  // namespace krylith
