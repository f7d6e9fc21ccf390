#include "kernels/matrix_product.hpp"

#include <algorithm>
#include <utility>

#include "kernels/scan.hpp"
#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

template <class T>
std::optional<Csr<T>> product_on_gpu(const Device& device, CsrView<T> A, CsrView<T> B,
                                     Array<Index>& offsets) {
    if (offsets.empty()) {
        Array<Index> lengths(device, A.rows + std::size_t{1});
        cuda::count_product(device, A, B, lengths.data());
        if (largest_of(device, {lengths.data(), std::size_t(A.rows)}) > longest_product_row) return {};
        counts_to_offsets(device, lengths);
        offsets = std::move(lengths);
    }
    const Index entries = value_at(device, offsets.data() + A.rows);
    Csr<T> C{to_device(device, offsets), Array<Index>(device, entries), Array<T>(device, entries)};
    cuda::fill_product(device, A, B, C);
    return C;
}

}  // namespace

template <class T>
std::optional<Csr<T>> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns,
                                     Array<Index>& offsets) {
    std::optional<Csr<T>> C =
        device.is_gpu() ? product_on_gpu(device, A, B, offsets) : cpu::matrix_product(device, A, B, columns);
    if (C)
        count_work(device, A.bytes() + B.bytes() + C->view().bytes(),
                   2.0 * A.entries * B.entries / std::max(B.rows, 1));
    return C;
}

template std::optional<Csr<float>> matrix_product(const Device&, CsrView<float>, CsrView<float>, Index,
                                                  Array<Index>&);
template std::optional<Csr<double>> matrix_product(const Device&, CsrView<double>, CsrView<double>, Index,
                                                   Array<Index>&);

}  // namespace krylith
