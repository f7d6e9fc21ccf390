#pragma once

#include <array>
#include <memory>

#include "kernels/complex.hpp"
#include "kernels/cuda/context.hpp"
#include "kernels/portable/parallel.hpp"

#ifdef __CUDA_ARCH__
#define KRYLITH_PRAGMA(text) _Pragma(#text)
#else
#define KRYLITH_PRAGMA(text)
#endif
#define KRYLITH_UNROLLED KRYLITH_PRAGMA(unroll)
#define KRYLITH_UNROLLED_BY(count) KRYLITH_PRAGMA(unroll count)

// Threads that work on one item together, and can wait for each other. On a GPU a team is a block of warps.
// On the CPU it is one thread, which lets the tests there run the same logic.
namespace krylith::team {

#ifdef __CUDA_ARCH__
inline constexpr int lanes = cuda::warp_threads;

__device__ inline int rank() { return static_cast<int>(threadIdx.x); }
__device__ inline int size() { return static_cast<int>(blockDim.x); }
__device__ inline void sync() { __syncthreads(); }
__device__ inline void sync_warp() { __syncwarp(); }
__device__ inline bool all(bool holds) { return __syncthreads_and(holds) != 0; }  // and waits for all

// Every lane of the warp gets these.
template <class T>
__device__ inline T from_lane(T value, int lane) {
    return __shfl_sync(cuda::whole_warp, value, lane);
}
__device__ inline double sum_in_warp(double value) {
    for (int apart = lanes / 2; apart > 0; apart /= 2)
        value += __shfl_xor_sync(cuda::whole_warp, value, apart);
    return value;
}
__device__ inline int max_in_warp(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(cuda::whole_warp, value);
#else
    for (int apart = lanes / 2; apart > 0; apart /= 2)
        value = max(value, __shfl_xor_sync(cuda::whole_warp, value, apart));
    return value;
#endif
}
#else
inline constexpr int lanes = 1;

KRYLITH_PORTABLE inline int rank() { return 0; }
KRYLITH_PORTABLE inline int size() { return 1; }
KRYLITH_PORTABLE inline void sync() {}
KRYLITH_PORTABLE inline void sync_warp() {}
KRYLITH_PORTABLE inline bool all(bool holds) { return holds; }
template <class T>
KRYLITH_PORTABLE inline T from_lane(T value, int) {
    return value;
}
KRYLITH_PORTABLE inline double sum_in_warp(double value) { return value; }
KRYLITH_PORTABLE inline int max_in_warp(int value) { return value; }
#endif

KRYLITH_PORTABLE inline Complex from_lane(Complex z, int lane) {
    return {from_lane(z.re, lane), from_lane(z.im, lane)};
}
KRYLITH_PORTABLE inline Complex sum_in_warp(Complex z) { return {sum_in_warp(z.re), sum_in_warp(z.im)}; }

KRYLITH_PORTABLE inline int lane() { return rank() % lanes; }
KRYLITH_PORTABLE inline int warp() { return rank() / lanes; }
KRYLITH_PORTABLE inline int warps() { return size() / lanes; }

// store(i, load(i)) for i = first, first + stride and so on below `end`. The loads go several at once, which
// the compiler may not arrange itself, since it cannot know that no store changes them.
template <int at_once, class Load, class Store>
KRYLITH_PORTABLE void stream(Index first, Index end, Index stride, const Load& load, const Store& store) {
    for (; first < end; first += at_once * stride) {
        std::array<decltype(load(0)), at_once> loaded{};
        KRYLITH_UNROLLED
        for (Index k = 0; k < at_once; ++k)
            if (first + k * stride < end) loaded[k] = load(first + k * stride);
        KRYLITH_UNROLLED
        for (Index k = 0; k < at_once; ++k)
            if (first + k * stride < end) store(first + k * stride, loaded[k]);
    }
}

// Which of the teams that share an item this one is. They cannot wait for each other.
struct Share {
    Index item;
    int part, parts;

    // For loops over all those teams' threads, or their warps.
    KRYLITH_PORTABLE Index thread() const { return part * size() + rank(); }
    KRYLITH_PORTABLE Index threads() const { return parts * size(); }
    KRYLITH_PORTABLE Index warp() const { return part * team::warps() + team::warp(); }
    KRYLITH_PORTABLE Index warps() const { return parts * team::warps(); }
};

// Of a team's own memory. Some older GPUs have 64 KB.
inline std::size_t most_shared_bytes(const Device& device) {
    return device.is_gpu() ? device.context().most_shared_bytes() : SIZE_MAX;
}

struct Launch {
    Index items;
    int parts = 1, threads = 256;
};

// A body derives from this. `Memory` is its team's own, and starts with any values.
template <class Memory = char, int threads = 256, int teams = 2>
struct Kernel {
    using Shared = Memory;
    static constexpr int most_threads = threads;
    static constexpr int least_resident = teams;  // on a multiprocessor, which limits the registers
};

#ifdef __CUDACC__
template <class Body>
__global__ void __launch_bounds__(Body::most_threads, Body::least_resident)
    team_kernel(int parts, Body body) {
    extern __shared__ __align__(16) unsigned char team_memory[];
    body(Share{static_cast<Index>(blockIdx.x / parts), static_cast<int>(blockIdx.x % parts), parts},
         *reinterpret_cast<typename Body::Shared*>(team_memory));
}
#endif

// body(share, shared) for every part of every item, in any order.
template <class Body>
void run([[maybe_unused]] const Device& device, Launch launch, const Body& body) {
    using Shared = typename Body::Shared;
#ifdef __CUDACC__
    if (device.is_gpu())
        return cuda::launch(device.context(), {launch.items * launch.parts, launch.threads, sizeof(Shared)},
                            team_kernel<Body>, launch.parts, body);
#endif
    const auto shared = std::make_unique<Shared>();
    for (Index item = 0; item < launch.items; ++item)
        for (int part = 0; part < launch.parts; ++part) body(Share{item, part, launch.parts}, *shared);
}

}  // namespace krylith::team
