#include "kernels/cuda/staging.cuh"
#include "kernels/scan.hpp"
#include "kernels/sparse_product.hpp"

namespace krylith::cuda {
namespace {

constexpr int ranks_at_once = 8;

// One warp's slice. Its rows' first entries lie side by side, then the second entries of those that have
// one, and so on, in the places that CSR gives the slice.
class Slice {
public:
    __device__ Slice(Index number, Index rows, const Index* row_start, const std::uint8_t* skip)
        : row(number * warp_threads + lane_number()) {
        begin = __ldg(row_start + min(row, rows));
        end = __ldg(row_start + min(row + 1, rows));
        is_multiplied = row < rows && (skip == nullptr || skip[row] == 0);
        length = is_multiplied ? end - begin : 0;
        width = __reduce_max_sync(whole_warp, length);
        next_ = __shfl_sync(whole_warp, begin, 0);
    }

    // Of this lane's entry number k, for each k in turn; -1 if it has none.
    __device__ Index place(Index k) {
        const unsigned present = __ballot_sync(whole_warp, k < length);
        const Index mine = next_ + __popc(present & ((1u << lane_number()) - 1));
        next_ += __popc(present);
        return k < length ? mine : -1;
    }

    Index row, begin, end, length, width;
    bool is_multiplied;

private:
    Index next_;
};

__device__ Index slice_number() { return blockIdx.x * (blockDim.x / warp_threads) + warp_number(); }

__global__ void __launch_bounds__(block_threads)
    widths_kernel(Index rows, const Index* row_start, const std::uint8_t* skip, Index* widths) {
    if (slice_number() * warp_threads >= rows) return;
    const Slice slice(slice_number(), rows, row_start, skip);
    if (lane_number() == 0) widths[slice_number()] = slice.width;
}

template <class T>
__global__ void __launch_bounds__(staging_warps* warp_threads)
    pack_kernel(CsrView<T> A, typename SlicedProduct<T>::View packed, int room) {
    using In = Staged<const Index, const T>;
    extern __shared__ double pack_near[];
    if (slice_number() * warp_threads >= A.rows) return;
    Slice slice(slice_number(), A.rows, A.row_start, packed.skip);
    const In read(A.column, A.value, __shfl_sync(whole_warp, slice.begin, 0),
                  __shfl_sync(whole_warp, slice.end, warp_threads - 1),
                  reinterpret_cast<char*>(pack_near) + warp_number() * In::entry_bytes * room, room);
    read.fetch();
    const auto column_of = [&](Index k, Index none) {
        return k < slice.length ? read.column[slice.begin + k] : none;
    };

    bool is_wide = false;
    for (Index k = 0; k < slice.width; ++k)
        is_wide |= __reduce_max_sync(whole_warp, column_of(k, 0)) -
                       __reduce_min_sync(whole_warp, column_of(k, INT32_MAX)) >
                   UINT16_MAX;
    if (lane_number() == 0) packed.is_wide[slice_number()] = is_wide;

    Index* bases = packed.base + packed.first_base[slice_number()];
    for (Index k = 0; k < slice.width; ++k) {
        const Index column = column_of(k, INT32_MAX),
                    base = is_wide ? 0 : __reduce_min_sync(whole_warp, column);
        const Index place = slice.place(k);
        if (lane_number() == 0) bases[k] = base;
        if (place < 0) continue;
        packed.low[place] = static_cast<std::uint16_t>(column - base);
        if (is_wide) packed.high[place] = static_cast<std::uint16_t>(column >> 16);
        packed.value[place] = read.value[slice.begin + k];
    }
}

// Moves 6 bytes an entry and 12 a row in single precision, where CSR moves 8 and 12.
template <class T>
__global__ void __launch_bounds__(block_threads)
    sliced_kernel(typename SlicedProduct<T>::View A, ProductTerms<T> terms) {
    if (slice_number() * warp_threads >= A.rows) return;
    const bool is_wide = __ldg(A.is_wide + slice_number()) != 0;
    const Index* bases = A.base + __ldg(A.first_base + slice_number());
    Slice slice(slice_number(), A.rows, A.row_start, A.skip);

    T sum = 0;
    for (Index first = 0; first < slice.width; first += ranks_at_once) {
        Index column[ranks_at_once];
        T value[ranks_at_once];
#pragma unroll
        for (int k = 0; k < ranks_at_once; ++k) {
            const Index place = slice.place(first + k);
            value[k] = place < 0 ? 0 : __ldg(A.value + place);
            column[k] = place < 0 ? -1
                                  : __ldg(A.low + place) +
                                        (is_wide ? __ldg(A.high + place) << 16 : __ldg(bases + first + k));
        }
#pragma unroll
        for (int k = 0; k < ranks_at_once; ++k) value[k] *= column[k] < 0 ? 0 : __ldg(terms.x + column[k]);
#pragma unroll
        for (int k = 0; k < ranks_at_once; ++k) sum += value[k];
    }
    if (slice.is_multiplied) terms.store(slice.row, sum);
}

}  // namespace

template <class T>
SlicedProduct<T>::SlicedProduct(const Device& device, CsrView<T> A, const std::uint8_t* skip)
    : device_(device), low_(device, A.entries), high_(device, A.entries), values_(device, A.entries) {
    Context& gpu = device.context();
    const Index slices = divide_up(A.rows, warp_threads);
    first_bases_ = Array<Index>(device, slices + std::size_t{1});
    launch(gpu, blocks_for(A.rows), widths_kernel, A.rows, A.row_start, skip, first_bases_.data());
    bases_ = Array<Index>(device, counts_to_offsets(device, first_bases_));
    are_wide_ = Array<std::uint8_t>(device, slices);
    view_ = {A.rows,           A.row_start, skip,         first_bases_.data(), bases_.data(),
             are_wide_.data(), low_.data(), high_.data(), values_.data()};

    const int room = static_cast<int>(std::min(1.4 * warp_threads * A.entries / A.rows + 32, 2048.0)) / 2 * 2;
    launch(gpu,
           {divide_up(slices, staging_warps), staging_warps * warp_threads,
            staging_warps * (sizeof(Index) + sizeof(T)) * room},
           pack_kernel<T>, A, view_, room);
}

template <class T>
void SlicedProduct<T>::multiply(const ProductTerms<T>& terms) const {
    launch(device_.context(), blocks_for(view_.rows), sliced_kernel<T>, view_, terms);
}

template class SlicedProduct<float>;
template class SlicedProduct<double>;

}  // namespace krylith::cuda
