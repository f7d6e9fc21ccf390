#include <algorithm>
#include <array>
#include <cmath>

#include <krylith/krylith.h>
#include <krylith/krylith.hpp>

#include "drivers/c/calls.hpp"
#include "drivers/cpp/front_end.hpp"
#include "drivers/cpp/settings.hpp"

struct krylith_solver {
    krylith::Communicator ranks;  // to agree on faults that the C++ interface never sees
    krylith::Layout layout;
    krylith::Solver solver;
    krylith::Tolerance tolerance;

    bool has_matrix = false, has_operator = false, in_call = false;
    std::int64_t rows = 0, entries = 0;
    int parts = 1;  // doubles in a value

    int iterations = 0;
    double relative_residual = 0;
    std::string warnings;
};

using namespace krylith::c;

namespace {

using krylith::Error;
using krylith::ErrorKind;
using krylith::input_error;

thread_local std::string last_warnings;

// Does `work` if `check` throws on no rank.
template <class Check, class Work>
int call(krylith_solver* solver, Check&& check, Work&& work) noexcept {
    if (solver == nullptr) return fail(KRYLITH_BAD_INPUT, "solver is null; create it first");
    // Not agreed on: the other ranks are in the middle of a solve.
    if (solver->in_call) return fail(KRYLITH_BAD_INPUT, "a solver cannot be called from its own callback");
    solver->in_call = true;
    const int status = guarded([&]() -> int {
        const krylith::Communicator& ranks = solver->ranks;
        if (ranks.handle() != MPI_COMM_NULL && !krylith::mpi_is_running())
            throw input_error("a solver with a communicator cannot be used after MPI_Finalize");
        ranks.collectively([&] {
            try {
                check();
            } catch (const Error& error) {
                if (ranks.size() == 1) throw;
                throw input_error("rank {}: {}", ranks.rank(), error.what());
            }
        });
        if constexpr (std::is_void_v<decltype(work())>) {
            work();
            return KRYLITH_OK;
        } else {
            return work();
        }
    });
    solver->in_call = false;
    return status;
}

void no_check() {}

template <class T>
void require_same(const krylith_solver& solver, T value, const char* name) {
    solver.ranks.collectively([&] { krylith::require_same(solver.ranks, value, name); });
}

void check_array(const char* name, const void* array, std::int64_t size) {
    if (array == nullptr && size > 0) throw input_error("{} is NULL, but must hold {} values", name, size);
}

void check_base(int base) {
    if (base != 0 && base != 1) throw input_error("base is {}, but must be 0 or 1", base);
}

void check_no_matrix(const krylith_solver& solver, const char* what) {
    if (solver.has_matrix || solver.has_operator)
        throw input_error("{} must be set before the matrix or the operator", what);
}

void check_communicator(MPI_Fint handle) {
    if (!krylith::mpi_is_running())
        throw input_error("comm cannot be used before MPI_Init or after MPI_Finalize");
    MPI_Comm comm = MPI_Comm_f2c(handle);
    // Open MPI gives a null pointer for a handle that it does not know.
    if (comm == MPI_COMM_NULL || comm == MPI_Comm{})
        throw input_error("comm is {}, which is not a communicator's Fortran handle", handle);
    int is_inter = 0;
    MPI_Comm_test_inter(comm, &is_inter);
    if (is_inter != 0) throw input_error("comm is an intercommunicator; merge it first");
}

enum class Form { csr, triplets };

int set_matrix(krylith_solver* solver, Form form, std::int64_t rows, std::int64_t entries,
               const void* row_array, const void* column, const double* values, int bits, int base) {
    const auto check = [&] {
        check_size("rows", rows);
        check_size("entries", entries);
        if (bits != 32 && bits != 64) throw input_error("index_bits is {}, but must be 32 or 64", bits);
        check_base(base);
        check_array(form == Form::csr ? "row_start" : "row", row_array,
                    form == Form::csr ? rows + 1 : entries);
        check_array("column", column, entries);
        check_array("values", values, entries);
    };
    return call(solver, check, [&] {
        krylith::Layout layout = solver->layout;
        layout.base = base;
        const krylith::Indices columns = indices(column, entries, bits);
        const std::span numbers(values, entries * solver->parts);
        solver->solver.set_matrix(
            form == Form::csr
                ? krylith::Matrix::csr(indices(row_array, rows + 1, bits), columns, numbers, layout)
                : krylith::Matrix::triplets(rows, indices(row_array, entries, bits), columns, numbers,
                                            layout));
        solver->has_matrix = true;
        solver->rows = rows;
        solver->entries = entries;
    });
}

krylith::Apply wrapped(const char* name, krylith_apply apply, void* context, const krylith_solver* solver) {
    if (apply == nullptr) return {};
    return [=](std::span<const double> x, std::span<double> y) {
        const int status = apply(context, std::ssize(x) / solver->parts, x.data(), y.data());
        if (status != 0) throw input_error("{} failed with status {}", name, status);
    };
}

int code_of(krylith::Status status) {
    switch (status) {
        case krylith::Status::converged: return KRYLITH_OK;
        case krylith::Status::max_iterations: return KRYLITH_MAX_ITERATIONS;
        case krylith::Status::stagnated: return KRYLITH_STAGNATED;
        case krylith::Status::interrupted: return KRYLITH_INTERRUPTED;
        case krylith::Status::breakdown: break;
    }
    return KRYLITH_BREAKDOWN;
}

int status_of(const krylith::Result& result) {
    if (result.converged()) return KRYLITH_OK;
    const char* why = result.explanation.empty() ? name_of(result.status) : result.explanation.c_str();
    return fail(code_of(result.status), why);
}

std::string warnings_of(std::span<const krylith::Result> results) {
    std::string lines;
    for (const krylith::Result& result : results)
        for (const std::string& warning : result.warnings)
            if (lines.find(warning + '\n') == std::string::npos) lines += warning + '\n';
    return lines;
}

// Keeps the worst figures, and gives the status of the first right-hand side that failed.
int record(krylith_solver& solver, const std::vector<krylith::Result>& results) {
    last_warnings = solver.warnings = warnings_of(results);
    solver.iterations = 0;
    solver.relative_residual = 0;
    int status = KRYLITH_OK;
    for (const krylith::Result& result : results) {
        solver.iterations = std::max(solver.iterations, result.iterations);
        if (std::isnan(result.relative_residual) || result.relative_residual > solver.relative_residual)
            solver.relative_residual = result.relative_residual;
        if (status == KRYLITH_OK) status = status_of(result);
    }
    return status;
}

}  // namespace

