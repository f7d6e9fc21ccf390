#include "kernels/basis.hpp"

#include <array>
#include <functional>

#include "kernels/cpu/threads.hpp"

namespace krylith::cpu {
namespace {

// Rows are taken in tiles, so that w and u stay in cache while the other vectors stream past, four at a time.
constexpr Index tile_rows = 1024;
constexpr int group = 4;

// Threads add into separate cache lines.
std::size_t sums_stride(int vectors) { return 4 * std::size_t(vectors) + 8; }

// The tile of vector i; or, for a place in a group past the last vector, of one that is in cache.
template <class T>
const T* tile_of(BasisView<T> V, int i, int count, Index begin) {
    return V[std::min(i, count - 1)] + begin;
}

template <class T>
KRYLITH_VECTORISED void add_tile_dots(BasisView<T> V, int j, Index begin, Index rows, double* sums) {
    const int count = j + 2;
    const T *w = V[j] + begin, *u = V[j + 1] + begin;
    for (int i = 0; i < count; i += group) {
        const T *a = V[i] + begin, *b = tile_of(V, i + 1, count, begin);
        const T *c = tile_of(V, i + 2, count, begin), *d = tile_of(V, i + 3, count, begin);
        T aw = 0, au = 0, bw = 0, bu = 0, cw = 0, cu = 0, dw = 0, du = 0;
#pragma omp simd reduction(+ : aw, au, bw, bu, cw, cu, dw, du)
        for (Index r = 0; r < rows; ++r) {
            aw += a[r] * w[r], au += a[r] * u[r], bw += b[r] * w[r], bu += b[r] * u[r];
            cw += c[r] * w[r], cu += c[r] * u[r], dw += d[r] * w[r], du += d[r] * u[r];
        }
        const std::array found{aw, au, bw, bu, cw, cu, dw, du};
        for (int k = 0; k < 2 * std::min(group, count - i); ++k) sums[2 * i + k] += found[k];
    }
}

KRYLITH_VECTORISED void add_tile_exactly(BasisView<double> V, int j, DotBounds::Lengths lengths, Index begin,
                                         Index rows, double* sums) {
    const double *w = V[j] + begin, *u = V[j + 1] + begin;
    for (int i = 0; i < j + 2; ++i) {
        const double* v = V[i] + begin;
        const Rounders with_w = lengths.rounders(i, j, false), with_u = lengths.rounders(i, j, true);
        double w_high = 0, w_low = 0, u_high = 0, u_low = 0;
#pragma omp simd reduction(+ : w_high, w_low, u_high, u_low)
        for (Index r = 0; r < rows; ++r) {
            with_w.add(v[r] * w[r], w_high, w_low);
            with_u.add(v[r] * u[r], u_high, u_low);
        }
        for (int k = 4 * i; const double part : {w_high, w_low, u_high, u_low}) sums[k++] += part;
    }
}

KRYLITH_VECTORISED double largest_in(const double* x, Index rows, double most) {
#pragma omp simd reduction(max : most)
    for (Index r = 0; r < rows; ++r) most = std::abs(x[r]) > most ? std::abs(x[r]) : most;
    return most;
}

template <class T>
KRYLITH_VECTORISED void update_tile(BasisView<T> V, int j, Index begin, Index rows,
                                    const double* coefficients) {
    T *w = V[j] + begin, *u = V[j + 1] + begin;
    for (int i = 0; i < j; i += group) {
        const T *a = V[i] + begin, *b = tile_of(V, i + 1, j, begin);
        const T *c = tile_of(V, i + 2, j, begin), *d = tile_of(V, i + 3, j, begin);
        std::array<T, 2 * std::size_t{group}> k{};
        std::copy_n(&coefficients[2 * std::size_t(i)], 2 * std::min(group, j - i), k.begin());
#pragma omp simd
        for (Index r = 0; r < rows; ++r) {
            w[r] -= k[0] * a[r] + k[2] * b[r] + k[4] * c[r] + k[6] * d[r];
            u[r] -= k[1] * a[r] + k[3] * b[r] + k[5] * c[r] + k[7] * d[r];
        }
    }
    const double* last = &coefficients[2 * std::size_t(j)];
    const T w_scale = last[0], along_w = last[1], u_scale = last[2];
#pragma omp simd
    for (Index r = 0; r < rows; ++r) {
        w[r] *= w_scale;
        u[r] = (u[r] - along_w * w[r]) * u_scale;
    }
}

template <class T>
KRYLITH_VECTORISED void combine_tile(BasisView<T> V, int count, Index begin, Index rows,
                                     const double* weights, T* result) {
    std::fill_n(result, rows, 0);
    for (int i = 0; i < count; ++i) {
        const T weight = weights[i], *v = V[i] + begin;
#pragma omp simd
        for (Index r = 0; r < rows; ++r) result[r] += weight * v[r];
    }
}

// work(part, begin, rows) for each tile.
template <class Work>
void in_tiles(const Device& device, Index rows, const Work& work) {
    in_parts(device, rows, [&](int part, Index begin, Index end) {
        for (Index tile = begin; tile < end; tile += tile_rows)
            work(part, tile, std::min(tile_rows, end - tile));
    });
}

// add_tile(begin, rows, totals) adds to its thread's `count` totals, and those are merged in thread order.
template <class AddTile, class Merge = std::plus<>>
void total_up(const Device& device, Index rows, int j, int count, double* partial_sums, double* totals,
              const AddTile& add_tile, Merge merge = {}) {
    const int parts = parts_for(device, rows);
    const std::size_t stride = sums_stride(j + 2);
    std::fill_n(partial_sums, parts * stride, 0);
    in_tiles(device, rows, [&](int part, Index begin, Index length) {
        add_tile(begin, length, partial_sums + part * stride);
    });
    for (int k = 0; k < count; ++k) {
        totals[k] = 0;
        for (int part = 0; part < parts; ++part)
            totals[k] = merge(totals[k], partial_sums[part * stride + k]);
    }
}

}  // namespace

std::size_t partial_sums_needed(const Device& device, Index rows, int vectors) {
    return parts_for(device, rows) * sums_stride(vectors);
}

template <class T>
void dots(const Device& device, BasisView<T> V, int j, double* partial_sums, double* sums) {
    total_up(device, V.rows, j, 2 * (j + 2), partial_sums, sums,
             [&](Index begin, Index rows, double* mine) { add_tile_dots(V, j, begin, rows, mine); });
}

void exact_dots(const Device& device, BasisView<double> V, int j, DotBounds bounds, double* partial_sums,
                double* sums) {
    const DotBounds::Lengths lengths = bounds.lengths();
    total_up(device, V.rows, j, 4 * (j + 2), partial_sums, sums, [&](Index begin, Index rows, double* mine) {
        add_tile_exactly(V, j, lengths, begin, rows, mine);
    });
}

void largest(const Device& device, BasisView<double> V, int j, double* partial_sums, double* sizes) {
    const auto add_tile = [&](Index begin, Index rows, double* mine) {
        for (const int k : {0, 1}) mine[k] = largest_in(V[j + k] + begin, rows, mine[k]);
    };
    total_up(device, V.rows, j, 2, partial_sums, sizes, add_tile,
             [](double a, double b) { return std::max(a, b); });
}

template <class T>
void update(const Device& device, BasisView<T> V, int j, const double* coefficients, const int* stop) {
    if (*stop != 0) return;
    in_tiles(device, V.rows,
             [&](int, Index begin, Index rows) { update_tile(V, j, begin, rows, coefficients); });
}

template <class T>
void combine(const Device& device, BasisView<T> V, int count, const double* weights, T* result) {
    in_tiles(device, V.rows, [&](int, Index begin, Index rows) {
        combine_tile(V, count, begin, rows, weights, result + begin);
    });
}

template void dots(const Device&, BasisView<float>, int, double*, double*);
template void dots(const Device&, BasisView<double>, int, double*, double*);
template void update(const Device&, BasisView<float>, int, const double*, const int*);
template void update(const Device&, BasisView<double>, int, const double*, const int*);
template void combine(const Device&, BasisView<float>, int, const double*, float*);
template void combine(const Device&, BasisView<double>, int, const double*, double*);

}  // namespace krylith::cpu
