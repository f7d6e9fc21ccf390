#include <bit>
#include <cmath>

#include "kernels/cuda/launch.cuh"
#include "kernels/matrix_product.hpp"

// A few lanes share a row of the product, and a hash table for it in shared memory. They take A's entries
// one after another and the matching row of B side by side, so no two add to one sum at once, and the
// order of addition is fixed. Rows that outgrow the table are listed and done again with a larger one.
namespace krylith::cuda {
namespace {

constexpr Index no_key = -1;
constexpr int most_slots = longest_product_row / 3 * 4;
constexpr int steps_at_once = 4;  // rows of B in flight

template <class T>
struct Job {
    CsrView<T> A, B;
    const Index* rows;  // null for all
    Index count;
    int slots;         // a power of two
    Index* row_start;  // or the lengths, when counting
    Index* column;
    T* value;
    Index *outgrown, *outgrown_count;
};

template <class T, bool filling>
struct Table {
    Index* keys;
    T* sums;
    int slots;
    Index added = 0;  // by this lane
    bool full = false;

    __device__ void add(Index column, T term) {
        const int most_probes = filling || slots == most_slots ? slots : min(slots, 24);
        unsigned slot = __umulhi(column * 0x9e3779b1u, slots);
        for (int probe = 0; probe < most_probes; ++probe, slot = (slot + 1) & (slots - 1)) {
            const Index found = atomicCAS(keys + slot, no_key, column);
            if (found != no_key && found != column) continue;
            added += found == no_key;
            if (filling) sums[slot] += term;
            return;
        }
        full = true;
    }
};

// The whole warp stays in step, whatever the lengths of its rows.
template <int lanes, class T, bool filling>
__device__ void add_row(const Job<T>& job, Index next, Index end, Table<T, filling>& table) {
    const int lane = threadIdx.x % lanes;
    const CsrView<T>& B = job.B;
    for (; __any_sync(whole_warp, next < end && !table.full); next += lanes) {
        Index my_begin = 0, my_end = 0;
        T my_factor = 0;
        if (next + lane < end) {
            const Index k = __ldg(job.A.column + next + lane);
            if (filling) my_factor = __ldg(job.A.value + next + lane);
            my_begin = __ldg(B.row_start + k);
            my_end = __ldg(B.row_start + k + 1);
        }
        for (int step = 0; step < lanes && __any_sync(whole_warp, next + step < end); step += steps_at_once) {
            Index q[steps_at_once], last[steps_at_once], column[steps_at_once];
            T value[steps_at_once];
#pragma unroll
            for (int s = 0; s < steps_at_once; ++s) {
                q[s] = __shfl_sync(whole_warp, my_begin, step + s, lanes) + lane;
                last[s] = __shfl_sync(whole_warp, my_end, step + s, lanes);
                column[s] = q[s] < last[s] ? __ldg(B.column + q[s]) : no_key;
                value[s] = filling && q[s] < last[s] ? __ldg(B.value + q[s]) : 0;
            }
#pragma unroll
            for (int s = 0; s < steps_at_once; ++s) {
                const T factor = filling ? __shfl_sync(whole_warp, my_factor, step + s, lanes) : 0;
                if (column[s] != no_key) table.add(column[s], factor * value[s]);
                for (Index more = q[s] + lanes; more < last[s] && !table.full; more += lanes)
                    table.add(__ldg(B.column + more), filling ? factor * __ldg(B.value + more) : 0);
                __syncwarp();
            }
        }
    }
}

// Packs the table's entries at its front, and writes each where its rank among the keys puts it.
template <int lanes, class T>
__device__ void write_sorted(const Table<T, true>& table, Index* column, T* value) {
    const int lane = threadIdx.x % lanes;
    int length = 0;
    for (int slot = lane; slot < table.slots; slot += lanes) {
        const Index key = table.keys[slot];
        const T sum = table.sums[slot];
        const unsigned used = __ballot_sync(whole_warp, key != no_key) >> (lane_number() - lane) &
                              (whole_warp >> (warp_threads - lanes));
        __syncwarp();
        if (key != no_key) {
            const int place = length + __popc(used & ((1u << lane) - 1));
            table.keys[place] = key;
            table.sums[place] = sum;
        }
        length += __popc(used);
    }
    __syncwarp();
    for (int entry = lane; entry < length; entry += lanes) {
        const Index key = table.keys[entry];
        int rank = 0;
#pragma unroll 4
        for (int other = 0; other < length; ++other) rank += table.keys[other] < key;
        column[rank] = key;
        value[rank] = table.sums[entry];
    }
}

// One place more than the slots, so that neighbouring tables start in different banks.
__host__ __device__ int table_stride(int slots) { return slots == most_slots ? slots : slots + 1; }

template <int lanes, class T, bool filling>
__global__ void __launch_bounds__(block_threads) product_kernel(Job<T> job) {
    extern __shared__ double shared_tables[];
    const int lane = threadIdx.x % lanes, group = threadIdx.x / lanes, groups = blockDim.x / lanes;
    const int stride = table_stride(job.slots);
    T* all_sums = reinterpret_cast<T*>(shared_tables);
    Index* all_keys = reinterpret_cast<Index*>(all_sums + (filling ? groups * stride : 0));
    Table<T, filling> table{all_keys + group * stride, all_sums + group * stride, job.slots};
    for (int slot = lane; slot < job.slots; slot += lanes) {
        table.keys[slot] = no_key;
        if (filling) table.sums[slot] = 0;
    }
    __syncwarp();

    const Index task = blockIdx.x * groups + group;
    const bool busy = task < job.count;
    const Index row = !busy ? 0 : job.rows ? job.rows[task] : task;
    const Index start = filling && busy ? job.row_start[row] : 0;
    bool outgrown = filling && busy && job.row_start[row + 1] - start > job.slots / 4 * 3;
    const bool working = busy && !outgrown;
    add_row<lanes>(job, working ? job.A.row_start[row] : 0, working ? job.A.row_start[row + 1] : 0, table);

    if constexpr (filling) {
        write_sorted<lanes>(table, job.column + start, job.value + start);
    } else {
        Index length = table.full ? most_slots + 1 : table.added;
        for (int distance = 1; distance < lanes; distance *= 2)
            length += __shfl_xor_sync(whole_warp, length, distance);
        outgrown = busy && length > most_slots;
        if (busy && lane == 0) job.row_start[row] = length;
    }
    if (outgrown && lane == 0) job.outgrown[atomicAdd(job.outgrown_count, 1)] = row;
}

template <class T, bool filling>
void launch_product(Context& gpu, const Job<T>& job) {
    constexpr int shared_bytes = 48 * 1024;  // what every GPU gives a block unasked
    const int table_bytes =
        table_stride(job.slots) * static_cast<int>(sizeof(Index) + (filling ? sizeof(T) : 0));
    int lanes = 4;
    while (lanes < warp_threads && (1.2 * lanes * job.B.rows < job.B.entries ||
                                    block_threads / lanes * table_bytes > shared_bytes / 4 * 3))
        lanes *= 2;
    const int groups = std::min(block_threads / lanes, shared_bytes / table_bytes);
    const auto kernel = lanes == 4    ? product_kernel<4, T, filling>
                        : lanes == 8  ? product_kernel<8, T, filling>
                        : lanes == 16 ? product_kernel<16, T, filling>
                                      : product_kernel<32, T, filling>;
    launch(gpu, {divide_up(job.count, groups), groups * lanes, std::size_t(groups) * table_bytes}, kernel,
           job);
}

template <class T, bool filling>
void run_product(const Device& device, Job<T> job, double typical_length) {
    job.slots = static_cast<int>(
        std::bit_ceil(static_cast<unsigned>(std::clamp<double>(typical_length * 2, 32, most_slots))));
    Array<Index> rows, counter(device, 1);
    while (job.count > 0) {
        Array<Index> outgrown(device, job.count);
        set_zero(device, counter);
        job.rows = rows.data();
        job.outgrown = outgrown.data();
        job.outgrown_count = counter.data();
        launch_product<T, filling>(device.context(), job);
        if (job.slots == most_slots) return;
        job.count = value_at(device, counter.data());
        job.slots = std::min(4 * job.slots, most_slots);
        rows = std::move(outgrown);
    }
}

}  // namespace

template <class T>
void count_product(const Device& device, CsrView<T> A, CsrView<T> B, Index* lengths) {
    // On grids, a row of t terms has about 3 sqrt(t) different columns.
    const double terms = 1.0 * A.entries / std::max(A.rows, 1) * B.entries / std::max(B.rows, 1);
    run_product<T, false>(device, {A, B, nullptr, A.rows, 0, lengths}, 3 * std::sqrt(terms));
}

template <class T>
void fill_product(const Device& device, CsrView<T> A, CsrView<T> B, Csr<T>& C) {
    run_product<T, true>(device,
                         {A, B, nullptr, A.rows, 0, C.row_start.data(), C.column.data(), C.value.data()},
                         1.0 * C.entries() / std::max(A.rows, 1));
}

template void count_product(const Device&, CsrView<float>, CsrView<float>, Index*);
template void count_product(const Device&, CsrView<double>, CsrView<double>, Index*);
template void fill_product(const Device&, CsrView<float>, CsrView<float>, Csr<float>&);
template void fill_product(const Device&, CsrView<double>, CsrView<double>, Csr<double>&);

}  // namespace krylith::cuda
