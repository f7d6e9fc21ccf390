#pragma once

#include <memory>
#include <optional>
#include <string>

#include <krylith/result.hpp>

#include "solver/callbacks.hpp"
#include "solver/krylov/restarts.hpp"
#include "solver/precond/policy.hpp"
#include "solver/precond/preconditioner.hpp"

namespace krylith {

// One choice, built: the prepared system, its preconditioner and the workspace to iterate with.
class Attempt {
public:
    Attempt(CheckedMatrix& A, const Diagonal& diagonal, const Choice& choice, const Options& options,
            const Callbacks& callbacks = {});

    Precond kind() const { return kind_; }
    // Why it cannot be used; empty if it can.
    const std::string& flaw() const { return flaw_; }
    const std::string& deficiency() const { return preparation_.deficiency; }
    // Whether matching or exact factors have shown the matrix to be singular.
    bool found_singular() const { return zero_pivot_ || !deficiency().empty(); }

    Cycles cycles() {
        const WorkingSystem& system = preparation_.system;
        return {system, *method_, system.is_as_given() ? method_->residual() : residual_};
    }
    // These two take A's new values, first into the working system and then into the preconditioner. If they
    // cannot, the attempt is of no more use.
    bool follow(const CheckedMatrix& A);
    bool refresh(const CheckedMatrix& A);
    bool has_new_pivots() const { return M_ && M_->has_new_pivots(); }
    // The work of a refresh, in iterations.
    double refresh_cost() const { return refresh_cost_; }
    // Fills in what was used, and its warnings.
    void describe(Result& result) const;

private:
    void build_preconditioner(const CheckedMatrix& A, const Choice& choice, const Options& options);
    void build_multigrid(const CheckedMatrix& A, const Choice& choice, const Options& options);
    void build_exact_lu(const Choice& choice, const Options& options);
    double largest_working_entry(const CheckedMatrix& A) const;
    bool has_unstable_factors();

    Precond kind_;
    bool matched_, is_callers_;
    double largest_;  // of A's entries, at the analysis
    Preparation preparation_;
    std::unique_ptr<Preconditioner<double>> M_;
    std::unique_ptr<KrylovMethod<double>> method_;
    Array<double> residual_;  // the user's, if that is not the one that the method starts from
    std::string flaw_;
    bool zero_pivot_ = false;
    double fill_ = 0, imbalance_ = 1, refresh_cost_ = 0;
    GlobalIndex halo_ = 0;
};

// A longer cycle than the rows or the iteration limit would only hold memory.
int usable_restart(int restart, GlobalIndex rows, int max_iters);

}  // namespace krylith
