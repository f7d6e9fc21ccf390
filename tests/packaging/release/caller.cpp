// A program written for release 0.1, and run with today's library. It is compiled twice: against that
// release's headers, which include/ keeps unchanged, and against today's.
// Values go both ways through each struct, so a member that has moved shows.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include <krylith/krylith.h>
#include <krylith/krylith.hpp>

namespace {

using namespace krylith;

// What no exported function names, so that abidiff cannot see it.
static_assert(sizeof(Error) == sizeof(std::runtime_error) + 8);
static_assert(static_cast<int>(ErrorKind::input) == 0 && static_cast<int>(ErrorKind::machine) == 1);
static_assert(KRYLITH_OK == 0 && KRYLITH_MAX_ITERATIONS == 1 && KRYLITH_STAGNATED == 2 &&
              KRYLITH_BREAKDOWN == 3 && KRYLITH_INTERRUPTED == 4 && KRYLITH_BAD_INPUT == -1 &&
              KRYLITH_MACHINE_ERROR == -2);
static_assert(KRYLITH_REUSE_AUTO == 0 && KRYLITH_REUSE_PRECONDITIONER == 1 && KRYLITH_REUSE_ANALYSIS == 2 &&
              KRYLITH_REUSE_NOTHING == 3);

int failures = 0;

void expect(bool holds, const char* what) {
    if (holds) return;
    std::printf("expected %s\n", what);
    ++failures;
}

// A second difference counted from 1, with the b that makes x all ones.
struct Chain {
    static constexpr int rows = 3000;
    std::vector<int> row_start{1}, column;
    std::vector<double> values, b = std::vector<double>(rows);

    Chain() {
        for (int i = 0; i < rows; ++i) {
            for (int j = std::max(i - 1, 0); j < std::min(i + 2, rows); ++j) {
                column.push_back(j + 1);
                b[i] += values.emplace_back(i == j ? 2.01 : -1);
            }
            row_start.push_back(static_cast<int>(column.size()) + 1);
        }
    }
    Matrix matrix() const {
        return Matrix::csr(row_start, column, values, {.comm = MPI_COMM_SELF, .base = 1});
    }
};

void check_result(const Chain& chain) {
    Solver solver(chain.matrix(),
                  {.device = DeviceKind::cpu, .precond = Precond::amg, .estimate_error = true});
    std::vector<double> x(Chain::rows);
    const Result result = solver.solve(chain.b, x, {.rtol = 1e-12});
    expect(result.converged() && result.explanation.empty() && result.warnings.empty(), "convergence");
    expect(std::abs(x.back() - 1) < 1e-8 && result.relative_residual <= 1e-12, "the solve's own tolerance");
    expect(std::ssize(result.history) == result.iterations + 1, "a residual for each iteration");
    expect(result.error_estimate.value_or(1) < 1e-6, "an error estimate");
    expect(result.preconditioner.starts_with("amg") && result.partition == "rows", "multigrid on rows");
    expect(result.levels.size() > 1 && result.levels[0].rows == Chain::rows &&
               result.levels[1].rows < Chain::rows && result.operator_complexity() > 1,
           "levels that shrink");
    expect(result.halo == 0 && result.setup_seconds > 0 && result.solve_seconds > 0, "times, and no halo");

    solver.update_values(chain.values, Reuse::analysis);
    const std::vector<double> two_sides(std::size_t{2} * Chain::rows, 1);
    x.assign(two_sides.size(), 0);
    const std::vector<Result> both = solver.solve(2, two_sides, x);
    expect(both.size() == 2 && both[0].reused == Reuse::analysis && both[1].converged(), "two results");
}

void check_endings(const Chain& chain) {
    Solver solver(chain.matrix(), {.method = Method::cg, .precond = Precond::jacobi, .max_iters = 7});
    std::vector<Progress> seen;
    solver.set_monitor([&](const Progress& progress) {
        seen.push_back(progress);
        return true;
    });
    std::vector<double> x(Chain::rows);
    const Result result = solver.solve(chain.b, x);
    expect(result.iterations == 7 && result.status == Status::max_iterations, "the iteration limit");
    expect(seen.size() == 7 && seen[2].iteration == 3 && seen[2].relative_residual == result.history[3],
           "progress");
    try {
        const Solver refused(chain.matrix(), {.restart = -1});
        expect(false, "an error");
    } catch (const Error& error) {
        expect(error.kind() == ErrorKind::input, "an input error");
    }
}

void check_c(const Chain& chain) {
    const auto status_with = [&](const char* options) {
        std::vector<double> x(Chain::rows);
        return krylith_solve_csr(Chain::rows, chain.row_start.data(), chain.column.data(),
                                 chain.values.data(), 1, chain.b.data(), x.data(), options);
    };
    expect(status_with(nullptr) == KRYLITH_OK, "KRYLITH_OK");
    expect(status_with("--precond none --max-iters 2") == KRYLITH_MAX_ITERATIONS, "KRYLITH_MAX_ITERATIONS");
    expect(status_with("--precond magic") == KRYLITH_BAD_INPUT, "KRYLITH_BAD_INPUT");
}

}  // namespace

int main(int argc, char** argv) try {
    const Environment environment(argc, argv);
    const Chain chain;
    check_result(chain);
    check_endings(chain);
    check_c(chain);
    return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
}
