#include "solver/krylov/sums.hpp"

#include <array>
#include <cmath>

#include "kernels/portable/recurrence.hpp"
#include "solver/comm/link.hpp"

namespace krylith {
namespace {

// x.y is the first times 2 to the power of the second.
std::pair<double, int> scaled_dot(const Operator<double>& A, std::span<const double> x,
                                  std::span<const double> y) {
    const double in_x = norm(A.device(), x).largest.value;
    std::array largest{in_x, x.data() == y.data() ? in_x : norm(A.device(), y).largest.value};
    Reduction::on_host(A.comm(), Reduction::maximum, largest);
    const auto exponent = [](double size) {
        return size > 0 && std::isfinite(size) ? std::ilogb(size) + 1 : 0;
    };
    const int of_x = exponent(largest[0]), of_y = exponent(largest[1]);

    const ExactSum mine = exact_dot(A.device(), x, of_x, y, of_y, A.rows().total());
    std::array parts{mine.high, mine.low};
    Reduction::on_host(A.comm(), Reduction::sum, parts);
    return {parts[0] + parts[1], of_x + of_y};
}

}  // namespace

double length(const Operator<double>& A, std::span<const double> x) {
    if (!A.device().is_reproducible()) return A.comm().merged(norm(A.device(), x)).value();
    A.comm().agree();
    const auto [squares, exponent] = scaled_dot(A, x, x);
    return std::ldexp(std::sqrt(squares), exponent / 2);
}

double dot(const Operator<double>& A, std::span<const double> x, std::span<const double> y) {
    A.comm().agree();
    return exact_dot(A, x, y);
}

double exact_dot(const Operator<double>& A, std::span<const double> x, std::span<const double> y) {
    const auto [sum, exponent] = scaled_dot(A, x, y);
    return std::ldexp(sum, exponent);
}

}  // namespace krylith
