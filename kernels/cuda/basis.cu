#include "kernels/basis.hpp"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/tuned_kernels.hpp"

namespace krylith::cuda {
namespace {

// The values that one 16-byte access moves.
template <class T>
struct alignas(16) Pack {
    static constexpr int width = 16 / sizeof(T);
    T at[width];
};

// Rows past the end read as zero and are not written. `whole` promises that there are none.
template <bool whole, class T>
__device__ Pack<T> load(const T* vector, Index row, Index rows) {
    Pack<T> pack;
    if constexpr (whole) {
        pack = *reinterpret_cast<const Pack<T>*>(vector + row);
    } else {
#pragma unroll
        for (int k = 0; k < Pack<T>::width; ++k) pack.at[k] = row + k < rows ? vector[row + k] : 0;
    }
    return pack;
}

template <bool whole, class T>
__device__ void store(T* vector, Index row, Index rows, const Pack<T>& pack) {
    if constexpr (whole) {
        *reinterpret_cast<Pack<T>*>(vector + row) = pack;
    } else {
#pragma unroll
        for (int k = 0; k < Pack<T>::width; ++k)
            if (row + k < rows) vector[row + k] = pack.at[k];
    }
}

constexpr int packs_per_lane = 4;
constexpr int most_vectors_per_block = 64;
template <class T>
constexpr Index tile_rows = packs_per_lane* warp_threads* Pack<T>::width;

// One warp's tile of w and u stays in registers while vectors [first, last) stream past.
template <bool whole, class T>
__device__ void add_tile_dots(BasisView<T> V, int j, int first, int last, Index tile, double* sums) {
    const auto row = [&](int k) { return tile + (k * warp_threads + lane_number()) * Pack<T>::width; };
    Pack<T> w[packs_per_lane], u[packs_per_lane], next[packs_per_lane];
#pragma unroll
    for (int k = 0; k < packs_per_lane; ++k) {
        w[k] = load<whole>(V[j], row(k), V.rows);
        u[k] = load<whole>(V[j + 1], row(k), V.rows);
        next[k] = load<whole>(V[last - 1], row(k), V.rows);
    }
    // Downwards, so that w and u are read again while they are still in cache.
    for (int i = last - 1; i >= first; --i) {
        T with_w = 0, with_u = 0;
#pragma unroll
        for (int k = 0; k < packs_per_lane; ++k) {
#pragma unroll
            for (int e = 0; e < Pack<T>::width; ++e) {
                with_w += next[k].at[e] * w[k].at[e];
                with_u += next[k].at[e] * u[k].at[e];
            }
        }
        if (i > first) {
#pragma unroll
            for (int k = 0; k < packs_per_lane; ++k) next[k] = load<whole>(V[i - 1], row(k), V.rows);
        }
        // Even lanes collect the products with w and odd ones those with u, which halves the shuffles.
        const bool odd = lane_number() % 2 == 1;
        T sum = (odd ? with_u : with_w) + __shfl_xor_sync(whole_warp, odd ? with_w : with_u, 1);
        for (int distance = 2; distance < warp_threads; distance *= 2)
            sum += __shfl_xor_sync(whole_warp, sum, distance);
        if (lane_number() < 2) sums[2 * (i - first) + lane_number()] += sum;
    }
}

// Blocks along x share the rows, and along y the vectors. The last block to finish adds the block sums
// in block order.
template <class T>
__global__ void __launch_bounds__(block_threads, 3)
    dots_kernel(BasisView<T> V, int j, int vectors_per_block, double* partial_sums, unsigned* finished,
                double* sums) {
    __shared__ double warp_sums[block_warps][2 * most_vectors_per_block];
    __shared__ bool is_last;
    const int first = blockIdx.y * vectors_per_block, last = min(first + vectors_per_block, j + 2);
    double* mine = warp_sums[warp_number()];
    for (int k = lane_number(); k < 2 * (last - first); k += warp_threads) mine[k] = 0;
    __syncwarp();

    const Index tiles = divide_up(V.rows, tile_rows<T>);
    for (Index t = blockIdx.x * block_warps + warp_number(); t < tiles; t += gridDim.x * block_warps) {
        if (t + 1 < tiles)
            add_tile_dots<true>(V, j, first, last, t * tile_rows<T>, mine);
        else
            add_tile_dots<false>(V, j, first, last, t * tile_rows<T>, mine);
    }
    __syncthreads();

    const int count = 2 * (j + 2);
    if (threadIdx.x < 2 * (last - first)) {
        double sum = 0;
        for (int warp = 0; warp < block_warps; ++warp) sum += warp_sums[warp][threadIdx.x];
        partial_sums[blockIdx.x * count + 2 * first + threadIdx.x] = sum;
        __threadfence();
    }
    __syncthreads();
    const unsigned others = gridDim.x * gridDim.y - 1;
    if (threadIdx.x == 0) is_last = atomicInc(finished, others) == others;
    __syncthreads();
    if (!is_last) return;

    constexpr int sharers = 4;  // neighbouring threads share a sum
    for (int base = 0; base < count; base += block_threads / sharers) {
        const int k = base + threadIdx.x / sharers;
        double sum = 0;
#pragma unroll 8
        for (unsigned block = threadIdx.x % sharers; k < count && block < gridDim.x; block += sharers)
            sum += __ldcg(partial_sums + block * count + k);
        for (int distance = 1; distance < sharers; distance *= 2)
            sum += __shfl_xor_sync(whole_warp, sum, distance);
        if (k < count && threadIdx.x % sharers == 0) sums[k] = sum;
    }
}

template <bool whole, class T>
__device__ void update_pack(BasisView<T> V, int j, Index row, const double* __restrict__ c) {
    Pack<T> w = load<whole>(V[j], row, V.rows), u = load<whole>(V[j + 1], row, V.rows);
#pragma unroll 8
    for (int i = 0; i < j; ++i) {
        const Pack<T> v = load<whole>(V[i], row, V.rows);
        const T from_w = static_cast<T>(c[2 * i]), from_u = static_cast<T>(c[2 * i + 1]);
#pragma unroll
        for (int e = 0; e < Pack<T>::width; ++e) {
            w.at[e] -= from_w * v.at[e];
            u.at[e] -= from_u * v.at[e];
        }
    }
#pragma unroll
    for (int e = 0; e < Pack<T>::width; ++e) {
        w.at[e] *= static_cast<T>(c[2 * j]);
        u.at[e] = (u.at[e] - static_cast<T>(c[2 * j + 1]) * w.at[e]) * static_cast<T>(c[2 * j + 2]);
    }
    store<whole>(V[j], row, V.rows, w);
    store<whole>(V[j + 1], row, V.rows, u);
}

// Blocks run from the last rows to the first: the dots have just left the last rows in the L2 cache,
// and the next product starts with the first.
template <class T>
__global__ void __launch_bounds__(block_threads)
    update_kernel(BasisView<T> V, int j, const double* __restrict__ coefficients,
                  const int* __restrict__ stop) {
    if (*stop != 0) return;
    const Index row = ((gridDim.x - 1 - blockIdx.x) * block_threads + threadIdx.x) * Pack<T>::width;
    if (row + Pack<T>::width <= V.rows)
        update_pack<true>(V, j, row, coefficients);
    else if (row < V.rows)
        update_pack<false>(V, j, row, coefficients);
}

template <class T>
__global__ void __launch_bounds__(block_threads)
    combine_kernel(BasisView<T> V, int count, const double* __restrict__ weights, T* result) {
    const Index row = thread_number();
    if (row >= V.rows) return;
    T sum = 0;
#pragma unroll 8
    for (int i = 0; i < count; ++i) sum += static_cast<T>(weights[i]) * V[i][row];
    result[row] = sum;
}

template <class T>
int row_blocks_for_dots(Context& gpu, Index rows) {
    return std::clamp(divide_up(rows, tile_rows<T> * block_warps), 1, resident_blocks(gpu, dots_kernel<T>));
}

}  // namespace

std::size_t partial_sums_needed(const Device& device, Index rows, int vectors) {
    Context& gpu = device.context();
    const int blocks =
        std::max(row_blocks_for_dots<float>(gpu, rows), row_blocks_for_dots<double>(gpu, rows));
    return std::size_t{2} * vectors * blocks;
}

template <class T>
void dots(const Device& device, BasisView<T> V, int j, double* partial_sums, double* sums) {
    Context& gpu = device.context();
    const int row_blocks = row_blocks_for_dots<T>(gpu, V.rows);
    // Short vectors cannot fill the GPU by rows alone.
    const int groups = std::max(1, gpu.multiprocessors() / row_blocks);
    const int vectors_per_block = std::min(divide_up(j + 2, groups), most_vectors_per_block);
    launch(gpu, dim3(row_blocks, divide_up(j + 2, vectors_per_block)), dots_kernel<T>, V, j,
           vectors_per_block, partial_sums, gpu.finished_blocks(), sums);
}

template <class T>
void update(const Device& device, BasisView<T> V, int j, const double* coefficients, const int* stop) {
    launch(device.context(), blocks_for(divide_up(V.rows, Pack<T>::width)), update_kernel<T>, V, j,
           coefficients, stop);
}

template <class T>
void combine(const Device& device, BasisView<T> V, int count, const double* weights, T* result) {
    launch(device.context(), blocks_for(V.rows), combine_kernel<T>, V, count, weights, result);
}

template void dots(const Device&, BasisView<float>, int, double*, double*);
template void dots(const Device&, BasisView<double>, int, double*, double*);
template void update(const Device&, BasisView<float>, int, const double*, const int*);
template void update(const Device&, BasisView<double>, int, const double*, const int*);
template void combine(const Device&, BasisView<float>, int, const double*, float*);
template void combine(const Device&, BasisView<double>, int, const double*, double*);

std::vector<TunedKernel> basis_kernels() {
    return {{"dot", reinterpret_cast<const void*>(dots_kernel<double>)},
            {"update", reinterpret_cast<const void*>(update_kernel<double>)},
            {"combine", reinterpret_cast<const void*>(combine_kernel<double>)}};
}

}  // namespace krylith::cuda
