#pragma once

#include "kernels/csr.hpp"
#include "kernels/cuda/parallel.cuh"

// A thread that walks along its own row wastes most of each memory transaction. So a warp first copies its
// rows' entries, which lie side by side, into shared memory, and gathers what it writes there too.
namespace krylith::cuda {

inline constexpr int staging_warps = 2;

// The entries that a warp has room for, given the mean that one of its threads takes.
inline int staging_room(double per_thread) {
    return static_cast<int>(std::min(1.4 * warp_threads * per_thread + 32, 1024.0)) / 2 * 2;
}

// Entries [begin, end) of two arrays, at their own indices: in shared memory if they fit, else where they
// are.
template <class Column, class T>
class Staged {
public:
    static constexpr std::size_t entry_bytes = sizeof(Column) + sizeof(T);

    __device__ Staged(Column* far_column, T* far_value, Index begin, Index end, char* near, int room)
        : column(far_column),
          value(far_value),
          far_column_(far_column),
          far_value_(far_value),
          begin_(begin),
          end_(end - begin <= room ? end : begin) {
        if (begin_ == end_) return;
        column = reinterpret_cast<Column*>(near) - begin;
        value = reinterpret_cast<T*>(near + sizeof(Column) * room) - begin;
    }

    __device__ void fetch() const {
#pragma unroll 8
        for (Index p = begin_ + lane_number(); p < end_; p += warp_threads) {
            const_cast<std::remove_const_t<Column>&>(column[p]) = __ldg(far_column_ + p);
            const_cast<std::remove_const_t<T>&>(value[p]) = __ldg(far_value_ + p);
        }
        __syncwarp();
    }
    __device__ void put_back() const {
        __syncwarp();
#pragma unroll 4
        for (Index p = begin_ + lane_number(); p < end_; p += warp_threads) {
            far_column_[p] = column[p];
            far_value_[p] = value[p];
        }
    }

    Column* column;
    T* value;

private:
    Column* far_column_;
    T* far_value_;
    Index begin_, end_;
};

// Where the rows of a result go; nowhere if `row_start` is null.
template <class T, class Column>
struct RowsOut {
    const Index* row_start = nullptr;
    Column* column = nullptr;
    T* value = nullptr;
};

struct RowTasks {
    Index count;
    int rows_each, per_warp, room_in, room_out;
};

template <class T, class Column, class Body>
__global__ void __launch_bounds__(staging_warps* warp_threads)
    rows_kernel(CsrView<T> A, RowsOut<T, Column> out, RowTasks tasks, Body body) {
    using In = Staged<const Index, const T>;
    using Out = Staged<Column, T>;
    extern __shared__ double rows_near[];
    char* near = reinterpret_cast<char*>(rows_near) +
                 warp_number() * (In::entry_bytes * tasks.room_in + Out::entry_bytes * tasks.room_out);
    const Index first = (blockIdx.x * staging_warps + warp_number()) * tasks.per_warp,
                last = min(first + tasks.per_warp, tasks.count);
    if (first >= last) return;

    const In read(A.column, A.value, A.row_start[first * tasks.rows_each],
                  A.row_start[last * tasks.rows_each], near, tasks.room_in);
    const Out written(out.column, out.value, out.row_start ? out.row_start[first] : 0,
                      out.row_start ? out.row_start[last] : 0, near + In::entry_bytes * tasks.room_in,
                      tasks.room_out);
    read.fetch();
    A.column = read.column;
    A.value = read.value;
    if (first + lane_number() < last) body(first + lane_number(), A, written.column, written.value);
    written.put_back();
}

template <class Total, class T, class Column, class Body>
__global__ void __launch_bounds__(staging_warps* warp_threads)
    reduce_rows_kernel(CsrView<T, Column> A, RowTasks tasks, Body body, BlockTotals<Total> totals) {
    using In = Staged<const Column, const T>;
    extern __shared__ double rows_near[];
    char* near = reinterpret_cast<char*>(rows_near) + warp_number() * In::entry_bytes * tasks.room_in;
    Total total;
    for (std::int64_t first = (blockIdx.x * staging_warps + warp_number()) * tasks.per_warp; first < A.rows;
         first += gridDim.x * staging_warps * tasks.per_warp) {
        const Index last = min(static_cast<Index>(first) + tasks.per_warp, A.rows), i = first + lane_number();
        const In read(A.column, A.value, A.row_start[first], A.row_start[last], near, tasks.room_in);
        read.fetch();
        if (i < last)
            body(i, CsrView<T, Column>{A.rows, A.entries, A.row_start, read.column, read.value}, total);
        __syncwarp();
    }
    totals.template hand_in<staging_warps * warp_threads>(total);
}

template <class Total, class T, class Column, class Body>
Total reduce_rows(Context& gpu, CsrView<T, Column> A, const Body& body) {
    const double read = 1.0 * A.entries / std::max(A.rows, 1);
    RowTasks tasks{.count = A.rows, .room_in = staging_room(read)};
    tasks.per_warp = static_cast<int>(std::clamp<double>(tasks.room_in / (1.3 * read + 1), 1, warp_threads));
    // One block merges their totals, so more would cost more than they gain.
    constexpr int most_blocks = std::min<int>(Context::scratch_bytes / sizeof(Total), 12288);
    const int blocks = std::min(divide_up(A.rows, tasks.per_warp * staging_warps), int{most_blocks});
    launch(
        gpu,
        {blocks, staging_warps * warp_threads, staging_warps * (sizeof(Column) + sizeof(T)) * tasks.room_in},
        reduce_rows_kernel<Total, T, Column, Body>, A, tasks, body, BlockTotals<Total>(gpu));
    return merge_blocks<Total>(gpu, blocks);
}

template <class T, class Column, class Body>
void for_each_rows(Context& gpu, CsrView<T> A, int rows_each, RowsOut<T, Column> out, Index entries_out,
                   const Body& body) {
    RowTasks tasks{A.rows / rows_each, rows_each};
    if (tasks.count == 0) return;
    const double read = 1.0 * A.entries / tasks.count, written = 1.0 * entries_out / tasks.count;
    tasks.room_in = staging_room(read);
    tasks.room_out = out.row_start ? std::min(staging_room(written), 736) : 0;  // 48 KB in all, at the widest
    const double fit = std::min(tasks.room_in / (1.3 * read + 1),
                                out.row_start ? tasks.room_out / (1.3 * written + 1) : warp_threads);
    tasks.per_warp = static_cast<int>(std::clamp<double>(fit, 1, warp_threads));
    const std::size_t bytes =
        (sizeof(Index) + sizeof(T)) * tasks.room_in + (sizeof(Column) + sizeof(T)) * tasks.room_out;
    launch(gpu,
           {divide_up(tasks.count, tasks.per_warp * staging_warps), staging_warps * warp_threads,
            staging_warps * bytes},
           rows_kernel<T, Column, Body>, A, out, tasks, body);
}

}  // namespace krylith::cuda
