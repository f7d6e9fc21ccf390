#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/cuda/launch.cuh"
#include "kernels/matrix_product.hpp"
#include "kernels/portable/hash.hpp"
#include "kernels/portable/team.hpp"
#include "kernels/scan.hpp"

// A few lanes share a row of the product, and a hash table for it in shared memory. They take A's entries
// one after another and the matching row of B side by side, so no two add to one sum at once, and the
// order of addition is fixed. Rows that outgrow the table are listed and done again with a larger one.
namespace krylith::cuda {
namespace {

constexpr Index no_key = INT32_MAX;
constexpr int most_slots = longest_product_row / 3 * 4;
constexpr int steps_at_once = 2;  // rows of B in flight

// Counting takes nearly as long as adding up. So a draft does both, into rows of one width, which are then
// closed up. Only the rows that are too wide for it are counted first and filled afterwards.
enum class Pass { count, draft, fill };

template <class T>
struct Job {
    CsrView<T> A, B;
    Order order = Order::any;
    Index count = 0;
    const Index* rows = nullptr;  // null for all
    Index sample_step = 1;        // one row is taken of this many
    int slots = 0;                // a power of two
    int draft_width = 0;
    Index* length = nullptr;  // what counts and drafts find
    const Index* row_start = nullptr;
    Index* column = nullptr;
    T* value = nullptr;
    Index *outgrown = nullptr, *outgrown_count = nullptr;
};

// After the keys. They end a sorted read of four at a time, and start neighbouring tables in different banks.
constexpr int spare_slots = 4;

template <class T>
__host__ __device__ int table_bytes(Pass pass, int slots) {
    return (slots + spare_slots) * sizeof(Index) + (pass == Pass::count ? 0 : slots * sizeof(T));
}

// Of a bit for each of a warp's lanes, those of the lanes that share this one's row.
template <int lanes>
__device__ unsigned own_lanes(unsigned bits) {
    return bits >> (lane_number() & -lanes) & (whole_warp >> (warp_threads - lanes));
}

// These kernels wait for instructions, not for memory. So a table is known by its 32-bit addresses.
template <class V>
__device__ V* in_shared(unsigned address) {
    return static_cast<V*>(__cvta_shared_to_generic(address));
}

template <class T, bool filling>
struct Table {
    unsigned keys, sums;
    unsigned key_bytes;
    int full = 0;

    __device__ Index& key(int slot) const { return in_shared<Index>(keys)[slot]; }
    __device__ T& sum(int slot) const { return in_shared<T>(sums)[slot]; }
    __device__ int slots() const { return static_cast<int>(key_bytes / sizeof(Index)); }

