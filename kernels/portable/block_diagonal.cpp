#include "kernels/portable/block_diagonal.hpp"

#include <limits>

#include "kernels/portable/row_sums.hpp"
#include "kernels/portable/vectors.hpp"
#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

// A diagonal entry, given the sum of the sizes of its row's entries outside its block.
template <class T>
KRYLITH_PORTABLE T damped(T diagonal, T outside, Damping damping) {
    if (damping == Damping::none) return diagonal;
    const T own = std::abs(diagonal);
    return own + (outside > own ? (5 * outside - 3 * own) / 8 : outside / 4);
}

// One diagonal block, inverted where it lies.
template <class T>
struct Block {
    T* values;
    std::size_t stride;
    Index begin, size;

    KRYLITH_PORTABLE T& operator()(Index r, Index c) const { return values[c * stride + begin + r]; }

    KRYLITH_PORTABLE void load(CsrView<T> A, Damping damping) const {
        for (Index r = 0; r < size; ++r) {
            for (Index c = 0; c < size; ++c) (*this)(r, c) = 0;
            T outside = 0;
            for (Index p = A.row_start[begin + r], end = A.row_start[begin + r + 1]; p < end; ++p) {
                const Index c = A.column[p] - begin;
                if (c >= 0 && c < size)
                    (*this)(r, c) = A.value[p];
                else
                    outside += std::abs(A.value[p]);
            }
            (*this)(r, r) = damped((*this)(r, r), outside, damping);
        }
    }

    // Gauss-Jordan with row exchanges, on rows scaled to a largest entry of 1. False if singular.
    KRYLITH_PORTABLE bool invert(T* row_largest, Index* pivot_row) const {
        const Block& a = *this;
        for (Index r = 0; r < size; ++r) {
            Largest<T> largest;
            for (Index c = 0; c < size; ++c) largest.add(std::abs(a(r, c)));
            if (largest.value == 0) return false;
            for (Index c = 0; c < size; ++c) a(r, c) /= largest.value;
            row_largest[r] = largest.value;
        }
        for (Index k = 0; k < size; ++k) {
            Index best = k;
            for (Index r = k + 1; r < size; ++r)
                if (std::abs(a(r, k)) > std::abs(a(best, k))) best = r;
            const T pivot = a(best, k);
            if (std::abs(pivot) <= size * std::numeric_limits<T>::epsilon()) return false;
            pivot_row[k] = best;
            a(best, k) = 1;
            for (Index c = 0; c < size; ++c) {
                const T scaled = a(best, c) / pivot;
                a(best, c) = a(k, c);
                a(k, c) = scaled;
            }
            for (Index r = 0; r < size; ++r) {
                if (r == k) continue;
                const T factor = a(r, k);
                a(r, k) = 0;
                for (Index c = 0; c < size; ++c) a(r, c) -= factor * a(k, c);
            }
        }
        bool finite = true;
        for (Index r = 0; r < size; ++r) {
            for (Index k = size - 1; k >= 0; --k) {
                const T moved = a(r, k);
                a(r, k) = a(r, pivot_row[k]);
                a(r, pivot_row[k]) = moved;
            }
            for (Index c = 0; c < size; ++c) finite &= std::isfinite(a(r, c) /= row_largest[c]);
        }
        return finite;
    }

    KRYLITH_PORTABLE void invert_diagonal() const {
        for (Index r = 0; r < size; ++r) {
            const T inverse = 1 / (*this)(r, r);
            for (Index c = 0; c < size; ++c) (*this)(r, c) = 0;
            (*this)(r, r) = std::isfinite(inverse) ? inverse : 1;
        }
    }
};

template <class T>
struct MultiplyBlockRow {
    BlockRows blocks;
    const T *inverse, *x, *add;
    T* y;

    KRYLITH_PORTABLE void operator()(Index i) const {
        const Index block = (i + blocks.offset) / blocks.size;
        const Index begin = blocks.begin(block), size = blocks.end(block) - begin;
        T sum = add ? add[i] : 0;
        for (Index c = 0; c < size; ++c) sum += inverse[std::size_t(c) * blocks.rows + i] * x[begin + c];
        y[i] = sum;
    }
};

template <class T>
struct MultiplyBlockRowOfAll {
    BlockRows blocks;
    const T* inverse;
    MultiVector<const T> x, add;
    MultiVector<T> y;

    KRYLITH_PORTABLE void operator()(Index i) const {
        const Index block = (i + blocks.offset) / blocks.size;
        const Index begin = blocks.begin(block), size = blocks.end(block) - begin;
        T sum[most_vectors] = {};  // NOLINT(*-avoid-c-arrays)
        for_each_vector(add.count(), [&](int k) { sum[k] = add.data(k)[i]; });
        for (Index c = 0; c < size; ++c) {
            const T entry = inverse[std::size_t(c) * blocks.rows + i];
            for_each_vector(x.count(), [&](int k) { sum[k] += entry * x.data(k)[begin + c]; });
        }
        for_each_vector(x.count(), [&](int k) { y.data(k)[i] = sum[k]; });
    }
};

