#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/multivector.hpp"
#include "kernels/totals.hpp"

namespace krylith {

// Smaller blocks would leave most of a warp, or of a vector register, idle.
inline constexpr int least_large_block = 12;

// A rank's rows as blocks of one size. The ends of its share may cut the first and the last short.
struct BlockRows {
    GlobalIndex first_row;
    Index rows;
    int size;
    Index offset = static_cast<Index>(first_row % size);

    KRYLITH_PORTABLE Index count() const { return rows == 0 ? 0 : divide_up(rows + offset, size); }
    KRYLITH_PORTABLE Index begin(Index block) const { return block == 0 ? 0 : block * size - offset; }
    KRYLITH_PORTABLE Index end(Index block) const {
        return begin(block + 1) < rows ? begin(block + 1) : rows;
    }

    // An inverse is stored by columns, so that neighbouring threads read neighbouring values. A large block's
    // lie together; small ones share each column of `rows` values.
    KRYLITH_PORTABLE std::size_t origin(Index block) const {
        return std::size_t(begin(block)) * (size < least_large_block ? 1 : size);
    }
    KRYLITH_PORTABLE std::size_t column_stride(Index block) const {
        return size < least_large_block ? rows : end(block) - begin(block);
    }
    // Of row i's entry in its block's column c.
    KRYLITH_PORTABLE std::size_t position(Index i, Index c) const {
        const Index block = (i + offset) / size;
        return origin(block) + c * column_stride(block) + (i - begin(block));
    }
};

// `l1` adds to each diagonal entry a part of its row's size outside the block, so that a sweep damps
// whatever the matrix: a quarter, as in Jacobi weighted by 0.8, and more where the diagonal is outweighed.
enum class Damping { none, l1 };

// Fills `inverse`, of rows * size values. A singular block gets the inverse of its diagonal, with 1 for a
// zero; those blocks are returned, by the global number of their first row.
template <class T>
Occurrences invert_diagonal_blocks(const Device& device, CsrView<T> A, BlockRows blocks, Damping damping,
                                   std::span<T> inverse);

// Whether A's rows are whole blocks of that size, with no entry outside them.
bool has_only_blocks(const Device& device, CsrView<double> A, int size);
// Such a matrix's blocks, each dense and by rows.
void spread_blocks(const Device& device, CsrView<double> A, int size, double* blocks);

// y = inverse x + add
template <class T>
void multiply_blocks(const Device& device, BlockRows blocks, std::span<const T> inverse, std::span<const T> x,
                     std::span<T> y, const T* add = nullptr);
template <class T>
void multiply_blocks_all(const Device& device, BlockRows blocks, std::span<const T> inverse,
                         MultiVector<const T> x, MultiVector<T> y, MultiVector<const T> add = {});

// Each block transposed, in the same layout.
template <class T>
Array<T> transposed_blocks(const Device& device, BlockRows blocks, std::span<const T> inverse);

}  // namespace krylith
