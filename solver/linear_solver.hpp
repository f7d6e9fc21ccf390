#pragma once

#include <memory>
#include <optional>
#include <span>

#include <krylith/options.hpp>
#include <krylith/result.hpp>

#include "kernels/device.hpp"
#include "solver/matrix/system.hpp"
#include "solver/monitor.hpp"

namespace krylith {

struct Callbacks;
struct CheckedMatrix;
struct DeviceRows;

// What one solve does otherwise than the options say.
struct SolveTerms {
    std::optional<double> rtol, atol;
    std::optional<std::span<const double>> weights;  // on the device, for the norms of b and the residual
    std::optional<int> max_iters;
    IterateObserver on_best_iterate;
};

// Solves with one square matrix, on one device for each rank. Every call is collective. Under a StageWatch,
// long set-ups can be stopped; the solve is then `interrupted`.
class LinearSolver {
public:
    // These two check and analyse A, and build the preconditioner.
    LinearSolver(const Communicator& comm, const Device& device, const RowBlock& A, const Options& options);
    LinearSolver(const Communicator& comm, const Device& device, DeviceRows A, const Options& options);
    // This leaves the analysis to the first solve.
    LinearSolver(CheckedMatrix A, const Options& options);
    ~LinearSolver();

    // This rank's rows, on the host. x holds the initial guess, and then the best iterate.
    Result solve(std::span<const double> b, std::span<double> x, const Monitor& monitor = {},
                 const SolveTerms& terms = {});
    Result solve_on_device(std::span<const double> b, std::span<double> x, const Monitor& monitor = {},
                           const SolveTerms& terms = {});

    // Refuses what solve_on_device would, and else gives the norm of b. Call it within collectively().
    double check_vectors(std::span<const double> b, std::span<const double> x, const SolveTerms& terms);

    // New values on the device for this rank's entries, with rows sorted by column and no repeats.
    void update_values_on_device(std::span<const double> values, Reuse reuse = Reuse::analysis);
    // The analysis is kept if only the rules for stopping change.
    void set_options(const Options& options);
    // These may throw, on any rank; the solve then does on all.
    void set_callbacks(const Callbacks& callbacks);

    // Connected, with a profile that may be enabled.
    const Communicator& comm() const;
    int block_size() const;
    RowBlock rows_on_host() const;

private:
    struct State;
    class Solving;
    std::unique_ptr<State> state_;
};

// take_in, on the transport and with the arithmetic that the options ask for.
CheckedMatrix take_in_for(const Communicator& comm, const Device& device, DeviceRows A,
                          const Options& options);

// For a right-hand side that an interrupted run did not come to.
Result untried(const Result& previous);

}  // namespace krylith
