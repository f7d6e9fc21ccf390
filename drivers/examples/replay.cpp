// Solves the systems that the option save-each has recorded of one matrix, in turn and from host arrays.
// Usage: replay OPTIONS FILE...
#include <chrono>
#include <cstdio>
#include <cstring>

#include <krylith/krylith.hpp>

namespace {

bool are_equal(const krylith::Indices& a, const krylith::Indices& b) {
    return a.size == b.size && a.bits == b.bits && std::memcmp(a.data, b.data, a.size * a.bits / 8) == 0;
}

bool replay(const char* options, std::span<char*> files) {
    krylith::Solver solver;
    solver.set_options(options);
    krylith::Matrix before;
    bool have_all_converged = true;
    for (const char* file : files) {
        krylith::LinearSystem system = krylith::read_system(MPI_COMM_NULL, file);
        const krylith::Matrix& A = system.A;
        const bool is_same_pattern =
            are_equal(A.row_start, before.row_start) && are_equal(A.column, before.column);
        system.x0.resize(system.b.size());

        const auto start = std::chrono::steady_clock::now();
        is_same_pattern ? solver.update_values(A.values) : solver.set_matrix(A);
        const krylith::Result result = solver.solve(system.b, system.x0);
        const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

        std::printf("%s: %s after %d iterations of %s, residual %.1e, %.1f ms\n", file,
                    result.converged() ? "converged" : "not converged", result.iterations,
                    result.preconditioner.c_str(), result.relative_residual, time.count());
        have_all_converged = have_all_converged && result.converged();
        before = A;
    }
    return have_all_converged;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 3) {
        std::fputs("usage: replay OPTIONS FILE...\n", stderr);
        return 2;
    }
    try {
        return replay(argv[1], std::span(argv + 2, argc - 2)) ? 0 : 1;
    } catch (const krylith::Error& error) {
        std::fprintf(stderr, "replay: %s\n", error.what());
        return error.kind() == krylith::ErrorKind::input ? 2 : 3;
    }
}
