#pragma once

#include <complex>
#include <utility>

#include <krylith/krylith.hpp>

// Complex systems. Each type is as its namesake in krylith.hpp, and docs/complex.md has what differs.
namespace krylith {

using ComplexValues = std::span<const std::complex<double>>;

// The standard lays out each value as its real part and then its imaginary part.
inline std::span<const double> as_pairs(ComplexValues values) {
    return {reinterpret_cast<const double*>(values.data()), 2 * values.size()};
}

struct ComplexMatrix {
    Matrix pairs;  // with two of its values for each entry

    static ComplexMatrix csr(Indices row_start, Indices column, ComplexValues values, Layout layout = {}) {
        return {Matrix::csr(row_start, column, as_pairs(values), layout)};
    }
    static ComplexMatrix triplets(std::int64_t rows, Indices row, Indices column, ComplexValues values,
                                  Layout layout = {}) {
        return {Matrix::triplets(rows, row, column, as_pairs(values), layout)};
    }
    static ComplexMatrix empty(std::int64_t rows, Layout layout = {}) {
        return {Matrix::empty(rows, layout)};
    }
};

struct ComplexSystem {
    ComplexMatrix A;
    std::int64_t first_row = 0;
    std::vector<std::complex<double>> b, x0;
    int right_hand_sides = 0;
};

// A real file gets imaginary parts of zero.
KRYLITH_API ComplexSystem read_complex_system(MPI_Comm comm, const std::string& name);

class KRYLITH_API ComplexSolver {
public:
    using Vector = std::span<std::complex<double>>;
    using Apply = std::function<void(ComplexValues x, Vector y)>;

    explicit ComplexSolver(const Options& options = {});
    explicit ComplexSolver(const ComplexMatrix& A, const Options& options = {});

    // "--transpose" solves with the transpose, and "--transpose conjugate" with the adjoint.
    void set_options(std::string_view text) { solver_.set_options(text); }
    void set_matrix(const ComplexMatrix& A) { solver_.set_matrix(A.pairs); }
    void update_values(ComplexValues values, Reuse reuse = Reuse::automatic) {
        solver_.update_values(as_pairs(values), reuse);
    }

    void set_operator(Apply multiply);
    void set_preconditioner(Apply precondition);
    void set_monitor(Monitor monitor) { solver_.set_monitor(std::move(monitor)); }

    // The tolerance's weights are real, one for each row.
    Result solve(ComplexValues b, Vector x, const Tolerance& tolerance = {});
    std::vector<Result> solve(int count, ComplexValues b, Vector x, const Tolerance& tolerance = {});

private:
    Solver solver_;
};

}  // namespace krylith
