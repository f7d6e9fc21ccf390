#pragma once

#include <memory>
#include <optional>
#include <string>

#include <krylith/result.hpp>

#include "solver/krylov/restarts.hpp"
#include "solver/precond/policy.hpp"
#include "solver/precond/preconditioner.hpp"

namespace krylith {

// One choice, built: the prepared system, its preconditioner and the workspace to iterate with.
class Attempt {
public:
    Attempt(CheckedMatrix& A, const Diagonal& diagonal, const Choice& choice, const Options& options);

    Precond kind() const { return kind_; }
    // Why it cannot be used; empty if it can.
    const std::string& flaw() const { return flaw_; }
    const std::string& deficiency() const { return preparation_.deficiency; }
    // Whether matching or exact factors have shown the matrix to be singular.
    bool found_singular() const { return zero_pivot_ || !deficiency().empty(); }

    Cycles cycles() {
        return {preparation_.system, *method_, residual_.empty() ? method_->residual() : residual_};
    }
    // Takes A's new values, and says whether it could.
    bool refresh(const CheckedMatrix& A);
    // Fills in what was used, and its warnings.
    void describe(Result& result) const;

private:
    void build_preconditioner(const CheckedMatrix& A, const Choice& choice, const Options& options);
    void build_multigrid(int block_size, const Choice& choice);
    void build_exact_lu(const Choice& choice, const Options& options);

    Precond kind_;
    Preparation preparation_;
    std::unique_ptr<Preconditioner<double>> M_;
    std::unique_ptr<KrylovMethod<double>> method_;
    Array<double> residual_;  // the user's, if that is not the one that the method starts from
    std::string flaw_;
    bool zero_pivot_ = false;
    double fill_ = 0, imbalance_ = 1;
    GlobalIndex halo_ = 0;
};

// A longer cycle than the rows or the iteration limit would only hold memory.
int usable_restart(int restart, GlobalIndex rows, int max_iters);

}  // namespace krylith
