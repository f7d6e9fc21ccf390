#pragma once

#include <limits>
#include <type_traits>

#include "kernels/array.hpp"
#include "kernels/cpu/threads.hpp"
#include "kernels/scan.hpp"
#ifdef __CUDACC__
#include "kernels/cuda/parallel.cuh"
#endif

// What the kernels in this folder are written with. nvcc compiles them for both back ends, or the C++
// compiler for the CPU alone. On the CPU, nvcc calls a lambda through a pointer, so a short body that
// runs in every iteration is a named struct, which it inlines.
namespace krylith {

// body(i) for every i below count, in any order.
template <class Body>
void for_each(const Device& device, Index count, const Body& body) {
#ifdef __CUDACC__
    if (device.is_gpu())
        return cuda::launch(device.context(), cuda::blocks_for(count), cuda::for_each_kernel<Body>, count,
                            body);
#endif
    cpu::in_parts(device, count, [&](int, Index begin, Index end) {
        // No store can reach a copy, so it stays in registers. nvcc's lambdas allocate when copied.
        const std::conditional_t<std::is_trivially_copyable_v<Body>, Body, const Body&> own = body;
        for (Index i = begin; i < end; ++i) own(i);
    });
}

template <class T, class Value>
struct AssignOne {
    T* y;
    Value value;
    KRYLITH_PORTABLE void operator()(Index i) const { y[i] = value(i); }
};

// y[i] = value(i) for every i. Of y, value(i) may read y[i] alone.
template <class T, class Value>
void assign(const Device& device, std::span<T> y, const Value& value) {
    const auto count = static_cast<Index>(y.size());
#ifdef __CUDACC__
    if (device.is_gpu())
        return cuda::launch(device.context(), cuda::blocks_for(divide_up(count, cuda::values_per_thread)),
                            cuda::assign_kernel<T, Value>, count, y.data(), value);
#endif
    for_each(device, count, AssignOne<T, Value>{y.data(), value});
}

// body(i, total) for every i below count, repeatably. A Total starts empty and has merge(other).
// Waits for the result.
template <class Total, class Body>
Total reduce(const Device& device, Index count, const Body& body) {
#ifdef __CUDACC__
    if (device.is_gpu()) return cuda::reduce<Total>(device.context(), count, body);
#endif
    return cpu::reduce<Total>(device, count, body);
}

template <class Test>
struct MarkPassing {
    Test passes;
    Index* marks;
    KRYLITH_PORTABLE void operator()(Index i) const { marks[i] = passes(i) ? 1 : 0; }
};

// Every i below count that passes the test, in order.
template <class Test>
Array<Index> select(const Device& device, Index count, const Test& passes) {
    Array<Index> marks(device, count + std::size_t{1});
    for_each(device, count, MarkPassing<Test>{passes, marks.data()});
    return marked_positions(device, marks);
}

}  // namespace krylith
