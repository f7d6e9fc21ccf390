#pragma once

#include <array>
#include <memory>

#include "solver/callbacks.hpp"
#include "solver/core/preconditioner.hpp"
#include "solver/krylov/restarts.hpp"

namespace krylith {

class Transformed;

// A preconditioner in use, with the Krylov method around it. Calls are collective unless they are const.
class Attempt {
public:
    Attempt(CheckedMatrix& A, std::unique_ptr<Preconditioner<double>> M, int restart, const Options& options,
            const Callbacks& callbacks);

    // Gets ready to solve with A, or with its transpose if that is given.
    void prepare(DistributedMatrix<double>* transposed);
    // How many of `wanted` right-hand sides there is memory to iterate on together.
    int affordable_lanes(int wanted);
    // After prepare(): allocates lanes for up to `wanted` right-hand sides, and returns how many it got.
    int make_room(Transpose transpose, int wanted);
    Corrector corrector(Transpose transpose);
    // For iterative refinement of `lanes` right-hand sides, in the system as given. Empty if there is no
    // memory for it.
    std::optional<Corrector> refinement(DistributedMatrix<double>& A, Transpose transpose, int lanes);

    // After prepare(): y = M x, in the system as given.
    void precondition(std::span<const double> x, std::span<double> y, Transpose transpose);
    // After the options have named another Krylov method. Then comes prepare().
    void forget_method() {
        workspaces_ = {};
        lanes_granted_ = 1;
    }

    // Takes A's new values into the working system. If this or refresh() returns false, the attempt is of no
    // more use.
    bool follow_values();
    // After follow_values(), one of these two: a cheap adjustment of a preconditioner that is kept, or a
    // refresh.
    void lean_towards_values();
    bool refresh(const Problem<double>& problem);
    std::optional<Inertia> inertia() const { return M_->inertia(); }
    std::vector<Field> fields() const { return M_->fields(); }
    bool has_new_pivots() const { return M_->has_new_pivots(); }
    // The work of a refresh, in iterations.
    double refresh_cost() const { return refresh_cost_; }
    // Fills in what was used, and its warnings.
    void describe(Result& result) const;

private:
    struct Workspace {
        std::unique_ptr<KrylovMethod<double>> method;
        MultiArray<double> residuals;  // the user's, if those are not the ones that the method starts from
        std::unique_ptr<KrylovMethod<double>> refinement;
    };

    WorkingSystem& system(Transpose transpose);
    Workspace& workspace(Transpose transpose) { return workspaces_[static_cast<int>(transpose)]; }
    void favour_residuals(bool is_on);
    void make_workspace(Transpose transpose);
    bool try_to_allocate(Transpose transpose, const std::function<void()>& allocate);
    void note_new_values();

    CheckedMatrix& A_;
    const Options& options_;
    const Callbacks& callbacks_;
    int restart_;
    int lanes_granted_ = 1;
    double largest_;  // of A's entries, at the analysis
    std::unique_ptr<Preconditioner<double>> M_;
    Transformed* transformed_;       // M, if it is one
    Preconditioner<double>* inner_;  // what is applied to the working system
    WorkingSystem as_given_;
    std::optional<WorkingSystem> transposed_as_given_;
    std::array<Workspace, 2> workspaces_;  // for A and for its transpose, each made when first needed
    bool is_transpose_current_ = false;
    double fill_ = 0, imbalance_ = 1, refresh_cost_ = 0;
    GlobalIndex halo_ = 0;
};

}  // namespace krylith
