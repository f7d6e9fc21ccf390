#pragma once

#include <optional>
#include <vector>

#include <krylith/krylith.hpp>

#include "drivers/petsc/calls.hpp"

namespace krylith::petsc {

// A Solver that follows a PETSc matrix through its changes: what the KSP and the PC share. Calls are
// collective.
class Follower {
public:
    // `defaults` go under the user's options.
    explicit Follower(const char* defaults = "") : defaults_(defaults) {}

    // From PETSc's database, such as -ksp_krylith_options "--precond amg". True if they have changed.
    bool read_options(PetscObject owner, const char* name);
    void forget_matrix();
    // False if the matrix holds NaN or infinity. `options` are PETSc's own, for this solve.
    bool follow(Mat A, bool keeps_preconditioner, const std::string& options = "");

    Result solve(Vec b, Vec x, bool transposed, const Tolerance& tolerance = {});
    Solver& solver() { return solver_; }
    void view(PetscViewer viewer) const;
    // The explanation and the warnings of the last solve, a line for each.
    std::string remarks() const;

private:
    struct MatrixState {
        PetscObjectId id;
        PetscObjectState pattern;
        std::size_t values;
    };

    void take(Mat A, bool has_same_pattern, bool keeps_preconditioner, const std::string& options);

    Solver solver_;
    std::string defaults_, users_, in_force_;
    std::optional<MatrixState> state_;
    std::optional<std::size_t> pattern_hash_;
    std::optional<Result> last_;
};

}  // namespace krylith::petsc
