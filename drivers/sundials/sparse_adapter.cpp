// A general sparse matrix, by a Solver.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "adapter.hpp"

namespace krylith {
namespace {

// IDA weighs the residual as if it had the units of the unknowns. Equations with a small factor, such as a
// cell's volume, would then pass with x = 0, and IDA would take its prediction for the solution.
constexpr double least_reduction = 1e-3;
// With a large factor, IDA's tolerance is out of reach. An x this good is all that a direct solver gives.
constexpr double rounding_level = 16 * std::numeric_limits<double>::epsilon();

class SparseAdapter : public Adapter {
public:
    int iterations = 0;
    double residual_norm = 0;
    N_Vector weights = nullptr;  // the integrator's, which it changes between solves
    bool zero_guess = false;     // for one solve

    SparseAdapter(std::unique_ptr<Storage> storage, N_Vector y)
        : storage_(std::move(storage)),
          solver_({.backward_tol = 0, .estimate_error = false}),
          answer_(N_VClone(y)) {
        if (!answer_) throw std::bad_alloc();
        N_VConst(0, answer());
    }

    N_Vector answer() const { return answer_.get(); }

    // setatimes is left out on purpose. For a MATRIX_ITERATIVE solver the integrators rescale x, since the
    // matrix may date from an earlier step size. That would be wrong if the solve had used their own
    // products, which have the present step size.
    void set_operations(SUNLinearSolver_Ops ops) const override {
        ops->gettype = [](SUNLinearSolver) { return SUNLINEARSOLVER_MATRIX_ITERATIVE; };
        ops->setscalingvectors = [](SUNLinearSolver solver, N_Vector of_residual, N_Vector /*of_unknowns*/) {
            of(solver).weights = of_residual;
            return success;
        };
        ops->setzeroguess = [](SUNLinearSolver solver, sunbooleantype on) {
            of(solver).zero_guess = on != 0;
            return success;
        };
        ops->numiters = [](SUNLinearSolver solver) { return of(solver).iterations; };
        ops->resnorm = [](SUNLinearSolver solver) { return of(solver).residual_norm; };
        ops->resid = [](SUNLinearSolver solver) { return of(solver).answer(); };
    }
    void set_options(const char* options) override {
        solver_.set_options(options);
        solver_.set_options("--transpose off");  // The integrator needs J x = b, whether J is CSR or CSC.
    }

    int set_up(SUNMatrix A) override {
        is_set_up_ = false;
        storage_->check(A, N_VGetLength(answer()));
        const Entries entries = storage_->entries_of(A);
        try {
            // Adding the identity can change the pattern, and so can the caller's Jacobian.
            if (pattern_.matches(entries))
                solver_.update_values(entries.as_csr.values);
            else
                set_matrix(entries);
        } catch (const Error& refusal) {
            if (refusal.kind() != ErrorKind::input || storage_->are_finite(entries.as_csr.values)) throw;
            return fail(error, not_finite, "the Jacobian holds NaN or infinity");
        }
        is_set_up_ = true;
        return success;
    }

    // b is left as it is: KINSOL's line search reads it afterwards.
    int solve(N_Vector x, N_Vector b, double tolerance) override {
        const bool from_zero = std::exchange(zero_guess, false);
        iterations = 0;
        require(is_set_up_, "a successful SUNLinSolSetup", "come before SUNLinSolSolve");
        require(x != b, "x", "not be b");
        require(tolerance >= 0, "the tolerance", "be 0 or more");
        const std::span<double> solution = checked(x, "x"), rhs = checked(b, "b");
        const std::span<double> scale =
            weights ? checked(weights, "the scaling vector") : std::span<double>();
        if (from_zero) N_VConst(0, x);

        const double b_norm = residual_norm = weights ? N_VWL2Norm(b, weights) : std::sqrt(N_VDotProd(b, b));
        if (!std::isfinite(b_norm))
            return fail(error, not_finite, "the weighted right-hand side holds NaN or infinity");
        const double reduction = tolerance < least_reduction * b_norm ? tolerance / b_norm : least_reduction;
        const Result result = solver_.solve(rhs, solution, {.rtol = reduction, .atol = 0, .weights = scale});

        if (!result.warnings.empty()) warnings.clear();
        for (const std::string& warning : result.warnings) warnings += warning + '\n';
        iterations = result.iterations;
        residual_norm = result.relative_residual * b_norm;
        if (iterations == 0) N_VScale(1, x, answer());
        // A singular matrix can give a huge x, whose backward error is tiny too. Its residual has not fallen.
        const bool exact =
            result.backward_error <= rounding_level && result.relative_residual <= least_reduction;
        if (result.converged() || exact) return success;
        std::string why = result.explanation;
        for (const std::string& warning : result.warnings) why += "; " + warning;
        return fail(error, not_converged, why.c_str());
    }

private:
    static SparseAdapter& of(SUNLinearSolver solver) { return static_cast<SparseAdapter&>(adapter(solver)); }

    std::span<double> checked(N_Vector vector, const char* name) const {
        const std::span<double> values = storage_->values_of(vector, name);
        require(N_VGetLength(vector) == N_VGetLength(answer()), name, "be as long as y");
        return values;
    }

    void set_matrix(const Entries& entries) {
        pattern_ = {};  // so that no pattern matches, if what follows throws
        if (entries.by_rows) {
            solver_.set_matrix(entries.as_csr);
        } else {
            const auto size = static_cast<sunindextype>(entries.start.size() - 1);
            std::vector<sunindextype> column;
            column.reserve(entries.index.size());
            for (sunindextype j = 0; j < size; ++j) column.resize(entries.start[j + 1], j);
            solver_.set_matrix(Matrix::triplets(size, entries.index, column, entries.as_csr.values));
        }
        pattern_ = PatternCopy::of(entries);
    }

    struct DestroyVector {
        void operator()(N_Vector vector) const { N_VDestroy(vector); }
    };

    std::unique_ptr<Storage> storage_;
    Solver solver_;
    // After 0 iterations, IDA asks for the residual vector and takes that for x.
    std::unique_ptr<std::remove_pointer_t<N_Vector>, DestroyVector> answer_;
    bool is_set_up_ = false;
    PatternCopy pattern_;
};

}  // namespace

std::unique_ptr<Adapter> sparse_adapter(std::unique_ptr<Storage> storage, N_Vector y, SUNMatrix A) {
    storage->check(A, static_cast<sunindextype>(storage->values_of(y, "y").size()));
    return std::make_unique<SparseAdapter>(std::move(storage), y);
}

}  // namespace krylith
