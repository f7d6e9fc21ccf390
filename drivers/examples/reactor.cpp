// The start-up of a tubular reactor under CVODE. Prints the outlet and the hottest cell every 2 s, as CSV.
// Usage: reactor [krylith|klu [RTOL]]

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <cvode/cvode.h>
#include <krylith/sundials.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_klu.h>

#include "reactor_model.hpp"

int main(int argc, char** argv) {
    using namespace reactor;
    const std::string_view name = argc > 1 ? argv[1] : "krylith";
    const double rtol = argc > 2 ? std::strtod(argv[2], nullptr) : 1e-7;
    if (argc > 3 || (name != "krylith" && name != "klu") || !(rtol > 0 && rtol < 1)) {
        std::fputs("usage: reactor [krylith|klu [RTOL]], with RTOL between 0 and 1\n", stderr);
        return 2;
    }

    SUNContext context = nullptr;
    SUNContext_Create({}, &context);
    N_Vector state = N_VNew_Serial(unknowns, context);
    start(state);
    SUNMatrix J = SUNSparseMatrix(unknowns, unknowns, entries, CSR_MAT, context);
    SUNLinearSolver solver =
        name == "klu" ? SUNLinSol_KLU(state, J, context) : SUNLinSol_Krylith(state, J, context);

    void* cvode = CVodeCreate(CV_BDF, context);
    bool failed = CVodeInit(cvode, rates, 0, state) || CVodeSStolerances(cvode, rtol, rtol * 1e-3) ||
                  CVodeSetMaxNumSteps(cvode, 100000) || CVodeSetLinearSolver(cvode, solver, J) ||
                  CVodeSetJacFn(cvode, jacobian);

    std::puts("time,A,R,P,W,T,hottest");
    const double* y = N_VGetArrayPointer(state);
    for (double time = 0; time < 30 && !failed;) {
        failed = CVode(cvode, time + 2, state, &time, CV_NORMAL) < 0;
        double hottest = 0;
        for (int c = 0; c < cells; ++c) hottest = std::max(hottest, y[c * per_cell + T]);
        std::printf("%g", time);
        for (int u = 0; u < per_cell; ++u) std::printf(",%.9g", y[unknowns - per_cell + u]);
        std::printf(",%.9g\n", hottest);
    }

    long steps = 0, iterations = 0;
    CVodeGetNumSteps(cvode, &steps);
    CVodeGetNumLinIters(cvode, &iterations);
    std::fprintf(stderr, "%ld steps, %ld linear iterations\n", steps, iterations);
    if (failed && name == "krylith") std::fprintf(stderr, "%s\n", SUNLinSol_KrylithLastError(solver));

    CVodeFree(&cvode);
    SUNLinSolFree(solver);
    SUNMatDestroy(J);
    N_VDestroy(state);
    SUNContext_Free(&context);
    return failed ? 1 : 0;
}
