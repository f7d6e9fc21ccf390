/* Krylith's C interface. docs/c.md is its manual. */
#ifndef KRYLITH_H
#define KRYLITH_H

#include <krylith/export.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

typedef struct krylith_solver krylith_solver;
typedef struct krylith_batch krylith_batch;

/* What every function that can fail returns. Above zero, a solve ended without converging, and x holds its
 * best iterate. Below zero, the call was refused, and the solver is still usable. */
enum {
    KRYLITH_OK = 0,
    KRYLITH_MAX_ITERATIONS = 1,
    KRYLITH_STAGNATED = 2,
    KRYLITH_BREAKDOWN = 3,
    KRYLITH_INTERRUPTED = 4,
    KRYLITH_BAD_INPUT = -1,
    KRYLITH_MACHINE_ERROR = -2
};

/* What krylith_update_values keeps. The analysis is the part of the set-up that depends on the pattern and on
 * rough values, such as matching and ordering. */
enum {
    KRYLITH_REUSE_AUTO = 0,
    KRYLITH_REUSE_PRECONDITIONER = 1,
    KRYLITH_REUSE_ANALYSIS = 2,
    KRYLITH_REUSE_NOTHING = 3
};

/* Sets y from x, which both hold `rows` values. Anything but 0 ends the solve with an error. */
typedef int (*krylith_apply)(void* context, int64_t rows, const double* x, double* y);
/* Called after each iteration. Anything but 0 ends the solve as interrupted. */
typedef int (*krylith_monitor)(void* context, int iteration, double relative_residual);

/* NOLINTEND(modernize-use-using) */

KRYLITH_API const char* krylith_version(void);
/* GPU memory that solvers have freed is kept for later ones. This returns it to the driver. */
KRYLITH_API int krylith_release_memory(void);
/* The message of this thread's latest status other than KRYLITH_OK. Valid until the next such status. */
KRYLITH_API const char* krylith_last_error(void);
/* The warnings of this thread's latest solve, one line for each. Valid until its next solve. */
KRYLITH_API const char* krylith_last_warnings(void);

/* One solve from x = 0, with no MPI. `base` is 0 or 1; `options` is as on the command line, such as
 * "--rtol 1e-10", or NULL. x may be b. Look at krylith_last_warnings even after KRYLITH_OK. */
KRYLITH_API int krylith_solve_csr(int rows, const int* row_start, const int* column, const double* values,
                                  int base, const double* b, double* x, const char* options);

KRYLITH_API int krylith_create(krylith_solver** solver);
KRYLITH_API void krylith_destroy(krylith_solver* solver);

/* Call the next three before setting the matrix. `comm` is a Fortran handle: MPI_Comm_c2f(comm) in C. From
 * this call on, krylith_destroy and every function that returns a status are collective, and the status is
 * the same on every rank. */
KRYLITH_API int krylith_set_communicator(krylith_solver* solver, int comm);
/* All arrays are then in the current GPU's memory, and are filled and used on this cudaStream_t. */
KRYLITH_API int krylith_use_gpu_arrays(krylith_solver* solver, void* stream);
/* Every value of the matrix and of a vector is then two doubles, as in double _Complex. `rows` and `entries`
 * still count complex values, not doubles. */
KRYLITH_API int krylith_use_complex(krylith_solver* solver);

/* As on the command line, such as "--rtol 1e-10 --precond ilut". */
KRYLITH_API int krylith_set_options(krylith_solver* solver, const char* options);

/* This rank's rows, with global numbers counted from `base`, in integers of `index_bits`: 32 or 64. */
KRYLITH_API int krylith_set_csr(krylith_solver* solver, int64_t rows, int64_t entries, const void* row_start,
                                const void* column, const double* values, int index_bits, int base);
KRYLITH_API int krylith_set_triplets(krylith_solver* solver, int64_t rows, int64_t entries, const void* row,
                                     const void* column, const double* values, int index_bits, int base);
KRYLITH_API int krylith_update_values(krylith_solver* solver, int64_t entries, const double* values,
                                      int reuse);

/* Optional hints on the matrix that is set, always in host memory: a label for each row, the same for those
 * of one field; and a point for each row, one point after another. */
KRYLITH_API int krylith_set_fields(krylith_solver* solver, int64_t rows, const int* labels);
KRYLITH_API int krylith_set_coordinates(krylith_solver* solver, int64_t rows, int dimensions,
                                        const double* points);

/* `multiply` sets y = A x; a matrix, if one is set, then only serves to build the preconditioner. In the next
 * three calls, a NULL function removes the one set before. */
KRYLITH_API int krylith_set_operator(krylith_solver* solver, int64_t rows, krylith_apply multiply,
                                     void* context);
KRYLITH_API int krylith_set_preconditioner(krylith_solver* solver, krylith_apply precondition, void* context);
KRYLITH_API int krylith_set_monitor(krylith_solver* solver, krylith_monitor monitor, void* context);

/* Overrides --rtol and --atol for the solves that follow. A negative value restores that option. */
KRYLITH_API int krylith_set_tolerance(krylith_solver* solver, double rtol, double atol);

/* b and x hold `count` vectors of `rows` values, one after another. x starts as the initial guess. */
KRYLITH_API int krylith_solve(krylith_solver* solver, int64_t rows, int count, const double* b, double* x);

/* Takes the place of a call that this rank cannot make, as when a binding finds its arguments wrong. This
 * call, and the one that the other ranks make, return KRYLITH_BAD_INPUT with `why` as the last error. */
KRYLITH_API int krylith_refuse(krylith_solver* solver, const char* why);

/* Figures of the latest solve; the largest, if it had several right-hand sides. */
KRYLITH_API int krylith_iterations(const krylith_solver* solver);
KRYLITH_API double krylith_relative_residual(const krylith_solver* solver);
/* This solver's latest warnings, one line for each; valid until the next solve. */
KRYLITH_API const char* krylith_warnings(const krylith_solver* solver);

/* Many small systems of one size, one after another in each array. docs/cells.md is the manual. These are
 * never collective. `options` may be NULL. Unless `gamma` is NULL, each system is I - *gamma times its
 * matrix. */
enum {
    KRYLITH_CELL_SOLVED = 0,
    KRYLITH_CELL_SINGULAR = 1,
    KRYLITH_CELL_NOT_FINITE = 2,
    KRYLITH_CELL_INACCURATE = 3
};

KRYLITH_API int krylith_batch_create(krylith_batch** batch, const char* options);
KRYLITH_API void krylith_batch_destroy(krylith_batch* batch);
/* As krylith_use_gpu_arrays, for the matrices that are set from now on. The pattern and the statuses stay in
 * host memory. */
KRYLITH_API int krylith_batch_use_gpu_arrays(krylith_batch* batch, void* stream);
KRYLITH_API int krylith_batch_set_dense(krylith_batch* batch, int64_t count, int size, const double* values,
                                        int by_columns, const double* gamma);
KRYLITH_API int krylith_batch_set_csr(krylith_batch* batch, int64_t count, int size, int entries,
                                      const int* row_start, const int* column, const double* values, int base,
                                      const double* gamma);
KRYLITH_API int krylith_batch_update_values(krylith_batch* batch, int64_t count, int64_t values_each,
                                            const double* values, const double* gamma);
/* Returns KRYLITH_BREAKDOWN if any system fails, whose x is then zero. `statuses` may be NULL, and x may be
 * b. */
KRYLITH_API int krylith_batch_solve(krylith_batch* batch, int64_t count, int size, const double* b, double* x,
                                    int* statuses);

#ifdef __cplusplus
}
#endif

#endif
