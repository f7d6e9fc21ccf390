#pragma once

#include "kernels/multivector.hpp"
#include "kernels/portable/parallel.hpp"

namespace krylith {

// All the loads come before the first store, so that they are in flight together.
template <class T, class Value>
struct AssignRow {
    MultiVector<T> y;
    Value value;

    KRYLITH_PORTABLE void operator()(Index i) const {
        T values[most_vectors] = {};  // NOLINT(*-avoid-c-arrays)
        for_each_vector(y.count(), [&](int k) { values[k] = value(i, k); });
        for_each_vector(y.count(), [&](int k) { y.data(k)[i] = values[k]; });
    }
};

// y[k][i] = value(i, k) for the first `rows` of every vector. Of y, value(i, k) may read y[k][i] alone.
template <class T, class Value>
void assign_all(const Device& device, Index rows, MultiVector<T> y, const Value& value) {
#ifdef __CUDACC__
    if (device.is_gpu())
        return cuda::launch(device.context(), cuda::blocks_for(rows),
                            cuda::for_each_kernel<AssignRow<T, Value>>, rows, AssignRow<T, Value>{y, value});
#endif
    cpu::in_parts(device, rows, [&](int, Index begin, Index end) {
        constexpr Index tile = 2048;  // what the vectors share stays in the cache
        const Value own = value;
        for (Index first = begin; first < end; first += tile)
            for (int k = 0; k < y.count(); ++k) {
                T* to = y.data(k);
                for (Index i = first, last = std::min(first + tile, end); i < last; ++i) to[i] = own(i, k);
            }
    });
}

}  // namespace krylith
