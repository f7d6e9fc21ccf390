#include "kernels/cpu/dense.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "kernels/complex.hpp"
#include "kernels/cpu/tasks.hpp"

// The product follows Goto and van de Geijn (2008): blocks of A and B are packed to suit the caches, and a
// tile of C stays in registers. Complex blocks are packed so that the same real kernel multiplies them (Van
// Zee, 2020).
namespace krylith::cpu {
namespace {

constexpr Index packed_depth = 256, packed_rows = 192, packed_columns = 1024;

// Entry (i, j) of C is left alone if i < j - above.
template <class T>
struct DenseProduct {
    DenseView<T> C, A, B;
    Index above;
};

// Strips of `height` rows, each column after column, with zeros past the last row.
template <int height, class T>
[[gnu::always_inline]] inline void pack_strips(DenseView<T> from, T* __restrict to) {
    for (Index first = 0; first < from.rows; first += height, to += std::ptrdiff_t{height} * from.columns) {
        const Index rows = std::min(height, from.rows - first);
        if (rows == height && from.row_step == 1) {
            for (Index p = 0; p < from.columns; ++p)
                std::memcpy(to + p * height, &from(first, p), sizeof(T) * height);
            continue;
        }
        if (rows < height) std::fill_n(to, height * from.columns, T{});
        for (Index p = 0; p < from.columns; ++p)
            for (Index i = 0; i < rows; ++i) to[p * height + i] = from(first + i, p);
    }
}

// Column p of a complex strip becomes two real ones: itself and i times itself if it is of A, and its two
// parts if of B.
template <int height, bool is_left>
[[gnu::always_inline]] inline void pack_complex_strips(DenseView<Complex> from, double* __restrict to) {
    for (Index first = 0; first < from.rows; first += height)
        for (Index p = 0; p < from.columns; ++p, to += std::ptrdiff_t{height} * (is_left ? 4 : 2))
            for (std::ptrdiff_t i = 0; i < height; ++i) {
                const Complex z = first + i < from.rows ? from(first + static_cast<Index>(i), p) : Complex{};
                if (is_left)
                    write_value(to, i, z), write_value(to, height + i, Complex{-z.im, z.re});
                else
                    to[i] = z.re, to[height + i] = z.im;
            }
}

// A tile is three vectors high and `width` columns wide.
template <class T, int vector_bytes, int width>
struct RegisterTile {
    using Vector [[gnu::vector_size(vector_bytes), gnu::aligned(sizeof(double)), gnu::may_alias]] =
        decltype(real_part(T{}));
    static constexpr int parts = parts_of<T>, height = 3 * vector_bytes / int{sizeof(T)};

    template <bool is_left>
    [[gnu::always_inline]] static void pack(DenseView<T> from, double* to) {
        if constexpr (parts == 2)
            pack_complex_strips<is_left ? height : width, is_left>(from, to);
        else
            pack_strips<is_left ? height : width>(from, to);
    }

    [[gnu::always_inline]] static void subtract(DenseView<T> C, Index above, const double* a, const double* b,
                                                Index depth) {
        Vector sum[width][3] = {};  // NOLINT(*-avoid-c-arrays)
        for (Index j = 0; j < C.columns; ++j)
            for (Index i = 0; i < C.rows; i += 64 / sizeof(T)) __builtin_prefetch(&C(i, j));
        for (Index p = 0; p < parts * depth; ++p, a += std::ptrdiff_t{parts} * height, b += width) {
            const auto* column = reinterpret_cast<const Vector*>(a);
#pragma GCC unroll 8
            for (int j = 0; j < width; ++j)
#pragma GCC unroll 3
                for (int v = 0; v < 3; ++v) sum[j][v] += column[v] * b[j];
        }
        if (C.rows == height && C.columns == width && above >= width - 1) {
#pragma GCC unroll 8
            for (int j = 0; j < width; ++j)
#pragma GCC unroll 3
                for (int v = 0; v < 3; ++v) reinterpret_cast<Vector*>(C.column(j))[v] -= sum[j][v];
            return;
        }
        T spilt[width][height];  // NOLINT(*-avoid-c-arrays)
#pragma GCC unroll 8
        for (int j = 0; j < width; ++j)
#pragma GCC unroll 3
            for (int v = 0; v < 3; ++v) reinterpret_cast<Vector*>(spilt[j])[v] = sum[j][v];
        for (Index j = 0; j < C.columns; ++j)
            for (Index i = std::max(0, j - above); i < C.rows; ++i) C.column(j)[i] -= spilt[j][i];
    }

