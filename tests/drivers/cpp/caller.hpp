#pragma once

#include <krylith/krylith.hpp>

#include "kernels/array.hpp"
#include "tests/solver/grids.hpp"

namespace krylith::test {

// A program that holds its arrays on the device under test, and on a stream of its own.
class Caller : public OnEachDevice {
protected:
    static Layout layout(int base = 0) {
        return {world().handle(), base, on_gpu(), on_gpu() ? device().stream() : nullptr};
    }
    template <class T>
    static Array<T> held(const std::vector<T>& values) {
        return to_device(device(), values);
    }

    static Solver solver_for(const RowBlock& A, const Options& options = {}) {
        return Solver(Matrix::csr(held(A.row_start), held(A.column), held(A.value), layout()), options);
    }

    static std::vector<double> product(const RowBlock& A, const std::vector<double>& whole_x) {
        std::vector<double> y(A.rows());
        for (Index i = 0; i < A.rows(); ++i)
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
                y[i] += A.value[p] * whole_x[A.column[p]];
        return y;
    }

    // For b = A x_true, from zero.
    static Solved solve_known(Solver& solver, const RowBlock& A, const Tolerance& tolerance = {}) {
        Array<double> x = zeros<double>(device(), A.rows());
        Result result = solver.solve(held(product(A, known_solution(A.columns))), x, tolerance);
        return {std::move(result), whole(to_host(device(), x))};
    }

    static Solved expect_solves(Solver& solver, const RowBlock& A) {
        Solved solved = solve_known(solver, A);
        EXPECT_TRUE(solved.converged()) << solved.explanation;
        EXPECT_LT(relative_distance(solved.x, known_solution(A.columns)), 1e-5);
        return solved;
    }
};

}  // namespace krylith::test
