// Stiff kinetics in many cells at once, under CVODE on a GPU: a radical polymerisation with an inhibitor, at
// a different temperature in each cell. `qr` takes SUNDIALS's own batched solver instead. Usage: kinetics
// [krylith|qr [CELLS]]

#define DISABLE_CUSOLVER_DEPRECATED  // the batched QR is still what SUNDIALS offers

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string_view>
#include <vector>

#include <cvode/cvode.h>
#include <krylith/sundials.h>
#include <nvector/nvector_cuda.h>
#include <sunlinsol/sunlinsol_cusolversp_batchqr.h>
#include <sunmatrix/sunmatrix_cusparse.h>

namespace {

// Radicals of each length follow the named species.
enum Species { initiator, monomer, inhibitor, dead_chains, shortest, species = 32 };
constexpr int none = -1;

// reactant + partner -> yield product, at the rate k exp(-activation (1/T - 1/350)) times their amounts.
struct Reaction {
    int reactant, partner, product;
    double yield, k, activation;
};
constexpr int reactions = 1 + 2 * (species - shortest);

__host__ __device__ Reaction reaction(int number) {
    if (number == 0) return {initiator, none, shortest, 2, 1e-3, 15000};
    const int radical = shortest + (number - 1) / 2;
    if (number % 2 == 0) return {radical, inhibitor, dead_chains, 1, 1e6, 1000};
    return {radical, monomer, radical + 1 < species ? radical + 1 : dead_chains, 1, 1e4, 3000};
}

// take(species, how much of it one reaction makes)
template <class Take>
__host__ __device__ void for_each_change(const Reaction& r, const Take& take) {
    take(r.reactant, -1.0);
    if (r.partner != none) take(r.partner, -1.0);
    take(r.product, r.yield);
}

__device__ double rate_constant(const Reaction& r, int cell, int cells) {
    return r.k * exp(-r.activation * (1 / (330 + 40.0 * cell / cells) - 1 / 350.0));
}

__global__ void rates_kernel(int cells, const double* state, double* derivative) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= cells) return;
    const double* y = state + std::size_t(cell) * species;
    double dy[species] = {};
    for (int number = 0; number < reactions; ++number) {
        const Reaction r = reaction(number);
        const double rate =
            rate_constant(r, cell, cells) * y[r.reactant] * (r.partner == none ? 1 : y[r.partner]);
        for_each_change(r, [&](int i, double made) { dy[i] += made * rate; });
    }
    for (int i = 0; i < species; ++i) derivative[std::size_t(cell) * species + i] = dy[i];
}

__global__ void jacobian_kernel(int cells, const double* state, const int* row_start, const int* column,
                                double* values) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= cells) return;
    const double* y = state + std::size_t(cell) * species;
    double* block = values + std::size_t(cell) * row_start[species];
    const auto add = [&](int i, int j, double value) {
        int p = row_start[i];
        while (column[p] != j) ++p;
        block[p] += value;
    };
    for (int number = 0; number < reactions; ++number) {
        const Reaction r = reaction(number);
        const double k = rate_constant(r, cell, cells);
        for_each_change(r, [&](int i, double made) {
            add(i, r.reactant, made * k * (r.partner == none ? 1 : y[r.partner]));
            if (r.partner != none) add(i, r.partner, made * k * y[r.reactant]);
        });
    }
}

int rates(double, N_Vector y, N_Vector dy, void*) {
    const int cells = N_VGetLength(y) / species;
    rates_kernel<<<(cells + 127) / 128, 128>>>(cells, N_VGetDeviceArrayPointer(y),
                                               N_VGetDeviceArrayPointer(dy));
    return cudaGetLastError() == cudaSuccess ? 0 : -1;
}

int jacobian(double, N_Vector y, N_Vector, SUNMatrix J, void*, N_Vector, N_Vector, N_Vector) {
    const int cells = N_VGetLength(y) / species;
    jacobian_kernel<<<(cells + 127) / 128, 128>>>(
        cells, N_VGetDeviceArrayPointer(y), SUNMatrix_cuSparse_IndexPointers(J),
        SUNMatrix_cuSparse_IndexValues(J), SUNMatrix_cuSparse_Data(J));
    return cudaGetLastError() == cudaSuccess ? 0 : -1;
}