    [[gnu::always_inline]] static void run(const DenseProduct<T>& product, double* packed_a,
                                           double* packed_b) {
        constexpr Index most_depth = packed_depth / parts, most_rows = packed_rows / parts;
        const auto& [C, A, B, above] = product;
        for (Index j0 = 0; j0 < C.columns; j0 += packed_columns)
            for (Index p0 = 0; p0 < A.columns; p0 += most_depth) {
                const Index columns = std::min(packed_columns, C.columns - j0),
                            depth = std::min(most_depth, A.columns - p0);
                pack<false>(B.block(j0, p0, columns, depth), packed_b);
                for (Index i0 = std::max(0, j0 - above); i0 < C.rows; i0 += most_rows) {
                    const Index rows = std::min(most_rows, C.rows - i0);
                    pack<true>(A.block(i0, p0, rows, depth), packed_a);
                    for (Index j = 0; j < columns; j += width)
                        for (Index i = 0; i < rows; i += height) {
                            const Index tile_above = above + (i0 + i) - (j0 + j);
                            if (tile_above <= -height) continue;
                            subtract(C.block(i0 + i, j0 + j, std::min(height, rows - i),
                                             std::min(width, columns - j)),
                                     tile_above, packed_a + std::ptrdiff_t{i} * depth * parts * parts,
                                     packed_b + std::ptrdiff_t{j} * depth * parts, depth);
                        }
                }
            }
    }
};

#ifdef __x86_64__
template <class T>
[[gnu::target("avx512f")]] void subtract_with_avx512(const DenseProduct<T>& product, double* a, double* b) {
    RegisterTile<T, 64, 8>::run(product, a, b);
}
template <class T>
[[gnu::target("avx2,fma")]] void subtract_with_avx2(const DenseProduct<T>& product, double* a, double* b) {
    RegisterTile<T, 32, 4>::run(product, a, b);
}
#endif

struct alignas(64) Packs {
    double a[packed_rows * packed_depth], b[packed_columns * packed_depth];  // NOLINT(*-avoid-c-arrays)
};

template <class T>
void subtract_on_this_thread(const DenseProduct<T>& product) {
    thread_local const auto packs = std::make_unique_for_overwrite<Packs>();
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return subtract_with_avx512(product, packs->a, packs->b);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return subtract_with_avx2(product, packs->a, packs->b);
#endif
    RegisterTile<T, 16, 4>::run(product, packs->a, packs->b);
}

// Waking a thread takes about as long as this many multiplications.
int threads_worth(double multiplications, int threads) {
    return static_cast<int>(std::clamp<double>(multiplications / 2e5, 1, threads));
}

}  // namespace

template <class T>
void subtract_product(DenseView<T> C, DenseView<T> A, DenseView<T> B, int threads, Part part) {
    if (C.rows == 0 || C.columns == 0 || A.columns == 0) return;
    if (C.row_step != 1) return subtract_product(C.transposed(), B, A, threads);
    const Index above = part == Part::lower ? 0 : C.columns;
    const int useful = threads_worth(1.0 * C.rows * C.columns * A.columns, threads);
    if (useful == 1) return subtract_on_this_thread<T>({C, A, B, above});

    // Blocks as large as leaves each thread a few, since each packs its own parts of A and B.
    Index height = 4 * packed_rows, width = 4 * packed_rows;
    const auto blocks = [&] { return divide_up(C.rows, height) * divide_up(C.columns, width); };
    while (blocks() < (part == Part::lower ? 6 : 3) * useful && std::max(height, width) > 48)
        (height >= width ? height : width) /= 2;
    const Index down = divide_up(C.rows, height);
    run_tasks(threads, blocks(), [&](int task, int) {
        const Index i = task % down * height, j = task / down * width;
        const Index rows = std::min(height, C.rows - i), columns = std::min(width, C.columns - j);
        if (i + rows > j - above)
            subtract_on_this_thread<T>({C.block(i, j, rows, columns), A.block(i, 0, rows, A.columns),
                                        B.block(j, 0, columns, B.columns), above + i - j});
    });
}

template <class T>
void divide_by_transposed(DenseView<T> X, DenseView<T> L, int threads) {
    const Index order = X.columns;
    if (const int useful = threads_worth(0.5 * X.rows * order * order, threads); useful > 1 && X.rows > 48) {
        const Index height = divide_up(divide_up(X.rows, useful), 24) * 24;
        return run_tasks(threads, divide_up(X.rows, height), [&](int task, int) {
            divide_by_transposed(X.block(task * height, 0, std::min(height, X.rows - task * height), order),
                                 L, 1);
        });
    }
    if (order > 8) {
        const Index half = divide_up(order, 16) * 8, rest = order - half;
        divide_by_transposed(X.block(0, 0, X.rows, half), L, 1);
        subtract_product(X.block(0, half, X.rows, rest), X.block(0, 0, X.rows, half),
                         L.block(half, 0, rest, half), 1);
        return divide_by_transposed(X.block(0, half, X.rows, rest), L.block(half, half, rest, rest), 1);
    }
    if (X.row_step != 1) {
        for (Index i = 0; i < X.rows; ++i)
            for (Index j = 1; j < order; ++j)
                for (Index p = 0; p < j; ++p) X(i, j) -= L(j, p) * X(i, p);
        return;
    }
    for (Index j = 1; j < order; ++j)
        for (Index p = 0; p < j; ++p) {
            const T factor = L(j, p), *__restrict from = X.column(p);
            T* __restrict to = X.column(j);
            for (Index i = 0; i < X.rows; ++i) to[i] -= factor * from[i];
        }
}

template void subtract_product(DenseView<double>, DenseView<double>, DenseView<double>, int, Part);
template void divide_by_transposed(DenseView<double>, DenseView<double>, int);
template void subtract_product(DenseView<Complex>, DenseView<Complex>, DenseView<Complex>, int, Part);
template void divide_by_transposed(DenseView<Complex>, DenseView<Complex>, int);

}  // namespace krylith::cpu