const char* krylith_version() { return krylith::version(); }

int krylith_release_memory() {
    return guarded([] {
        krylith::release_memory();
        return KRYLITH_OK;
    });
}

const char* krylith_last_error() { return last_error.c_str(); }

const char* krylith_last_warnings() { return last_warnings.c_str(); }

int krylith_solve_csr(int rows, const int* row_start, const int* column, const double* values, int base,
                      const double* b, double* x, const char* options) {
    return guarded([&] {
        check_size("rows", rows);
        check_base(base);
        check_array("row_start", row_start, rows + 1);
        if (row_start[rows] < base)
            throw input_error("the end of row_start is {}, but base is {}", row_start[rows], base);
        const int entries = row_start[rows] - base;
        check_array("column", column, entries);
        check_array("values", values, entries);
        check_array("b", b, rows);
        check_array("x", x, rows);

        krylith::Solver solver;
        if (options != nullptr) solver.set_options(options);
        solver.set_matrix(krylith::Matrix::csr(std::span(row_start, rows + 1), std::span(column, entries),
                                               std::span(values, entries), {.base = base}));
        std::vector<double> solution(rows);
        const krylith::Result result = solver.solve(std::span(b, rows), solution);
        last_warnings = warnings_of({&result, 1});
        std::ranges::copy(solution, x);
        return status_of(result);
    });
}

int krylith_create(krylith_solver** solver) {
    return guarded([&] {
        if (solver == nullptr) throw input_error("solver is NULL, but must be the address of a pointer");
        *solver = nullptr;
        *solver = new krylith_solver{.solver = krylith::Solver()};
        return KRYLITH_OK;
    });
}

void krylith_destroy(krylith_solver* solver) { delete solver; }

int krylith_set_communicator(krylith_solver* solver, int comm) {
    const auto check = [&] {
        check_no_matrix(*solver, "the communicator");
        check_communicator(comm);
    };
    return call(solver, check, [&] {
        solver->ranks = krylith::Communicator(MPI_Comm_f2c(comm));
        solver->layout.comm = solver->ranks.handle();
    });
}

int krylith_use_gpu_arrays(krylith_solver* solver, void* stream) {
    const auto check = [&] { check_no_matrix(*solver, "the use of GPU arrays"); };
    return call(solver, check, [&] {
        solver->layout.on_gpu = true;
        solver->layout.stream = stream;
    });
}

int krylith_use_complex(krylith_solver* solver) {
    const auto check = [&] { check_no_matrix(*solver, "the use of complex values"); };
    return call(solver, check, [&] {
        krylith::FrontEnd::of(solver->solver).is_complex = true;
        solver->parts = 2;
    });
}

int krylith_set_options(krylith_solver* solver, const char* options) {
    const auto check = [&] {
        if (options == nullptr) throw input_error("options is NULL, but must be a string");
        // A trial, so that no rank takes its options unless all can.
        krylith::Solver().set_options(options);
    };
    return call(solver, check, [&] { solver->solver.set_options(options); });
}

int krylith_set_csr(krylith_solver* solver, int64_t rows, int64_t entries, const void* row_start,
                    const void* column, const double* values, int index_bits, int base) {
    return set_matrix(solver, Form::csr, rows, entries, row_start, column, values, index_bits, base);
}

int krylith_set_triplets(krylith_solver* solver, int64_t rows, int64_t entries, const void* row,
                         const void* column, const double* values, int index_bits, int base) {
    return set_matrix(solver, Form::triplets, rows, entries, row, column, values, index_bits, base);
}

