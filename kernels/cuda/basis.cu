#include "kernels/basis.hpp"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/tuned_kernels.hpp"

namespace krylith::cuda {
namespace {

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

// The two ways to add up a lane's products of one vector with w and with u, into `parts` values each.
template <class T>
struct PlainSums {
    static constexpr int parts = 1, blocks_at_once = 3;
    struct Setting {
        __device__ Setting lengths() const { return {}; }
    };
    using Lengths = Setting;

    T values[2] = {};
    __device__ PlainSums(Lengths, int, int) {}
    __device__ void add(T v, T w, T u) {
        values[0] += v * w;
        values[1] += v * u;
    }
};

struct ExactSums {
    static constexpr int parts = 2, blocks_at_once = 2;
    using Setting = DotBounds;
    using Lengths = DotBounds::Lengths;

    double values[4] = {};
    Rounders with_w, with_u;
    __device__ ExactSums(Lengths lengths, int i, int j)
        : with_w(lengths.rounders(i, j, false)), with_u(lengths.rounders(i, j, true)) {}
    __device__ void add(double v, double w, double u) {
        with_w.add(__dmul_rn(v, w), values[0], values[1]);  // never fused with the sum that follows
        with_u.add(__dmul_rn(v, u), values[2], values[3]);
    }
};

// Lane k gets the warp's total of values[k]. Lanes first divide the values among them, which saves shuffles.
template <class T, int count>
__device__ T warp_totals(T (&values)[count]) {
#pragma unroll
    for (int half = count / 2; half > 0; half /= 2) {
        const bool upper = (lane_number() & half) != 0;
#pragma unroll
        for (int k = 0; k < half; ++k)
            values[k] = (upper ? values[k + half] : values[k]) +
                        __shfl_xor_sync(whole_warp, upper ? values[k] : values[k + half], half);
    }
    for (int distance = count; distance < warp_threads; distance *= 2)
        values[0] += __shfl_xor_sync(whole_warp, values[0], distance);
    return values[0];
}

// One warp's tile of w and u stays in registers while vectors [first, last) stream past.
template <bool whole, class Sums, class T>
__device__ void add_tile_dots(BasisView<T> V, int j, typename Sums::Lengths lengths, int first, int last,
                              Index tile, double* sums) {
    constexpr int slots = 2 * Sums::parts;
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
        Sums mine(lengths, i, j);
#pragma unroll
        for (int k = 0; k < packs_per_lane; ++k) {
            const Pack<T> v = next[k];
            if (i > first) next[k] = load<whole>(V[i - 1], row(k), V.rows);
#pragma unroll
            for (int e = 0; e < Pack<T>::width; ++e) mine.add(v.at[e], w[k].at[e], u[k].at[e]);
        }
        const T sum = warp_totals(mine.values);
        if (lane_number() < slots) sums[slots * (i - first) + lane_number()] += sum;
    }
}

// Blocks along x share the rows, and along y the vectors. The last block to finish adds the block sums
// in block order.
template <class T, class Sums = PlainSums<T>>
__global__ void __launch_bounds__(block_threads, Sums::blocks_at_once)
    dots_kernel(BasisView<T> V, int j, typename Sums::Setting setting, int vectors_per_block,
                double* partial_sums, unsigned* finished, double* sums) {
    constexpr int slots = 2 * Sums::parts;
    __shared__ double warp_sums[block_warps][slots * most_vectors_per_block];
    __shared__ bool is_last;
    const int first = blockIdx.y * vectors_per_block, last = min(first + vectors_per_block, j + 2);
    double* mine = warp_sums[warp_number()];
    for (int k = lane_number(); k < slots * (last - first); k += warp_threads) mine[k] = 0;
    __syncwarp();

    const auto lengths = setting.lengths();
    const Index tiles = divide_up(V.rows, tile_rows<T>);
    for (Index t = blockIdx.x * block_warps + warp_number(); t < tiles; t += gridDim.x * block_warps) {
        if (t + 1 < tiles)
            add_tile_dots<true, Sums>(V, j, lengths, first, last, t * tile_rows<T>, mine);
        else
            add_tile_dots<false, Sums>(V, j, lengths, first, last, t * tile_rows<T>, mine);
    }
    __syncthreads();

    const int count = slots * (j + 2);
    if (threadIdx.x < slots * (last - first)) {
        double sum = 0;
        for (int warp = 0; warp < block_warps; ++warp) sum += warp_sums[warp][threadIdx.x];
        partial_sums[blockIdx.x * count + slots * first + threadIdx.x] = sum;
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

// The bits of numbers that are not negative are ordered as the numbers are.
__global__ void __launch_bounds__(block_threads)
    largest_kernel(BasisView<double> V, int j, unsigned long long* sizes) {
    const double* x = V[j + blockIdx.y];
    double most = 0;
#pragma unroll 8
    for (std::int64_t row = thread_number(); row < V.rows; row += gridDim.x * block_threads)
        most = fmax(most, fabs(x[row]));
    for (int distance = 1; distance < warp_threads; distance *= 2)
        most = fmax(most, __shfl_xor_sync(whole_warp, most, distance));
    if (lane_number() == 0) atomicMax(sizes + blockIdx.y, __double_as_longlong(most));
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

template <class T, class Sums = PlainSums<T>>
int row_blocks_for_dots(Context& gpu, Index rows) {
    return std::clamp(divide_up(rows, tile_rows<T> * block_warps), 1,
                      resident_blocks(gpu, dots_kernel<T, Sums>));
}

template <class Sums, class T>
void launch_dots(Context& gpu, BasisView<T> V, int j, typename Sums::Setting setting, double* partial_sums,
                 double* sums) {
    const int row_blocks = row_blocks_for_dots<T, Sums>(gpu, V.rows);
    // Short vectors cannot fill the GPU by rows alone.
    const int groups = std::max(1, gpu.multiprocessors() / row_blocks);
    const int vectors_per_block = std::min(divide_up(j + 2, groups), most_vectors_per_block);
    launch(gpu, dim3(row_blocks, divide_up(j + 2, vectors_per_block)), dots_kernel<T, Sums>, V, j, setting,
           vectors_per_block, partial_sums, gpu.finished_blocks(), sums);
}

}  // namespace

std::size_t partial_sums_needed(const Device& device, Index rows, int vectors) {
    Context& gpu = device.context();
    const int exact = device.is_reproducible() ? 2 * row_blocks_for_dots<double, ExactSums>(gpu, rows) : 0;
    return std::size_t{2} * vectors *
           std::max({row_blocks_for_dots<float>(gpu, rows), row_blocks_for_dots<double>(gpu, rows), exact});
}

template <class T>
void dots(const Device& device, BasisView<T> V, int j, double* partial_sums, double* sums) {
    launch_dots<PlainSums<T>>(device.context(), V, j, {}, partial_sums, sums);
}

void exact_dots(const Device& device, BasisView<double> V, int j, DotBounds bounds, double* partial_sums,
                double* sums) {
    launch_dots<ExactSums>(device.context(), V, j, bounds, partial_sums, sums);
}

void largest(const Device& device, BasisView<double> V, int j, double* sizes) {
    Context& gpu = device.context();
    gpu.set_bytes(sizes, 0, 2 * sizeof(double));
    launch(gpu, dim3(std::min(blocks_for(V.rows), resident_blocks(gpu, largest_kernel) / 2), 2),
           largest_kernel, V, j, reinterpret_cast<unsigned long long*>(sizes));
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
