#pragma once

#include <optional>
#include <vector>

#include "solver/core/description.hpp"
#include "solver/policy/facts.hpp"

// What to try.
namespace krylith {

inline constexpr int most_patience = 4000;  // iterations

// One thing to try.
struct Choice {
    Description description;
    const char* reason = "";
    int restart = Options{}.restart;
    // It gives way to the next choice if it looks like needing more iterations than this, or else if it
    // stalls.
    std::optional<int> patience = most_patience;
    bool is_probe = false;  // only asks whether it would be cheap, so passing it over is not news
    bool is_exact = false;
    // If it fails on a matrix that is structurally singular, there is probably no solution, and going on
    // would only delay the diagnosis.
    bool is_conclusive = false;
    bool may_run_out_of_memory = false;  // since what follows needs less
    bool may_use_cg = false;             // in place of GMRES, if the matrix seems definite

    // The one inside the matching, scaling and partitioning.
    const Description& method() const {
        return description.parts.empty() ? description : description.parts.front();
    }
};

// Whether choices_for looks at the diagonal, which takes a pass over the matrix to assess.
bool depends_on_diagonal(const Settings& options);

// Whether they could be changed by the graph's shape, which `A` need not have yet.
bool depends_on_shape(const MatrixFacts& A, const Settings& options);

// In order; each starts from the best iterate of those before. A named preconditioner is never swapped for
// another.
std::vector<Choice> choices_for(const MatrixFacts& A, const Settings& options);

// What a large matrix will probably get, for use before it has been seen.
Description likely_choice(const Settings& options);

// For an operator that comes with no entries. Throws an input error if the options need them.
std::vector<Choice> choices_without_matrix(const Settings& options);

// For GMRES under a weak preconditioner or none.
bool cycles_in_single_precision(bool on_gpu, GlobalIndex rows_per_rank, const Options& options);

}  // namespace krylith
