#include "kernels/sparse_product.hpp"

#include "kernels/cpu/threads.hpp"

namespace krylith::cpu {
namespace {

template <class T>
void multiply_one(const CsrView<T> A, const std::uint8_t* skip, const ProductTerms<T> terms, Index begin,
                  Index end) {
    for (Index i = begin; i < end; ++i) {
        if (skip != nullptr && skip[i] != 0) continue;
        std::size_t p = A.row_start[i];
        const std::size_t last = A.row_start[i + 1];
        __builtin_prefetch(A.value + p + 256);
        __builtin_prefetch(A.column + p + 512);
        T sum = 0;
        for (; p + 8 <= last; p += 8) {
            __builtin_prefetch(A.value + p + 264);
            __builtin_prefetch(A.column + p + 520);
#pragma GCC unroll 8
            for (std::size_t k = 0; k < 8; ++k) sum += A.value[p + k] * terms.x[A.column[p + k]];
        }
        for (; p < last; ++p) sum += A.value[p] * terms.x[A.column[p]];
        terms.store(i, sum);
    }
}

// Their sums are independent chains, and share the branch at the end of each row.
template <class T>
void multiply_four(const CsrView<T> A, const std::uint8_t* skip, const std::array<ProductTerms<T>, 4> terms,
                   Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
        if (skip != nullptr && skip[i] != 0) continue;
        std::array<T, 4> sums{};
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
#pragma GCC unroll 4
            for (int k = 0; k < 4; ++k) sums[k] += A.value[p] * terms[k].x[A.column[p]];
        }
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) terms[k].store(i, sums[k]);
    }
}

}  // namespace

template <class T>
void multiply_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip,
                   const MultiProductTerms<T>& terms) {
    in_parts(device, A.rows, [&](int, Index begin, Index end) {
        // A tile's entries stay in the cache for the later vectors.
        const Index tile = terms.count() == 1 ? end - begin : 512;
        for (Index first = begin; first < end; first += tile) {
            const Index last = first + std::min(tile, end - first);
            int k = 0;
            for (; k + 4 <= terms.count(); k += 4)
                multiply_four(A, skip, {terms[k], terms[k + 1], terms[k + 2], terms[k + 3]}, first, last);
            for (; k < terms.count(); ++k) multiply_one(A, skip, terms[k], first, last);
        }
    });
}

template void multiply_rows(const Device&, CsrView<float>, const std::uint8_t*,
                            const MultiProductTerms<float>&);
template void multiply_rows(const Device&, CsrView<double>, const std::uint8_t*,
                            const MultiProductTerms<double>&);

}  // namespace krylith::cpu