    __device__ void add(Index column, T term) {
        const unsigned first = __umulhi(column * 0x9e3779b1u, key_bytes) & -sizeof(Index);
        unsigned place = first;
        for (Index found; (found = atomicCAS(in_shared<Index>(keys + place), no_key, column)) != no_key &&
                          found != column;) {
            place = (place + sizeof(Index)) & (key_bytes - 1);
            if (place == first) {
                full = 1;
                return;
            }
        }
        if (filling) *in_shared<T>(sums + place * (sizeof(T) / sizeof(Index))) += term;
    }
};

// The whole warp stays in step, whatever the lengths of its rows.
template <int lanes, class T, bool filling>
__device__ void add_row(const Job<T>& job, Index next, Index end, Table<T, filling>& table) {
    const int lane = threadIdx.x % lanes;
    const CsrView<T>& B = job.B;
    for (; __any_sync(whole_warp, next < end); next += lanes) {
        Index my_begin = 0, my_end = 0;
        T my_factor = 0;
        if (next + lane < end) {
            const Index k = __ldg(job.A.column + (next + lane));
            if (filling) my_factor = __ldg(job.A.value + (next + lane));
            my_begin = __ldg(B.row_start + k);
            my_end = __ldg(B.row_start + k + 1);
        }
        const int steps = min(team::max_in_warp(end - next), lanes),
                  longest = team::max_in_warp(my_end - my_begin);
#pragma unroll 1
        for (int step = 0; step < steps && longest > 0; step += steps_at_once) {
            Index q[steps_at_once], last[steps_at_once], column[steps_at_once];
            T value[steps_at_once];
#pragma unroll
            for (int s = 0; s < steps_at_once; ++s) {
                q[s] = __shfl_sync(whole_warp, my_begin, step + s, lanes) + lane;
                last[s] = __shfl_sync(whole_warp, my_end, step + s, lanes);
                const Index inside = min(q[s], B.entries - 1);
                column[s] = __ldg(B.column + inside);
                value[s] = filling ? __ldg(B.value + inside) : 0;
            }
#pragma unroll
            for (int s = 0; s < steps_at_once; ++s) {
                const T factor = filling ? __shfl_sync(whole_warp, my_factor, step + s, lanes) : 0;
                if (q[s] < last[s]) table.add(column[s], factor * value[s]);
                if (longest > lanes) {
#pragma unroll 1
                    for (Index more = q[s] + lanes; more < last[s] && !table.full; more += lanes)
                        table.add(__ldg(B.column + more), filling ? factor * __ldg(B.value + more) : 0);
                }
                __syncwarp();
            }
        }
        if (own_lanes<lanes>(__ballot_sync(whole_warp, table.full)) != 0) end = next;
    }
}

// Moves the table's entries to its front, and returns their count.
template <int lanes, class T, bool filling>
__device__ int pack(const Table<T, filling>& table) {
    const int lane = threadIdx.x % lanes;
    int length = 0;
#pragma unroll 2
    for (int slot = lane; slot < table.slots(); slot += lanes) {
        const Index key = table.key(slot);
        const T sum = filling ? table.sum(slot) : 0;
        const unsigned used = own_lanes<lanes>(__ballot_sync(whole_warp, key != no_key));
        __syncwarp();
        if (filling && key != no_key) {
            const int place = length + __popc(used & ((1u << lane) - 1));
            table.key(place) = key;
            table.sum(place) = sum;
        }
        length += __popc(used);
    }
    __syncwarp();
    if (filling && lane < spare_slots) table.key(length + lane) = no_key;
    __syncwarp();
    return length;
}

// To sort them, it writes each packed entry where its rank among the keys puts it.
template <int lanes, class T>
__device__ void write_row(const Table<T, true>& table, int length, Order order, Index* column, T* value) {
    if (order == Order::any) {
        for (int entry = threadIdx.x % lanes; entry < length; entry += lanes)
            column[entry] = table.key(entry), value[entry] = table.sum(entry);
        return;
    }
#pragma unroll 1
    for (int entry = threadIdx.x % lanes; entry < length; entry += 2 * lanes) {
        const int second = entry + lanes < length ? entry + lanes : entry;
        const Index keys[] = {table.key(entry), table.key(second)};
        unsigned ranks[] = {0, 0};
#pragma unroll 2
        for (int first = 0; first < length; first += 4) {
            const int4 others = *reinterpret_cast<const int4*>(&table.key(first));
#pragma unroll
            for (int k = 0; k < 2; ++k)
                for (const Index other : {others.x, others.y, others.z, others.w})
                    ranks[k] += static_cast<unsigned>(other - keys[k]) >> 31;
        }
#pragma unroll
        for (int k = 0; k < 2; ++k) {
            column[ranks[k]] = keys[k];
            value[ranks[k]] = table.sum(k == 0 ? entry : second);
        }
    }
}

template <int lanes, class T, Pass pass>
__global__ void __launch_bounds__(block_threads) product_kernel(Job<T> job) {
    constexpr bool filling = pass != Pass::count;
    extern __shared__ int4 shared_tables[];
    const int lane = threadIdx.x % lanes, group = threadIdx.x / lanes, groups = blockDim.x / lanes;
    // Through a shuffle, or the compiler would work the address out again at every use.
    const unsigned keys = __shfl_sync(whole_warp,
                                      static_cast<unsigned>(__cvta_generic_to_shared(shared_tables)) +
                                          group * table_bytes<T>(pass, job.slots),
                                      0, lanes);
    const unsigned key_bytes = job.slots * sizeof(Index);
    Table<T, filling> table{keys, keys + key_bytes + spare_slots * unsigned{sizeof(Index)}, key_bytes};
#pragma unroll 1
    for (int slot = 4 * lane; slot < job.slots; slot += 4 * lanes) {
        reinterpret_cast<int4&>(table.key(slot)) = {no_key, no_key, no_key, no_key};
        for (int k = 0; filling && k < 4; k += sizeof(int4) / sizeof(T))
            reinterpret_cast<int4&>(table.sum(slot + k)) = {0, 0, 0, 0};
    }
    __syncwarp();

    const Index task = blockIdx.x * groups + group;
    const bool busy = task < job.count;
    const Index item = !busy ? 0 : job.rows ? job.rows[task] : task;
    const Index row = pass == Pass::count && job.sample_step > 1
                          ? item * job.sample_step + static_cast<Index>(scramble(item) % job.sample_step)
                          : item;
    std::size_t start = pass == Pass::draft ? std::size_t(row) * job.draft_width : 0;
    bool outgrown = false;
    if (pass == Pass::fill && busy) {
        start = job.row_start[row];
        outgrown = job.row_start[row + 1] - start > job.slots / 4 * 3;
    }
    const bool working = busy && !outgrown;
    add_row<lanes>(job, working ? job.A.row_start[row] : 0, working ? job.A.row_start[row + 1] : 0, table);

    // A table that was too small is full, and so over either limit.
    const int length = pack<lanes>(table);
    if (pass == Pass::count) outgrown = length == job.slots;
    if (pass == Pass::draft) outgrown = length > job.draft_width;
    if (pass != Pass::fill && busy && lane == 0)
        job.length[item] = pass == Pass::draft && outgrown ? 0 : length;
    if constexpr (filling)
        if (!outgrown) write_row<lanes>(table, length, job.order, job.column + start, job.value + start);
    if (outgrown && lane == 0 && job.outgrown) job.outgrown[atomicAdd(job.outgrown_count, 1)] = item;
}

// A warp takes 32 rows of the draft as one run.
template <class T>
__global__ void __launch_bounds__(block_threads)
    close_up_kernel(Job<T> draft, const Index* row_start, Index* column, T* value) {
    constexpr int at_once = 4;
    const Index own = thread_number();
    const Index start = own < draft.count ? row_start[own] : 0,
                length = own < draft.count ? draft.length[own] : 0;
    const unsigned width = draft.draft_width, inverse_width = UINT32_MAX / width + 1;
    const std::size_t run = std::size_t(own - lane_number()) * width;
    for (unsigned first = 0; first < width; first += at_once) {
        Index to[at_once], columns[at_once];
        T values[at_once];
#pragma unroll
        for (int k = 0; k < at_once; ++k) {
            const unsigned place = (first + k) * warp_threads + lane_number(),
                           row = __umulhi(place, inverse_width);
            const auto in_row = static_cast<Index>(place - row * width);
            to[k] = __shfl_sync(whole_warp, start, row) + in_row;
            if (in_row >= __shfl_sync(whole_warp, length, row) || row >= warp_threads) to[k] = -1;
            if (to[k] < 0) continue;
            columns[k] = __ldcs(draft.column + run + place);
            values[k] = __ldcs(draft.value + run + place);
        }
#pragma unroll
        for (int k = 0; k < at_once; ++k)
            if (to[k] >= 0) column[to[k]] = columns[k], value[to[k]] = values[k];
    }
}

template <Pass pass, class T>
void launch_product(Context& gpu, Job<T> job) {
    constexpr int shared_bytes = 48 * 1024;  // what every GPU gives a block unasked
    const int bytes = table_bytes<T>(pass, job.slots);
    int lanes = 4;
    while (lanes < warp_threads &&
           (2.0 * lanes * job.B.rows < job.B.entries || block_threads / lanes * bytes > shared_bytes / 4 * 3))
        lanes *= 2;
    const int groups = std::clamp(shared_bytes / bytes, 1, block_threads / lanes);
    const auto kernel = lanes == 4    ? product_kernel<4, T, pass>
                        : lanes == 8  ? product_kernel<8, T, pass>
                        : lanes == 16 ? product_kernel<16, T, pass>
                                      : product_kernel<32, T, pass>;
    launch(gpu, {divide_up(job.count, groups), groups * lanes, std::size_t(groups) * bytes}, kernel, job);
}

// Returns the rows that outgrew it.
template <Pass pass, class T>
Array<Index> run_once(const Device& device, Job<T> job) {
    Array<Index> outgrown(device, job.count), counter = zeros<Index>(device, 1);
    job.outgrown = outgrown.data();
    job.outgrown_count = counter.data();
    launch_product<pass>(device.context(), job);
    outgrown.shorten(value_at(device, counter.data()));
    return outgrown;
}

template <Pass pass, class T>
void run_until_all_fit(const Device& device, Job<T> job) {
    Array<Index> rows;
    for (; job.count > 0 && job.slots < most_slots; job.slots = std::min(4 * job.slots, most_slots)) {
        rows = run_once<pass>(device, job);
        job.rows = rows.data();
        job.count = static_cast<Index>(rows.size());
    }
    launch_product<pass>(device.context(), job);
}

int slots_for(double typical_length) {
    return static_cast<int>(
        std::bit_ceil(static_cast<unsigned>(std::clamp<double>(typical_length * 2, 32, most_slots))));
}

template <class T>
void size_draft(const Device& device, Job<T>& job) {
    constexpr Index sample_rows = 1024;
    const CsrView<T>&A = job.A, &B = job.B;
    if (A.rows < 16 * sample_rows) {
        // On grids, a row of t terms has about 3 sqrt(t) different columns.
        job.slots =
            slots_for(4 * std::sqrt(1.0 * A.entries / std::max(A.rows, 1) * B.entries / std::max(B.rows, 1)));
        job.draft_width = job.slots / 4 * 3;
        return;
    }
    Array<Index> found(device, sample_rows);
    launch_product<Pass::count>(device.context(), Job<T>{.A = A,
                                                         .B = B,
                                                         .count = sample_rows,
                                                         .sample_step = A.rows / sample_rows,
                                                         .slots = most_slots,
                                                         .length = found.data()});
    std::vector<Index> lengths = to_host(device, found);
    for (Index& length : lengths) length = std::min(length, longest_product_row);
    const double mean = std::reduce(lengths.begin(), lengths.end(), 0.0) / sample_rows;
    job.slots = slots_for(mean);
    job.draft_width = std::min({*std::max_element(lengths.begin(), lengths.end()) + 2,
                                static_cast<int>(2 * mean) + 2, job.slots / 8 * 7, longest_product_row});
}

}  // namespace

template <class T>
std::optional<Csr<T>> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Order order) {
    Job<T> draft{A, B, order, A.rows};
    size_draft(device, draft);
    Array<Index> lengths(device, A.rows), columns(device, std::size_t(A.rows) * draft.draft_width);
    Array<T> values(device, columns.size());
    draft.length = lengths.data();
    draft.column = columns.data();
    draft.value = values.data();
    const Array<Index> wide = run_once<Pass::draft>(device, draft);

    Csr<T> C{Array<Index>(device, A.rows + std::size_t{1})};
    copy(device, lengths, C.row_start);
    Job<T> rest{.A = A,
                .B = B,
                .order = order,
                .count = static_cast<Index>(wide.size()),
                .rows = wide.data(),
                .slots = std::min(4 * draft.slots, most_slots),
                .length = C.row_start.data()};
    run_until_all_fit<Pass::count>(device, rest);
    if (!wide.empty() && largest_of(device, {C.row_start.data(), std::size_t(A.rows)}) > longest_product_row)
        return {};

    const Index entries = counts_to_offsets(device, C.row_start);
    C.column = Array<Index>(device, entries);
    C.value = Array<T>(device, entries);
    rest.row_start = C.row_start.data();
    rest.column = C.column.data();
    rest.value = C.value.data();
    launch(device.context(), blocks_for(A.rows), close_up_kernel<T>, draft, rest.row_start, rest.column,
           rest.value);
    run_until_all_fit<Pass::fill>(device, rest);
    return C;
}

template <class T>
void fill_product(const Device& device, CsrView<T> A, CsrView<T> B, Order order, Csr<T>& C) {
    run_until_all_fit<Pass::fill>(device, Job<T>{.A = A,
                                                 .B = B,
                                                 .order = order,
                                                 .count = A.rows,
                                                 .slots = slots_for(1.0 * C.entries() / std::max(A.rows, 1)),
                                                 .row_start = C.row_start.data(),
                                                 .column = C.column.data(),
                                                 .value = C.value.data()});
}

template std::optional<Csr<float>> matrix_product(const Device&, CsrView<float>, CsrView<float>, Order);
template std::optional<Csr<double>> matrix_product(const Device&, CsrView<double>, CsrView<double>, Order);
template void fill_product(const Device&, CsrView<float>, CsrView<float>, Order, Csr<float>&);
template void fill_product(const Device&, CsrView<double>, CsrView<double>, Order, Csr<double>&);

}  // namespace krylith::cuda