template <class T>
struct TransposeBlockRow {
    BlockRows blocks;
    const T* from;
    T* to;

    KRYLITH_PORTABLE void operator()(Index i) const {
        const Index block = (i + blocks.offset) / blocks.size;
        const Index begin = blocks.begin(block), size = blocks.end(block) - begin;
        const std::size_t rows = blocks.rows;
        for (Index c = 0; c < blocks.size; ++c)
            to[c * rows + i] = c < size ? from[(i - begin) * rows + begin + c] : 0;
    }
};

template <class T>
struct InvertDiagonal {
    struct Row {
        T own = 0, outside = 0;

        KRYLITH_PORTABLE void merge(const Row& next) {
            own += next.own;
            outside += next.outside;
        }
    };
    using Total = Occurrences;

    GlobalIndex first_row;
    Damping damping;
    T* inverse;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<T> A, Index begin, Index end) const {
        Row row;
        for (Index p = begin; p < end; ++p) {
            if (A.column[p] == i)
                row.own = A.value[p];
            else
                row.outside += std::abs(A.value[p]);
        }
        return row;
    }
    KRYLITH_PORTABLE void finish(Index i, Row row, Occurrences& singular) const {
        const T inverted = 1 / damped(row.own, row.outside, damping);
        inverse[i] = std::isfinite(inverted) ? inverted : 1;
        if (!std::isfinite(inverted)) singular.note(first_row + i);
    }
};

}  // namespace

template <class T>
Occurrences invert_diagonal_blocks(const Device& device, CsrView<T> A, BlockRows blocks, Damping damping,
                                   std::span<T> inverse) {
    if (blocks.size == 1)
        return sum_rows(device, A, InvertDiagonal<T>{blocks.first_row, damping, inverse.data()});
    Array<T> row_largest(device, A.rows);
    Array<Index> pivot_rows(device, A.rows);
    T *values = inverse.data(), *largest = row_largest.data();
    Index* pivot_row = pivot_rows.data();
    return reduce<Occurrences>(device, blocks.count(), [=] KRYLITH_PORTABLE(Index k, Occurrences & singular) {
        const Index begin = blocks.begin(k);
        const Block<T> block{values, std::size_t(A.rows), begin, blocks.end(k) - begin};
        block.load(A, damping);
        if (block.invert(largest + begin, pivot_row + begin)) return;
        singular.note(blocks.first_row + begin);
        block.load(A, damping);
        block.invert_diagonal();
    });
}

template <class T>
void multiply_blocks(const Device& device, BlockRows blocks, std::span<const T> inverse, std::span<const T> x,
                     std::span<T> y, const T* add) {
    if (blocks.size == 1 && add == nullptr) return weigh(device, inverse, x, y);
    count_work(device, sizeof(T) * (blocks.size + (add ? 3.0 : 2.0)) * blocks.rows,
               2.0 * blocks.size * blocks.rows);
    for_each(device, blocks.rows, MultiplyBlockRow<T>{blocks, inverse.data(), x.data(), add, y.data()});
}

template <class T>
void multiply_blocks_all(const Device& device, BlockRows blocks, std::span<const T> inverse,
                         MultiVector<const T> x, MultiVector<T> y, MultiVector<const T> add) {
    if (x.count() == 1) return multiply_blocks(device, blocks, inverse, x[0], y[0], add.data(0));
    if (blocks.size == 1 && add.count() == 0) return weigh_all(device, inverse, x, y);
    for_each(device, blocks.rows, MultiplyBlockRowOfAll<T>{blocks, inverse.data(), x, add, y});
}

template <class T>
Array<T> transposed_blocks(const Device& device, BlockRows blocks, std::span<const T> inverse) {
    Array<T> result(device, inverse.size());
    for_each(device, blocks.rows, TransposeBlockRow<T>{blocks, inverse.data(), result.data()});
    return result;
}

template void multiply_blocks_all(const Device&, BlockRows, std::span<const float>, MultiVector<const float>,
                                  MultiVector<float>, MultiVector<const float>);
template Array<float> transposed_blocks(const Device&, BlockRows, std::span<const float>);
template void multiply_blocks_all(const Device&, BlockRows, std::span<const double>,
                                  MultiVector<const double>, MultiVector<double>, MultiVector<const double>);
template Array<double> transposed_blocks(const Device&, BlockRows, std::span<const double>);
template Occurrences invert_diagonal_blocks(const Device&, CsrView<float>, BlockRows, Damping,
                                            std::span<float>);
template void multiply_blocks(const Device&, BlockRows, std::span<const float>, std::span<const float>,
                              std::span<float>, const float*);
template Occurrences invert_diagonal_blocks(const Device&, CsrView<double>, BlockRows, Damping,
                                            std::span<double>);
template void multiply_blocks(const Device&, BlockRows, std::span<const double>, std::span<const double>,
                              std::span<double>, const double*);

}  // namespace krylith
