#pragma once

#include <memory>
#include <span>

#include <krylith/options.hpp>
#include <krylith/result.hpp>

#include "kernels/device.hpp"
#include "solver/matrix/system.hpp"
#include "solver/monitor.hpp"

namespace krylith {

struct DeviceRows;

// Solves with one square matrix, on one device for each rank. Every call is collective.
class LinearSolver {
public:
    // Checks, uploads and analyses A, and builds the preconditioner.
    LinearSolver(const Communicator& comm, const Device& device, const RowBlock& A, const Options& options);
    LinearSolver(const Communicator& comm, const Device& device, DeviceRows A, const Options& options);
    ~LinearSolver();

    // This rank's rows, on the host. x holds the initial guess, and then the best iterate.
    Result solve(std::span<const double> b, std::span<double> x, const Monitor& monitor = {});
    Result solve_on_device(std::span<const double> b, std::span<double> x, const Monitor& monitor = {});

    // New values on the device for this rank's entries, with rows sorted by column and no repeats.
    void update_values_on_device(std::span<const double> values);

    int block_size() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

// What a solve with these options would find and start with.
struct Forecast {
    std::string deficiency;  // why the matrix is structurally singular; empty if it is not
    bool needs_matching = false;
    std::string preconditioner, reason;
};
Forecast forecast(const Communicator& comm, const Device& device, const RowBlock& A, const Options& options);

// The device memory that a solve needs, summed over ranks, with the preconditioner left out.
double bytes_for_solve(GlobalIndex rows, GlobalIndex entries, const Options& options);

}  // namespace krylith
