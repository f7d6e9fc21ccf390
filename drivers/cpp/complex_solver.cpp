#include <krylith/complex.hpp>

#include "drivers/cpp/front_end.hpp"

namespace krylith {
namespace {

Apply on_pairs(ComplexSolver::Apply function) {
    if (!function) return {};
    return [function = std::move(function)](std::span<const double> x, std::span<double> y) {
        function({reinterpret_cast<const std::complex<double>*>(x.data()), x.size() / 2},
                 {reinterpret_cast<std::complex<double>*>(y.data()), y.size() / 2});
    };
}

}  // namespace

ComplexSolver::ComplexSolver(const Options& options) : solver_(options) {
    FrontEnd::of(solver_).is_complex = true;
}
ComplexSolver::ComplexSolver(const ComplexMatrix& A, const Options& options) : ComplexSolver(options) {
    set_matrix(A);
}

void ComplexSolver::set_operator(Apply multiply) { solver_.set_operator(on_pairs(std::move(multiply))); }
void ComplexSolver::set_preconditioner(Apply precondition) {
    solver_.set_preconditioner(on_pairs(std::move(precondition)));
}

Result ComplexSolver::solve(ComplexValues b, Vector x, const Tolerance& tolerance) {
    return std::move(solve(1, b, x, tolerance).front());
}

std::vector<Result> ComplexSolver::solve(int count, ComplexValues b, Vector x, const Tolerance& tolerance) {
    return solver_.solve(count, as_pairs(b), {reinterpret_cast<double*>(x.data()), 2 * x.size()}, tolerance);
}

}  // namespace krylith
