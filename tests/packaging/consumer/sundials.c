#include <krylith/sundials.h>
#include <math.h>
#include <nvector/nvector_serial.h>
#include <stdio.h>

int main(void) {
    SUNContext context;
    SUNContext_Create(0, &context);
    N_Vector x = N_VNew_Serial(2, context), b = N_VNew_Serial(2, context);
    N_VConst(0, x);
    N_VConst(1, b);
    SUNMatrix A = SUNSparseMatrix(2, 2, 2, CSC_MAT, context);
    for (int i = 0; i < 2; ++i) {
        SM_INDEXPTRS_S(A)[i + 1] = i + 1;
        SM_INDEXVALS_S(A)[i] = i;
        SM_DATA_S(A)[i] = 1.0 / (i + 1);
    }
    SUNLinearSolver solver = SUNLinSol_Krylith(x, A, context);
    if (!solver || SUNLinSolSetup(solver, A) || SUNLinSolSolve(solver, A, x, b, 1e-10)) return 1;
    printf("SUNDIALS: x = %g, %g\n", NV_Ith_S(x, 0), NV_Ith_S(x, 1));
    return fabs(NV_Ith_S(x, 0) - 1) + fabs(NV_Ith_S(x, 1) - 2) < 1e-7 ? 0 : 1;
}
