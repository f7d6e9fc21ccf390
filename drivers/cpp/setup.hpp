#pragma once

#include <memory>
#include <string>

#include "drivers/cpp/entries.hpp"
#include "drivers/cpp/front_end.hpp"

namespace krylith {

// A matrix that has been set, and all that goes with it. Calls are collective.
struct Setup {
    // The loop over right-hand sides, for every interface. b and x hold `count` of the caller's vectors.
    std::vector<Result> solve(int count, std::span<const double> b, std::span<double> x,
                              const Tolerance& tolerance, const Monitor& monitor, const FrontEnd& front_end);

    // Of a vector, in doubles.
    std::size_t length() const { return std::size_t(rows.count()) * parts; }

    Communicator comm;
    Partition rows;
    std::string from_environment;
    Settings options;
    CallersArrays arrays;
    Entries entries;
    std::unique_ptr<LinearSolver> solver;
    int parts = 1;  // doubles in a value
    bool has_operator = false;
    std::string device_warning;
    std::string fault;  // after one, the ranks' solvers are out of step
};

}  // namespace krylith
