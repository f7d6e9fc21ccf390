#include "adapter.hpp"

namespace krylith {
namespace {

thread_local Message creation_error{};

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

class HostStorage : public Storage {
public:
    std::span<double> values_of(N_Vector vector, const char* name) const override {
        require(vector != nullptr, name, "not be NULL");
        const N_Vector_ID id = N_VGetVectorID(vector);
        require(id == SUNDIALS_NVEC_SERIAL || id == SUNDIALS_NVEC_OPENMP || id == SUNDIALS_NVEC_PTHREADS,
                name, "be a serial, OpenMP or Pthreads vector");
        require(N_VGetArrayPointer(vector) != nullptr, name, "hold values");
        return {N_VGetArrayPointer(vector), static_cast<std::size_t>(N_VGetLength(vector))};
    }

    void check(SUNMatrix A, sunindextype rows) const override {
        require(A != nullptr && SUNMatGetID(A) == SUNMATRIX_SPARSE, "A", "be a matrix from SUNSparseMatrix");
        require_square(SUNSparseMatrix_Rows(A), SUNSparseMatrix_Columns(A), rows);
    }

    Entries entries_of(SUNMatrix A) override {
        const std::span<const sunindextype> start(SUNSparseMatrix_IndexPointers(A),
                                                  SUNSparseMatrix_NP(A) + 1);
        const std::span<const sunindextype> index(SUNSparseMatrix_IndexValues(A),
                                                  entries_in_use(start, SUNSparseMatrix_NNZ(A)));
        return {SUNSparseMatrix_SparseType(A) == CSR_MAT, start, index,
                Matrix::csr(start, index, {SUNSparseMatrix_Data(A), index.size()})};
    }

    bool are_finite(std::span<const double> values) const override { return all_finite(values); }
};

std::unique_ptr<Adapter> adapter_for(N_Vector y, SUNMatrix A) {
    if (y == nullptr || N_VGetVectorID(y) != SUNDIALS_NVEC_CUDA)
        return sparse_adapter(std::make_unique<HostStorage>(), y, A);
#ifdef KRYLITH_SUNDIALS_HAS_CUDA
    return cuda_adapter(y, A);
#else
    throw Error(ErrorKind::input,
                "y is a CUDA vector, but Krylith was built without CUDA or against a SUNDIALS that has none");
#endif
}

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

void set_operations(SUNLinearSolver_Ops ops) {
    ops->getid = [](SUNLinearSolver) { return SUNLINEARSOLVER_CUSTOM; };
    ops->setup = [](SUNLinearSolver solver, SUNMatrix A) {
        return run(solver, [&] { return adapter(solver).set_up(A); });
    };
    ops->solve = [](SUNLinearSolver solver, SUNMatrix, N_Vector x, N_Vector b, double tolerance) {
        return run(solver, [&] { return adapter(solver).solve(x, b, tolerance); });
    };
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
        std::unique_ptr<Adapter> content = adapter_for(y, A);
        solver = SUNLinSolNewEmpty(context);
        if (solver == nullptr) throw std::bad_alloc();
        set_operations(solver->ops);
        content->set_operations(solver->ops);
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
