#pragma once

#include <memory>
#include <string>

#include "solver/ladder.hpp"
#include "solver/orientation.hpp"

namespace krylith {

// What a solver keeps from one solve to the next.
struct SolverState {
    SolverState(CheckedMatrix checked, Settings chosen)
        : options(std::move(chosen)),
          A(std::move(checked)),
          plain(A.matrix, Transpose::no),
          ladder(A, options, callbacks),
          spare(A.matrix.device(), A.matrix.rows().count()) {}

    // A failure halfway leaves an attempt that no rank can use.
    template <class Work>
    auto changing_ladder(const Work& work) -> decltype(work()) {
        try {
            return A.matrix.comm().collectively(work);
        } catch (...) {
            ladder.reset();
            throw;
        }
    }

    Settings options;
    Callbacks callbacks;
    std::string callback_failure;  // the first in this solve
    CheckedMatrix A;
    Orientation plain;
    std::unique_ptr<Orientation> transposed;  // once it has been asked for
    Ladder ladder;
    MultiArray<double> spare;
    bool has_shown_singular = false;  // in a solve with these values
    double unreported_setup_seconds = 0;
};

}  // namespace krylith
