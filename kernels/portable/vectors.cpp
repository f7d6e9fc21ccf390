#include "kernels/portable/vectors.hpp"

#include "kernels/portable/hash.hpp"
#include "kernels/portable/parallel.hpp"
#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

template <class T>
Index length(std::span<T> x) {
    return static_cast<Index>(x.size());
}

template <class T>
struct AddToNorm {
    const T* x;
    KRYLITH_PORTABLE void operator()(Index i, Norm& total) const { total.add(x[i]); }
};

struct NoteNonFinite {
    const double* x;
    GlobalIndex first;
    KRYLITH_PORTABLE void operator()(Index i, Occurrences& found) const {
        if (!std::isfinite(x[i])) found.note(first + i);
    }
};

template <class From, class To>
struct Divide {
    const From* x;
    double divisor;
    KRYLITH_PORTABLE To operator()(Index i) const { return static_cast<To>(x[i] / divisor); }
};

template <class From, class To>
struct AddScaled {
    double factor;
    const From* x;
    const To* y;
    KRYLITH_PORTABLE To operator()(Index i) const { return y[i] + static_cast<To>(factor * x[i]); }
};

template <class T, class From, class To>
struct Weigh {
    const T* weight;
    const From* x;
    KRYLITH_PORTABLE To operator()(Index i) const { return static_cast<To>(weight[i] * x[i]); }
};

template <class T>
struct Gather {
    const Index* position;
    SplitVector<T> x;
    KRYLITH_PORTABLE T operator()(Index i) const { return x[position[i]]; }
};

}  // namespace

template <class T>
Norm norm(const Device& device, std::span<const T> x) {
    count_work(device, x.size_bytes(), 2.0 * x.size());
    return reduce<Norm>(device, length(x), AddToNorm<T>{x.data()});
}

Occurrences find_non_finite(const Device& device, std::span<const double> x, GlobalIndex first) {
    return reduce<Occurrences>(device, length(x), NoteNonFinite{x.data(), first});
}

Occurrences find_zeros(const Device& device, std::span<const double> x, GlobalIndex first) {
    const double* value = x.data();
    return reduce<Occurrences>(device, length(x), [=] KRYLITH_PORTABLE(Index i, Occurrences & found) {
        if (value[i] == 0) found.note(first + i);
    });
}

template <class From, class To>
void divide(const Device& device, std::span<const From> x, double divisor, std::span<To> y) {
    count_work(device, x.size_bytes() + y.size_bytes(), x.size());
    assign(device, y.first(x.size()), Divide<From, To>{x.data(), divisor});
}

template <class From, class To>
void add_scaled(const Device& device, double factor, std::span<const From> x, std::span<To> y) {
    count_work(device, x.size_bytes() + 2 * y.size_bytes(), 2.0 * x.size());
    assign(device, y.first(x.size()), AddScaled<From, To>{factor, x.data(), y.data()});
}

template <class T, class From, class To>
void weigh(const Device& device, std::span<const T> weight, std::span<const From> x, std::span<To> y) {
    count_work(device, weight.size_bytes() + x.size_bytes() + y.size_bytes(), x.size());
    assign(device, y.first(x.size()), Weigh<T, From, To>{weight.data(), x.data()});
}

template <class T>
void gather(const Device& device, std::span<const Index> position, SplitVector<T> x, std::span<T> y) {
    count_work(device, position.size() * (sizeof(Index) + 2.0 * sizeof(T)), 0);
    assign(device, y.first(position.size()), Gather<T>{position.data(), x});
}

template <class T>
void gather(const Device& device, std::span<const Index> position, std::span<const T> x, std::span<T> y) {
    gather(device, position, SplitVector<T>{x.data(), nullptr, length(x)}, y);
}

Array<double> sequence(const Device& device, Index count, double first, double step) {
    Array<double> values(device, count);
    double* value = values.data();
    for_each(device, count, [=] KRYLITH_PORTABLE(Index i) { value[i] = first + step * i; });
    return values;
}

template <class T>
void fill_random(const Device& device, std::span<T> x, GlobalIndex first, std::uint64_t seed) {
    T* value = x.data();
    for_each(device, length(x),
             [=] KRYLITH_PORTABLE(Index i) { value[i] = static_cast<T>(random_number(seed, first + i)); });
}

template Norm norm(const Device&, std::span<const double>);
template void divide(const Device&, std::span<const double>, double, std::span<double>);
template void add_scaled(const Device&, double, std::span<const double>, std::span<double>);
template void weigh(const Device&, std::span<const double>, std::span<const double>, std::span<double>);
template void gather(const Device&, std::span<const Index>, std::span<const double>, std::span<double>);
template void gather(const Device&, std::span<const Index>, std::span<const Index>, std::span<Index>);
template void gather(const Device&, std::span<const Index>, SplitVector<double>, std::span<double>);
template void gather(const Device&, std::span<const Index>, std::span<const float>, std::span<float>);
template void weigh(const Device&, std::span<const float>, std::span<const float>, std::span<float>);
template void weigh(const Device&, std::span<const float>, std::span<const double>, std::span<float>);
template void divide(const Device&, std::span<const float>, double, std::span<double>);
template void divide(const Device&, std::span<const double>, double, std::span<float>);
template void fill_random(const Device&, std::span<double>, GlobalIndex, std::uint64_t);

}  // namespace krylith
