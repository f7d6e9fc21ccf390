#include "kernels/matrix_product.hpp"

#include <algorithm>

#include "kernels/scan.hpp"

namespace krylith {

template <class T>
std::optional<Array<Index>> product_offsets(const Device& device, CsrView<T> A, CsrView<T> B, Index columns) {
    Array<Index> offsets(device, A.rows + std::size_t{1});
    Index* length = offsets.data();
    if (device.is_gpu())
        cuda::count_product(device, A, B, length);
    else
        cpu::count_product(device, A, B, columns, length);
    if (largest_of(device, {length, std::size_t(A.rows)}) > longest_product_row) return {};
    counts_to_offsets(device, offsets);
    return offsets;
}

template <class T>
Csr<T> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns,
                      std::span<const Index> offsets) {
    const Index entries = value_at(device, offsets.data() + A.rows);
    Csr<T> C{to_device(device, offsets), Array<Index>(device, entries), Array<T>(device, entries)};
    device.count_work(A.bytes() + B.bytes() + C.view().bytes(),
                      2.0 * A.entries * B.entries / std::max(B.rows, 1));
    if (device.is_gpu())
        cuda::fill_product(device, A, B, C);
    else
        cpu::fill_product(device, A, B, columns, C);
    return C;
}

template std::optional<Array<Index>> product_offsets(const Device&, CsrView<float>, CsrView<float>, Index);
template std::optional<Array<Index>> product_offsets(const Device&, CsrView<double>, CsrView<double>, Index);
template Csr<float> matrix_product(const Device&, CsrView<float>, CsrView<float>, Index,
                                   std::span<const Index>);
template Csr<double> matrix_product(const Device&, CsrView<double>, CsrView<double>, Index,
                                    std::span<const Index>);

}  // namespace krylith
