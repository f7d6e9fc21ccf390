#include <krylith/krylith.h>
#include <math.h>
#include <stdio.h>

int main(void) {
    const int row_start[] = {0, 2, 4}, column[] = {0, 1, 0, 1};
    const double values[] = {4, 1, 2, 3}, b[] = {6, 8};
    double x[2] = {0, 0};
    const int status = krylith_solve_csr(2, row_start, column, values, 0, b, x, NULL);
    printf("C: x = %g, %g\n", x[0], x[1]);
    return status == KRYLITH_OK && fabs(x[0] - 1) + fabs(x[1] - 2) < 1e-7 ? 0 : 1;
}
