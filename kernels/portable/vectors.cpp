#include "kernels/portable/vectors.hpp"

#include "kernels/portable/assign_all.hpp"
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

template <class From, class To>
struct DivideEach {
    MultiVector<const From> x;
    double divisor;
    KRYLITH_PORTABLE To operator()(Index i, int k) const { return Divide<From, To>{x.data(k), divisor}(i); }
};

template <class T, class From, class To>
struct WeighEach {
    const T* weight;
    MultiVector<const From> x;
    KRYLITH_PORTABLE To operator()(Index i, int k) const { return Weigh<T, From, To>{weight, x.data(k)}(i); }
};

struct GatherEach {
    const Index* position;
    MultiVector<const double> x;
    const double* halo;
    KRYLITH_PORTABLE double operator()(Index i, int k) const {
        const Index j = position[i];
        return j < x.rows() ? x.data(k)[j] : halo ? halo[(j - x.rows()) * x.count() + k] : 0;
    }
};

struct ScatterRow {
    const Index* position;
    MultiVector<const double> x;
    MultiVector<double> y;
    KRYLITH_PORTABLE void operator()(Index i) const {
        const Index j = position[i];
        for_each_vector(x.count(), [&](int k) { y.data(k)[j] = x.data(k)[i]; });
    }
};

template <class T>
struct Interleave {
    const Index* position;
    MultiVector<const T> x;
    KRYLITH_PORTABLE T operator()(Index p) const { return x.data(p % x.count())[position[p / x.count()]]; }
};

template <class T>
struct Deinterleave {
    const T* interleaved;
    int stride;
    KRYLITH_PORTABLE T operator()(Index i, int k) const { return interleaved[i * stride + k]; }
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

template <class From, class To>
void divide_all(const Device& device, MultiVector<const From> x, double divisor, MultiVector<To> y) {
    if (x.count() == 1) return divide(device, x[0], divisor, y[0]);
    assign_all(device, x.rows(), y, DivideEach<From, To>{x, divisor});
}

template <class T, class From, class To>
void weigh_all(const Device& device, std::span<const T> weight, MultiVector<const From> x,
               MultiVector<To> y) {
    if (x.count() == 1) return weigh(device, weight, x[0], y[0]);
    assign_all(device, x.rows(), y, WeighEach<T, From, To>{weight.data(), x});
}

void gather_all(const Device& device, std::span<const Index> position, MultiVector<const double> x,
                const double* halo, MultiVector<double> y) {
    if (x.count() == 1) return gather(device, position, SplitVector<double>{x.data(0), halo, x.rows()}, y[0]);
    assign_all(device, length(position), y, GatherEach{position.data(), x, halo});
}

void gather_or_zero(const Device& device, std::span<const Index> position, MultiVector<const double> x,
                    MultiVector<double> y) {
    assign_all(device, length(position), y, GatherEach{position.data(), x, nullptr});
}

void scatter_all(const Device& device, std::span<const Index> position, MultiVector<const double> x,
                 MultiVector<double> y) {
    for_each(device, length(position), ScatterRow{position.data(), x, y});
}

template <class T>
void interleave(const Device& device, std::span<const Index> position, MultiVector<const T> x,
                T* interleaved) {
    const std::span<T> y(interleaved, position.size() * x.count());
    if (x.count() == 1) return gather(device, position, x[0], y);
    assign(device, y, Interleave<T>{position.data(), x});
}

template <class T>
void deinterleave(const Device& device, const T* interleaved, int stride, MultiVector<T> y) {
    if (stride == 1) return copy(device, std::span(interleaved, y.rows()), y[0]);
    assign_all(device, y.rows(), y, Deinterleave<T>{interleaved, stride});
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
template void divide_all(const Device&, MultiVector<const double>, double, MultiVector<double>);
template void divide_all(const Device&, MultiVector<const float>, double, MultiVector<double>);
template void divide_all(const Device&, MultiVector<const double>, double, MultiVector<float>);
template void weigh_all(const Device&, std::span<const double>, MultiVector<const double>,
                        MultiVector<double>);
template void weigh_all(const Device&, std::span<const float>, MultiVector<const float>, MultiVector<float>);
template void weigh_all(const Device&, std::span<const float>, MultiVector<const double>, MultiVector<float>);
template void interleave(const Device&, std::span<const Index>, MultiVector<const float>, float*);
template void interleave(const Device&, std::span<const Index>, MultiVector<const double>, double*);
template void deinterleave(const Device&, const float*, int, MultiVector<float>);
template void deinterleave(const Device&, const double*, int, MultiVector<double>);
template void gather(const Device&, std::span<const Index>, std::span<const GlobalIndex>,
                     std::span<GlobalIndex>);
template void interleave(const Device&, std::span<const Index>, MultiVector<const Index>, Index*);
template void interleave(const Device&, std::span<const Index>, MultiVector<const GlobalIndex>, GlobalIndex*);
template void deinterleave(const Device&, const Index*, int, MultiVector<Index>);
template void deinterleave(const Device&, const GlobalIndex*, int, MultiVector<GlobalIndex>);
template void fill_random(const Device&, std::span<double>, GlobalIndex, std::uint64_t);
template Norm norm(const Device&, std::span<const float>);
template void add_scaled(const Device&, double, std::span<const float>, std::span<float>);
template void divide(const Device&, std::span<const float>, double, std::span<float>);
template void divide_all(const Device&, MultiVector<const float>, double, MultiVector<float>);
template void fill_random(const Device&, std::span<float>, GlobalIndex, std::uint64_t);

}  // namespace krylith
