#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <limits>
#include <utility>

#include <krylith/krylith.hpp>
#include <krylith/sundials.h>

namespace krylith {
namespace {

// CVODE and IDA take a code that they do not list for success. They list all of these.
constexpr int success = 0;
constexpr int not_converged = SUNLS_CONV_FAIL;      // they try again, with a new Jacobian or a shorter step
constexpr int not_finite = SUNLS_PACKAGE_FAIL_REC;  // likewise
#if SUNDIALS_VERSION_MAJOR >= 7
constexpr int bad_input = SUN_ERR_ARG_INCOMPATIBLE, machine_failed = SUN_ERR_EXT_FAIL;
#else
constexpr int bad_input = SUNLS_ILL_INPUT, machine_failed = SUNLS_PACKAGE_FAIL_UNREC;
#endif

// IDA weighs the residual as if it had the units of the unknowns. Equations with a small factor, such as a
// cell's volume, would then pass with x = 0, and IDA would take its prediction for the solution.
constexpr double least_reduction = 1e-3;
// With a large factor, IDA's tolerance is out of reach. An x this good is all that a direct solver gives.
constexpr double rounding_level = 16 * std::numeric_limits<double>::epsilon();

// Of fixed size, since it must also say that memory has run out.
using Message = std::array<char, 1024>;
thread_local Message creation_error{};

int fail(Message& message, int code, const char* text) {
    std::snprintf(message.data(), message.size(), "%s", text);
    return code;
}

template <class Call>
int guarded(Message& message, Call call) noexcept {
    try {
        return call();
    } catch (const Error& error) {
        return fail(message, error.kind() == ErrorKind::input ? bad_input : machine_failed, error.what());
    } catch (const std::exception& error) {
        return fail(message, machine_failed, error.what());
    }
}

void require(bool condition, const char* name, const char* demand) {
    if (!condition) throw Error(ErrorKind::input, std::string(name) + " must " + demand);
}

std::span<double> values_of(N_Vector vector, const char* name) {
    require(vector != nullptr, name, "not be NULL");
    const N_Vector_ID id = N_VGetVectorID(vector);
    require(id == SUNDIALS_NVEC_SERIAL || id == SUNDIALS_NVEC_OPENMP || id == SUNDIALS_NVEC_PTHREADS, name,
            "be a serial, OpenMP or Pthreads vector");
    require(N_VGetArrayPointer(vector) != nullptr, name, "hold values");
    return {N_VGetArrayPointer(vector), static_cast<std::size_t>(N_VGetLength(vector))};
}

void check_matrix(SUNMatrix A, sunindextype rows) {
    require(A != nullptr && SUNMatGetID(A) == SUNMATRIX_SPARSE, "A", "be a matrix from SUNSparseMatrix");
    if (SUNSparseMatrix_Rows(A) != rows || SUNSparseMatrix_Columns(A) != rows)
        throw Error(ErrorKind::input, "A is " + std::to_string(SUNSparseMatrix_Rows(A)) + " by " +
                                          std::to_string(SUNSparseMatrix_Columns(A)) + ", but y has " +
                                          std::to_string(rows) + " values");
}

// A view of the part of a sparse matrix's arrays that is in use.
struct Entries {
    bool by_rows;
    std::span<const sunindextype> start, index;
    std::span<const double> values;

    explicit Entries(SUNMatrix A)
        : by_rows(SUNSparseMatrix_SparseType(A) == CSR_MAT),
          start(SUNSparseMatrix_IndexPointers(A), SUNSparseMatrix_NP(A) + 1) {
        require(start.front() == 0 && std::ranges::is_sorted(start) && start.back() <= SUNSparseMatrix_NNZ(A),
                "A's index pointers", "rise from 0 to at most the entries that A has room for");
        index = {SUNSparseMatrix_IndexValues(A), static_cast<std::size_t>(start.back())};
        values = {SUNSparseMatrix_Data(A), index.size()};
    }
};

class Adapter {
public:
    Message error{};
    std::string warnings;  // outlast later solves, since an integrator makes many before its caller can look
    int last_flag = success;
    int iterations = 0;
    double residual_norm = 0;
    N_Vector weights = nullptr;  // the integrator's, which it changes between solves
    bool zero_guess = false;     // for one solve

    explicit Adapter(N_Vector y)
        : solver_({.backward_tol = 0, .estimate_error = false}), answer_(N_VClone(y)) {
        if (!answer_) throw std::bad_alloc();
        N_VConst(0, answer());
    }

    N_Vector answer() const { return answer_.get(); }
    void set_options(const char* options) { solver_.set_options(options); }

    int set_up(SUNMatrix A) {
        is_set_up_ = false;
        check_matrix(A, N_VGetLength(answer()));
        const Entries entries(A);
        if (!std::ranges::all_of(entries.values, [](double value) { return std::isfinite(value); }))
            return fail(error, not_finite, "the Jacobian holds NaN or infinity");
        // Adding the identity can change the pattern, and so can the caller's Jacobian.
        if (entries.by_rows == by_rows_ && std::ranges::equal(entries.start, start_) &&
            std::ranges::equal(entries.index, index_))
            solver_.update_values(entries.values);
        else
            set_matrix(entries);
        is_set_up_ = true;
        return success;
    }

