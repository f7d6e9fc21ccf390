#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <krylith/result.hpp>

#include "kernels/device.hpp"
#include "solver/core/field.hpp"
#include "solver/core/inertia.hpp"
#include "solver/core/settings.hpp"
#include "solver/matrix/system.hpp"
#include "solver/monitor.hpp"

namespace krylith {

struct Callbacks;
struct CheckedMatrix;
struct DeviceRows;
struct SolverState;
class Orientation;

// What one solve does otherwise than the options say.
struct SolveTerms {
    std::optional<double> rtol, atol;
    std::optional<std::span<const double>> weights;  // on the device, for the norms of b and the residual
    std::optional<int> max_iters;
    std::optional<Transpose> transpose;
    IterateObserver on_best_iterate;

    Settings laid_over(Settings options) const;
};

// One right-hand side, on the device. x holds the initial guess, and then the best iterate.
struct Column {
    std::span<const double> b;
    std::span<double> x;
    Monitor monitor;
    std::optional<double> b_norm;  // from check_vectors, which is then not called again
};

// Solves with one square matrix, on one device for each rank. Every call is collective. Under a StageWatch,
// long set-ups can be stopped; the solve is then `interrupted`.
//
// A complex matrix is solved in its real form. Its values, vectors and weights are pairs of doubles, and
// either kind of transpose is the conjugate one. Messages and results go by complex rows.
class LinearSolver {
public:
    // These two check and analyse A, and build the preconditioner.
    LinearSolver(const Communicator& comm, const Device& device, const RowBlock& A, const Options& options,
                 std::string_view more_options = "");
    LinearSolver(const Communicator& comm, const Device& device, DeviceRows A, const Settings& options);
    // This leaves the analysis to the first solve.
    LinearSolver(CheckedMatrix A, const Settings& options);
    ~LinearSolver();

    // This rank's rows, on the host. x holds the initial guess, and then the best iterate.
    Result solve(std::span<const double> b, std::span<double> x, const Monitor& monitor = {},
                 const SolveTerms& terms = {});
    Result solve_on_device(std::span<const double> b, std::span<double> x, const Monitor& monitor = {},
                           const SolveTerms& terms = {});

    // How many of `wanted` right-hand sides are best solved together next.
    int vectors_at_once(int wanted);
    // They share each pass over the matrix and the preconditioner, and the time is shared out evenly.
    std::vector<Result> solve_together(std::span<Column> columns, const SolveTerms& terms = {});

    // Refuses what solve_on_device would, and else gives the norm of b. Call it within collectively().
    double check_vectors(std::span<const double> b, std::span<const double> x, const SolveTerms& terms);

    // New values on the device for this rank's entries, with rows sorted by column and no repeats.
    void update_values_on_device(std::span<const double> values, Reuse reuse = Reuse::analysis);
    // The analysis is kept if only the rules for stopping change.
    void set_options(const Settings& options);
    // These may throw, on any rank; the solve then does on all.
    void set_callbacks(const Callbacks& callbacks);
    // A hint, on the host: any whole number for each of this rank's rows, the same for those of one field.
    void set_fields(std::span<const double> labels);
    // Another: each row's point, with all the first coordinates first.
    void set_coordinates(int dimensions, std::span<const double> coordinates);

    // Connected, with a profile that may be enabled.
    const Communicator& comm() const;
    int block_size() const;
    // Of the present values, if the preconditioner in use has found it.
    std::optional<Inertia> inertia() const;
    // y = M x on the device, with the preconditioner in use, which is built if need be.
    void precondition(std::span<const double> x, std::span<double> y, Transpose transpose);
    // The Krylov method in use.
    Method method() const;
    // As in GraphShape, if the choice of a preconditioner looked at that.
    GlobalIndex independent_rows() const;
    // Those that the preconditioner in use treats apart.
    std::vector<Field> fields() const;
    RowBlock rows_on_host() const;

private:
    void require_real(const char* hint) const;
    Orientation& orient(Transpose transpose);

    std::unique_ptr<SolverState> state_;
};

// take_in, on the transport and with the arithmetic that the options ask for.
CheckedMatrix take_in_for(const Communicator& comm, const Device& device, DeviceRows A,
                          const Options& options);

// For a right-hand side that an interrupted run did not come to.
Result untried(const Result& previous);

}  // namespace krylith
