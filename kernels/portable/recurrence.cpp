#include "kernels/portable/recurrence.hpp"

#include <algorithm>
#include <initializer_list>

#include "kernels/portable/parallel.hpp"
#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

struct AddToDots {
    const double *x, *y, *z;
    KRYLITH_PORTABLE void operator()(Index i, TwoDots& total) const {
        total.merge({x[i] * y[i], x[i] * z[i]});
    }
};

// In two factors, since one could not reach from the least number to 1.
struct Shrink {
    double first, second;
    explicit Shrink(int exponent)
        : first(std::ldexp(1, -exponent / 2)), second(std::ldexp(1, exponent / 2 - exponent)) {}
    KRYLITH_PORTABLE double operator()(double value) const { return value * first * second; }
};

struct AddExactly {
    const double *x, *y;
    Shrink small_x, small_y;
    Rounders rounders;
    KRYLITH_PORTABLE void operator()(Index i, ExactSum& sum) const {
        rounders.add(small_x(x[i]) * small_y(y[i]), sum.high, sum.low);
    }
};

struct Turn {
    const double *z, *v;
    double beta, omega;
    double* p;
    KRYLITH_PORTABLE void operator()(Index i) const { p[i] = z[i] + beta * (v ? p[i] - omega * v[i] : p[i]); }
};

struct TakeMove {
    double length;
    const double *direction, *image, *from, *w;
    double *to, *r;

    KRYLITH_PORTABLE void operator()(Index i, TwoDots& total) const {
        const double moved = from[i] + length * direction[i], left = r[i] - length * image[i];
        const double weight = w == r ? left : w[i];
        to[i] = moved;
        r[i] = left;
        total.merge({left * left, left * weight});
    }
};

// A vector that is named twice is read once.
double count_distinct(std::initializer_list<const double*> vectors) {
    double count = 0;
    for (const auto* it = vectors.begin(); it != vectors.end(); ++it)
        if (*it != nullptr && std::find(vectors.begin(), it, *it) == it) ++count;
    return count;
}

}  // namespace

TwoDots dots(const Device& device, std::span<const double> x, std::span<const double> y,
             std::span<const double> z) {
    count_work(device, count_distinct({x.data(), y.data(), z.data()}) * x.size_bytes(), 4.0 * x.size());
    return reduce<TwoDots>(device, static_cast<Index>(x.size()), AddToDots{x.data(), y.data(), z.data()});
}

ExactSum exact_dot(const Device& device, std::span<const double> x, int x_exponent, std::span<const double> y,
                   int y_exponent, GlobalIndex all_rows) {
    count_work(device, count_distinct({x.data(), y.data()}) * x.size_bytes(), 2.0 * x.size());
    const double terms = power_above(static_cast<double>(all_rows));
    return reduce<ExactSum>(
        device, static_cast<Index>(x.size()),
        AddExactly{x.data(), y.data(), Shrink(x_exponent), Shrink(y_exponent), {terms, terms}});
}

void turn_direction(const Device& device, std::span<const double> z, double beta, std::span<double> p,
                    double omega, std::span<const double> v) {
    count_work(device, 3.0 * p.size_bytes() + v.size_bytes(), 2.0 * (p.size() + v.size()));
    for_each(device, static_cast<Index>(p.size()),
             Turn{z.data(), v.empty() ? nullptr : v.data(), beta, omega, p.data()});
}

TwoDots take_move(const Device& device, const Move& move, std::span<const double> from, std::span<double> to,
                  std::span<double> r, std::span<const double> w) {
    const TakeMove body{
        move.length, move.direction.data(), move.image.data(), from.data(), w.data(), to.data(), r.data()};
    const double read = count_distinct({body.direction, body.image, body.from, body.w, body.r});
    count_work(device, (read + 2) * r.size_bytes(), 8.0 * r.size());
    return reduce<TwoDots>(device, static_cast<Index>(r.size()), body);
}

}  // namespace krylith