    // b is left as it is: KINSOL's line search reads it afterwards.
    int solve(N_Vector x, N_Vector b, double tolerance) {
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
    std::span<double> checked(N_Vector vector, const char* name) const {
        const std::span<double> values = values_of(vector, name);
        require(N_VGetLength(vector) == N_VGetLength(answer()), name, "be as long as y");
        return values;
    }

    void set_matrix(const Entries& entries) {
        start_.clear();  // so that no pattern matches, if what follows throws
        if (entries.by_rows) {
            solver_.set_matrix(Matrix::csr(entries.start, entries.index, entries.values));
        } else {
            const auto size = static_cast<sunindextype>(entries.start.size() - 1);
            std::vector<sunindextype> column;
            column.reserve(entries.index.size());
            for (sunindextype j = 0; j < size; ++j) column.resize(entries.start[j + 1], j);
            solver_.set_matrix(Matrix::triplets(size, entries.index, column, entries.values));
        }
        by_rows_ = entries.by_rows;
        index_.assign(entries.index.begin(), entries.index.end());
        start_.assign(entries.start.begin(), entries.start.end());
    }

    struct DestroyVector {
        void operator()(N_Vector vector) const { N_VDestroy(vector); }
    };

    Solver solver_;
    // After 0 iterations, IDA asks for the residual vector and takes that for x.
    std::unique_ptr<std::remove_pointer_t<N_Vector>, DestroyVector> answer_;
    bool is_set_up_ = false, by_rows_ = true;
    std::vector<sunindextype> start_, index_;
};

Adapter& adapter(SUNLinearSolver solver) { return *static_cast<Adapter*>(solver->content); }

template <class Call>
int run(SUNLinearSolver solver, Call call) {
    return adapter(solver).last_flag = guarded(adapter(solver).error, call);
}

int destroy(SUNLinearSolver solver) {
    delete &adapter(solver);
    SUNLinSolFreeEmpty(solver);
    return success;
}

bool is_krylith(SUNLinearSolver solver) { return solver != nullptr && solver->ops->free == destroy; }

// There is no setatimes. With this type the integrators correct x for a matrix made with an earlier step
// size, which would be wrong if the products were those of the present one.
void set_operations(SUNLinearSolver_Ops ops) {
    ops->gettype = [](SUNLinearSolver) { return SUNLINEARSOLVER_MATRIX_ITERATIVE; };
    ops->getid = [](SUNLinearSolver) { return SUNLINEARSOLVER_CUSTOM; };
    ops->setscalingvectors = [](SUNLinearSolver solver, N_Vector of_residual, N_Vector /*of_unknowns*/) {
        adapter(solver).weights = of_residual;
        return success;
    };
    ops->setzeroguess = [](SUNLinearSolver solver, sunbooleantype on) {
        adapter(solver).zero_guess = on != 0;
        return success;
    };
    ops->setup = [](SUNLinearSolver solver, SUNMatrix A) {
        return run(solver, [&] { return adapter(solver).set_up(A); });
    };
    ops->solve = [](SUNLinearSolver solver, SUNMatrix, N_Vector x, N_Vector b, double tolerance) {
        return run(solver, [&] { return adapter(solver).solve(x, b, tolerance); });
    };
    ops->numiters = [](SUNLinearSolver solver) { return adapter(solver).iterations; };
    ops->resnorm = [](SUNLinearSolver solver) { return adapter(solver).residual_norm; };
    ops->resid = [](SUNLinearSolver solver) { return adapter(solver).answer(); };
    ops->lastflag = [](SUNLinearSolver solver) -> sunindextype { return adapter(solver).last_flag; };
    ops->free = destroy;
}

}  // namespace
}  // namespace krylith

using namespace krylith;

SUNLinearSolver SUNLinSol_Krylith(N_Vector y, SUNMatrix A, SUNContext context) {
    SUNLinearSolver solver = nullptr;
    guarded(creation_error, [&] {
        require(context != nullptr, "the context", "not be NULL");
        check_matrix(A, static_cast<sunindextype>(values_of(y, "y").size()));
        auto content = std::make_unique<Adapter>(y);
        solver = SUNLinSolNewEmpty(context);
        if (solver == nullptr) throw std::bad_alloc();
        set_operations(solver->ops);
        solver->content = content.release();
        return success;
    });
    return solver;
}

int SUNLinSol_KrylithSetOptions(SUNLinearSolver solver, const char* options) {
    if (!is_krylith(solver)) return bad_input;
    return run(solver, [&] {
        require(options != nullptr, "the options", "not be NULL");
        adapter(solver).set_options(options);
        return success;
    });
}

const char* SUNLinSol_KrylithLastError(SUNLinearSolver solver) {
    if (solver == nullptr) return creation_error.data();
    return is_krylith(solver) ? adapter(solver).error.data() : "this solver is not from SUNLinSol_Krylith";
}

const char* SUNLinSol_KrylithWarnings(SUNLinearSolver solver) {
    return is_krylith(solver) ? adapter(solver).warnings.c_str() : "";
}