SUNMatrix jacobian_matrix(int cells, cusparseHandle_t cusparse, SUNContext context) {
    std::vector<std::set<int>> rows(species);
    for (int number = 0; number < reactions; ++number) {
        const Reaction r = reaction(number);
        for_each_change(r, [&](int i, double) {
            rows[i].insert({i, r.reactant, r.partner == none ? i : r.partner});
        });
    }
    std::vector<int> row_start{0}, column;
    for (const std::set<int>& row : rows) {
        column.insert(column.end(), row.begin(), row.end());
        row_start.push_back(static_cast<int>(column.size()));
    }
    SUNMatrix J =
        SUNMatrix_cuSparse_NewBlockCSR(cells, species, species, row_start.back(), cusparse, context);
    SUNMatrix_cuSparse_SetFixedPattern(J, SUNTRUE);
    SUNMatrix_cuSparse_CopyToDevice(J, nullptr, row_start.data(), column.data());
    return J;
}

double now() {
    cudaDeviceSynchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Puts a clock round the solver's set-up and solve.
double seconds_in_solver = 0;
template <class... Arguments>
void time_calls(int (*&operation)(Arguments...)) {
    static const auto original = operation;
    operation = [](Arguments... arguments) {
        const double start = now();
        const int flag = original(arguments...);
        seconds_in_solver += now() - start;
        return flag;
    };
}

}  // namespace

int main(int argc, char** argv) {
    const std::string_view name = argc > 1 ? argv[1] : "krylith";
    const int cells = argc > 2 ? std::atoi(argv[2]) : 100'000;
    if (argc > 3 || (name != "krylith" && name != "qr") || cells < 1 || cells > 5'000'000) {
        std::fputs("usage: kinetics [krylith|qr [CELLS]], with 1 to 5000000 cells\n", stderr);
        return 2;
    }
    cusparseHandle_t cusparse = nullptr;
    cusolverSpHandle_t cusolver = nullptr;
    if (cusparseCreate(&cusparse) != CUSPARSE_STATUS_SUCCESS ||
        cusolverSpCreate(&cusolver) != CUSOLVER_STATUS_SUCCESS) {
        std::fputs("kinetics needs a GPU\n", stderr);
        return 3;
    }

    SUNContext context = nullptr;
    SUNContext_Create({}, &context);
    N_Vector state = N_VNew_Cuda(cells * species, context);
    double* y = N_VGetHostArrayPointer_Cuda(state);
    const double feed[species] = {0.05, 8, 0.2};
    for (int i = 0; i < cells * species; ++i) y[i] = feed[i % species];
    N_VCopyToDevice_Cuda(state);
    SUNMatrix J = jacobian_matrix(cells, cusparse, context);
    SUNLinearSolver solver = name == "qr" ? SUNLinSol_cuSolverSp_batchQR(state, J, cusolver, context)
                                          : SUNLinSol_Krylith(state, J, context);
    time_calls(solver->ops->setup);
    time_calls(solver->ops->solve);

    void* cvode = CVodeCreate(CV_BDF, context);
    const double start = now();
    double time = 0;
    const bool failed = CVodeInit(cvode, rates, 0, state) || CVodeSStolerances(cvode, 1e-7, 1e-16) ||
                        CVodeSetMaxNumSteps(cvode, 100000) || CVodeSetLinearSolver(cvode, solver, J) ||
                        CVodeSetJacFn(cvode, jacobian) || CVode(cvode, 1000, state, &time, CV_NORMAL) < 0;
    const double seconds = now() - start;
    if (failed && name == "krylith") std::fprintf(stderr, "%s\n", SUNLinSol_KrylithLastError(solver));

    N_VCopyFromDevice_Cuda(state);
    long steps = 0;
    CVodeGetNumSteps(cvode, &steps);
    std::printf("monomer left after %g s: %.6f in the coldest cell, and %.6f in the hottest\n", time,
                y[monomer], y[(cells - 1) * species + monomer]);
    std::printf("%ld steps in %.3f s, of which %.3f s in the linear solver\n", steps, seconds,
                seconds_in_solver);

    CVodeFree(&cvode);
    SUNLinSolFree(solver);
    SUNMatDestroy(J);
    N_VDestroy(state);
    SUNContext_Free(&context);
    cusolverSpDestroy(cusolver);
    cusparseDestroy(cusparse);
    return failed ? 1 : 0;
}
