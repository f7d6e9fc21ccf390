#include <cmath>
#include <cstdio>

#include <krylith/krylith.hpp>

int main(int argc, char** argv) try {
    const krylith::Environment environment(argc, argv);
    const std::vector<int> row_start = {0, 2, 4}, column = {0, 1, 0, 1};
    const std::vector<double> values = {4, 1, 2, 3}, b = {6, 8};
    std::vector<double> x(2);
    krylith::Solver solver(krylith::Matrix::csr(row_start, column, values, {.comm = MPI_COMM_SELF}));
    const bool converged = solver.solve(b, x).converged();
    std::printf("C++: x = %g, %g\n", x[0], x[1]);
    try {
        solver.set_options("--precond magic");
    } catch (const krylith::Error&) {  // which needs the library to export the type
        return converged && std::abs(x[0] - 1) + std::abs(x[1] - 2) < 1e-7 ? 0 : 1;
    }
    return 1;
} catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
}