int krylith_update_values(krylith_solver* solver, int64_t entries, const double* values, int reuse) {
    using krylith::Reuse;
    static constexpr std::array kept{Reuse::automatic, Reuse::preconditioner, Reuse::analysis,
                                     Reuse::nothing};
    const auto check = [&] {
        if (!solver->has_matrix) throw input_error("there are no values to update; set the matrix first");
        if (entries != solver->entries)
            throw input_error("values has {} entries, but the matrix was given {}", entries, solver->entries);
        check_array("values", values, entries);
        if (reuse < 0 || reuse >= std::ssize(kept))
            throw input_error("reuse is {}, but must be a KRYLITH_REUSE_ constant", reuse);
    };
    return call(solver, check, [&] {
        solver->solver.update_values(std::span(values, entries * solver->parts), kept[reuse]);
    });
}

int krylith_set_fields(krylith_solver* solver, int64_t rows, const int* labels) {
    const auto check = [&] {
        check_size("rows", rows);
        check_array("labels", labels, rows);
    };
    return call(solver, check, [&] { solver->solver.set_fields(std::span(labels, rows)); });
}

int krylith_set_coordinates(krylith_solver* solver, int64_t rows, int dimensions, const double* points) {
    const auto check = [&] {
        check_size("rows", rows);
        if (dimensions < 1 || dimensions > 3)
            throw input_error("dimensions is {}, but must be 1, 2 or 3", dimensions);
        check_array("points", points, rows * dimensions);
    };
    return call(solver, check,
                [&] { solver->solver.set_coordinates(dimensions, std::span(points, rows * dimensions)); });
}

int krylith_set_operator(krylith_solver* solver, int64_t rows, krylith_apply multiply, void* context) {
    const auto check = [&] {
        if (multiply == nullptr) return;
        check_size("rows", rows);
        if (solver->has_matrix && rows != solver->rows)
            throw input_error("rows is {}, but the matrix has {}", rows, solver->rows);
    };
    return call(solver, check, [&] {
        require_same(*solver, multiply != nullptr, "whether multiply is given");
        krylith::Apply function = wrapped("multiply", multiply, context, solver);
        if (multiply != nullptr && !solver->has_matrix) {
            solver->solver.set_matrix(krylith::Matrix::empty(rows, solver->layout));
            solver->rows = rows;
        }
        solver->solver.set_operator(std::move(function));
        solver->has_operator = multiply != nullptr;
    });
}

int krylith_set_preconditioner(krylith_solver* solver, krylith_apply precondition, void* context) {
    return call(solver, no_check, [&] {
        require_same(*solver, precondition != nullptr, "whether precondition is given");
        solver->solver.set_preconditioner(wrapped("precondition", precondition, context, solver));
    });
}

int krylith_set_monitor(krylith_solver* solver, krylith_monitor monitor, void* context) {
    return call(solver, no_check, [&] {
        const auto go_on = [=](const krylith::Progress& progress) {
            return monitor(context, progress.iteration, progress.relative_residual) == 0;
        };
        solver->solver.set_monitor(monitor != nullptr ? go_on : krylith::Monitor());
    });
}

int krylith_set_tolerance(krylith_solver* solver, double rtol, double atol) {
    const auto check = [&] {
        if (!std::isfinite(rtol)) throw input_error("rtol is {}, but must be finite", rtol);
        if (!std::isfinite(atol)) throw input_error("atol is {}, but must be finite", atol);
    };
    return call(solver, check, [&] {
        require_same(*solver, rtol, "rtol");
        require_same(*solver, atol, "atol");
        solver->tolerance = {};
        if (rtol >= 0) solver->tolerance.rtol = rtol;
        if (atol >= 0) solver->tolerance.atol = atol;
    });
}

int krylith_solve(krylith_solver* solver, int64_t rows, int count, const double* b, double* x) {
    const auto check = [&] {
        if (!solver->has_matrix && !solver->has_operator)
            throw input_error("there is nothing to solve; set the matrix or the operator first");
        if (rows != solver->rows)
            throw input_error("b and x have {} rows, but the matrix has {}", rows, solver->rows);
        if (count < 1) throw input_error("count is {}, but b and x must hold at least one vector", count);
        check_array("b", b, rows * count);
        check_array("x", x, rows * count);
    };
    return call(solver, check, [&] {
        const std::int64_t size = rows * count * solver->parts;
        return record(*solver,
                      solver->solver.solve(count, std::span(b, size), std::span(x, size), solver->tolerance));
    });
}

int krylith_refuse(krylith_solver* solver, const char* why) {
    const char* fault = why != nullptr && *why != '\0' ? why : "the caller refused the call";
    if (solver == nullptr) return fail(KRYLITH_BAD_INPUT, fault);
    const auto check = [&] { throw Error(ErrorKind::input, fault); };
    return call(solver, check, no_check);
}

int krylith_iterations(const krylith_solver* solver) { return solver != nullptr ? solver->iterations : 0; }

double krylith_relative_residual(const krylith_solver* solver) {
    return solver != nullptr ? solver->relative_residual : 0;
}

const char* krylith_warnings(const krylith_solver* solver) {
    return solver != nullptr ? solver->warnings.c_str() : "";
}
