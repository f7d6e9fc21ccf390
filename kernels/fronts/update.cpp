// The products that are nearly all of a factorisation's work.
#include "kernels/fronts/fronts.hpp"
#include "kernels/fronts/window.hpp"
#include "kernels/portable/team.hpp"
#ifdef __CUDACC__
#include "kernels/fronts/tile_product.cuh"
#endif

namespace krylith::fronts {
namespace {

constexpr int tile_columns = 64;

// Rows are padded, so that the lanes of a warp read from different banks.
template <class T, int tile_rows>
struct TileStages {
    static constexpr int rows = tile_rows, columns = tile_columns, depth = 16 / parts_of<T>, count = 3;
    static constexpr int threads = rows * columns * parts_of<T> / 32, padding = 4 / parts_of<T>;

    T left[count][depth][rows + padding], right[count][depth][columns + padding];  // NOLINT(*-avoid-c-arrays)
};

template <class T, int tile_rows, class Stages = TileStages<T, tile_rows>>
struct UpdateTiles : team::Kernel<Stages, Stages::threads, 512 / Stages::threads> {
    const Front<T>* fronts;
    const Window<T>* windows;
    UpdateOf what;

    KRYLITH_PORTABLE void operator()(team::Share share, [[maybe_unused]] Stages& stages) const {
        const Front<T> F = fronts[share.item];
        Index first_pivot = 0, begin = F.candidates, end = F.size;
        if (what == UpdateOf::window)
            first_pivot = windows[share.item].first, begin = windows[share.item].stale,
            end = windows[share.item].end;
        if (what == UpdateOf::other_candidates)
            first_pivot = windows[share.item].first_pivot, begin = windows[share.item].end,
            end = F.candidates;
        if (first_pivot == F.pivots || begin == end) return;

        // Tiles go down bands of columns, so that those in hand share most of their operands in the cache.
        const Index down = divide_up(F.size - begin, tile_rows),
                    across = divide_up(end - begin, +tile_columns);
        const Index band = std::min(across, 8), in_sheet = down * band * divide_up(across, band);
        for (Index tile = share.part; tile < F.sheets() * in_sheet; tile += share.parts) {
            const auto sheet = Sheet(tile / in_sheet);
            const Index k = tile % in_sheet, row = begin + k / band % down * tile_rows;
            const Index column = begin + (k / (band * down) * band + k % band) * tile_columns;
            if (column >= end || row + tile_rows <= column) continue;
#ifdef __CUDA_ARCH__
            subtract_tile(stages, F, sheet, row, column, end, first_pivot, F.pivots);
#else
            for (Index j = column; j < std::min(end, column + tile_columns); ++j)
                for (Index p = first_pivot; p < F.pivots; ++p) {
                    const T *from = F.column(sheet, p), factor = F.column(other_than(sheet), p)[j - p];
                    T* to = F.any_column(sheet, j);
                    for (Index i = std::max(row, j); i < std::min(F.size, row + tile_rows); ++i)
                        to[i - j] -= from[i - p] * factor;
                }
#endif
        }
    }
};

template <int tile_rows, class T>
void update_in_tiles(const Device& device, const Forest<T>& forest, Batch batch, const Window<T>* windows,
                     UpdateOf what) {
    const Index rows = what == UpdateOf::border ? batch.most_border : batch.most_size;
    const Index columns = what == UpdateOf::border   ? batch.most_border
                          : what == UpdateOf::window ? std::min(batch.most_candidates, window_width)
                                                     : batch.most_candidates;
    const int tiles =
        (forest.is_symmetric ? 1 : 2) * divide_up(rows, tile_rows) * divide_up(columns, tile_columns);
    team::run(device,
              {batch.count, std::min(tiles, 1 + (1 << 24) / batch.count), TileStages<T, tile_rows>::threads},
              UpdateTiles<T, tile_rows>{{}, forest.front + batch.first, windows, what});
}

}  // namespace

bool suit([[maybe_unused]] const Device& device) {
    int generation = 0;
#ifdef __CUDACC__
    if (device.is_gpu())
        cuda::check(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor,
                                           device.context().ordinal()),
                    "describe itself");
#endif
    return generation >= 8;
}

template <class T>
void update(const Device& device, const Forest<T>& forest, Batch batch, const Window<T>* windows,
            UpdateOf what) {
    if (what != UpdateOf::window && batch.most_size > 1000)
        update_in_tiles<128 / parts_of<T>>(device, forest, batch, windows, what);
    else
        update_in_tiles<64 / parts_of<T>>(device, forest, batch, windows, what);
}

template void update(const Device&, const Forest<double>&, Batch, const Window<double>*, UpdateOf);
template void update(const Device&, const Forest<float>&, Batch, const Window<float>*, UpdateOf);
template void update(const Device&, const Forest<Complex>&, Batch, const Window<Complex>*, UpdateOf);

}  // namespace krylith::fronts
