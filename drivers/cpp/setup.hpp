#pragma once

#include <memory>
#include <string>

#include "drivers/cpp/entries.hpp"
#include "drivers/cpp/gathered_solver.hpp"

namespace krylith {

// A matrix that has been set, and all that goes with it. Calls are collective.
struct Setup {
    // The loop over right-hand sides, for every interface. b and x hold `count` of the caller's vectors.
    std::vector<Result> solve(int count, std::span<const double> b, std::span<double> x,
                              const Tolerance& tolerance, const Monitor& monitor, const FrontEnd& front_end);

    // Takes the caller's options. Those in KRYLITH_OPTIONS override them.
    void set_options(const Settings& own);

    bool may_use_gpu() const { return arrays.device().is_gpu() || gathered; }
    // Of a vector, in doubles.
    std::size_t length() const { return std::size_t(rows.count()) * parts; }

    Communicator comm;
    Partition rows;
    std::string from_environment;
    Settings options;
    CallersArrays arrays;
    Entries entries;
    // Exactly one of these two is set. With `gathered`, the device of `arrays` is the CPU.
    std::unique_ptr<LinearSolver> solver;
    std::unique_ptr<GatheredSolver> gathered;
    int parts = 1;  // doubles in a value
    bool has_operator = false;
    std::string device_warning;
    int systems_saved = 0;  // these two are for the names that save-each gives
    std::string mark_of_saved;
    std::string fault;  // the message of a GPU failure, after which the ranks' solvers are out of step
};

}  // namespace krylith
