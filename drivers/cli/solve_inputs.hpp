#pragma once

#include <optional>
#include <vector>

#include "drivers/cli/commands.hpp"
#include "drivers/problems/known_solution.hpp"

namespace krylith::cli {

struct Inputs {
    RowBlock A;
    Vectors b;
    Vectors x;  // the initial guesses, and then the solutions
    std::optional<Vectors> reference, fields, coordinates;
    std::string note;  // of the matrix's reader
    bool b_is_made_up = false;
    std::optional<RowBlock> transposed;  // under --transpose, if anything but the solver needs it

    // visit(each matrix and each set of vectors)
    template <class Visit>
    void for_each_part(const Visit& visit) {
        visit(A), visit(b), visit(x);
        for (std::optional<Vectors>* vectors : {&reference, &fields, &coordinates})
            if (*vectors) visit(**vectors);
        if (transposed) visit(*transposed);
    }
    const RowBlock& solved_matrix() const { return transposed ? *transposed : A; }
};

// Reads or makes what a solve needs, and says so if b is made up. Collective.
Inputs read_inputs(const Context& context, const SolveRequest& request, int threads);

}  // namespace krylith::cli
