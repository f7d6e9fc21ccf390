#pragma once

#include <optional>
#include <string>

#include <krylith/result.hpp>

#include "solver/krylov/error_estimate.hpp"
#include "solver/krylov/stopping.hpp"

// The one rule for how a solve has ended, and the words for it.
namespace krylith {

enum class Ending {
    solved,
    rounding_limited,  // the tolerance is beyond double precision, and x is as good as that allows
    untrustworthy,     // the residual is met, but x may be far from the solution, or one of many
    singular,          // and b seems to lie outside the range
    too_weak,          // the method or the preconditioner gave out
    bad_input,         // a callback or the initial guess is at fault
    interrupted,
};

// All that is known when the work is over. The same on every rank.
struct Findings {
    Halt halt;
    Method method = Method::gmres;
    bool named_a_preconditioner = false, named_an_exact_one = false;
    bool has_own_operator = false, has_own_preconditioner = false;

    std::string culprit;  // what is plainly wrong with one of those two
    std::string flaw;     // why no preconditioner could be built
    bool lu_was_too_large = false;
    double backward_error_by_matrix = 0;  // of an operator's residual, with the sizes of the matrix beside it

    bool is_singular = false;
    bool is_at_least_residual = false;  // the method solves other systems with it, and x is not swollen
    std::string deficiency;             // why it is singular whatever its values

    std::optional<ErrorEstimate> estimate;
    std::string why_no_estimate;  // if one was wanted
};

Ending ending_of(const Findings& found);

// Fills in the status, the figures, the explanation and the warnings.
void conclude(const Findings& found, Result& result);

}  // namespace krylith
