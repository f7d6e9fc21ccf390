#pragma once

#include "drivers/cli/commands.hpp"
#include "drivers/cpp/front_end.hpp"
#include "io/checkpoint.hpp"
#include "solver/stopwatch.hpp"

namespace krylith::cli {

// What --checkpoint adds to a solve; nothing, without it. Every call is collective.
class Checkpointing {
public:
    // Puts any saved iterates in x, and says so. It goes on watching x.
    Checkpointing(const Context& context, const SolveRequest& request, const RowBlock& A, const Vectors& b,
                  Vectors& x, int threads);

    // From here on, the solver saves at intervals and carries on the earlier runs' counts.
    void attach(FrontEnd& front_end, const Device& device);
    void save();

    int resumed_from_iteration() const { return resumed_from_; }

private:
    // For right-hand side k: the iterations that are left, and saving at intervals.
    void set_terms(int k, const Device& device, SolveTerms& terms);
    // Adds the earlier runs' iterations to the result, and saves if it is time to.
    void conclude(int k, Result& result);
    bool is_time();
    // The saved history, carried on by this run's.
    std::vector<double> joined(int k, const std::vector<double>& history) const;

    const Communicator& comm_;
    const SolveRequest& request_;
    const Vectors& x_;
    std::uint64_t fingerprint_ = 0;
    std::vector<std::vector<double>> histories_;  // up to the iterates in x_
    int resumed_from_ = 0;
    Stopwatch since_saved_;
};

}  // namespace krylith::cli
