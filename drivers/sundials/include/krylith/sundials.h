/* Krylith as a linear solver for CVODE, IDA and KINSOL. docs/sundials.md is its manual. */
#ifndef KRYLITH_SUNDIALS_H
#define KRYLITH_SUNDIALS_H

#include <krylith/export.h>
#include <sundials/sundials_linearsolver.h>
#include <sunmatrix/sunmatrix_sparse.h>

#ifndef SUNDIALS_DOUBLE_PRECISION
#error "Krylith needs a SUNDIALS that was built in double precision"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* y is a serial, OpenMP or Pthreads vector, and A a square sparse matrix of its size, CSR or CSC; or y is a
 * CUDA vector, and A a cuSPARSE matrix, CSR or block-diagonal. Otherwise the result is NULL. SUNLinSolFree
 * frees it. */
KRYLITH_API SUNLinearSolver SUNLinSol_Krylith(N_Vector y, SUNMatrix A, SUNContext context);

/* As on the command line, such as "--precond ilu0 --max-iters 100". Returns 0, or less if refused. */
KRYLITH_API int SUNLinSol_KrylithSetOptions(SUNLinearSolver solver, const char* options);

/* Why the solver's latest failure happened, or "" if it has had none. For NULL, why this thread's latest
 * SUNLinSol_Krylith returned NULL. Valid until the next failure. */
KRYLITH_API const char* SUNLinSol_KrylithLastError(SUNLinearSolver solver);

/* The warnings of the latest solve that had any, one line for each, or "". Valid until the next solve. */
KRYLITH_API const char* SUNLinSol_KrylithWarnings(SUNLinearSolver solver);

#ifdef __cplusplus
}
#endif

#endif
