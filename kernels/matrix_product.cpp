#include "kernels/matrix_product.hpp"

#include <algorithm>

#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

template <class T>
std::optional<Csr<T>> product_on_gpu(const Device& device, CsrView<T> A, CsrView<T> B, Array<Index>& offsets,
                                     Order order) {
    if (offsets.empty()) {
        std::optional<Csr<T>> C = cuda::matrix_product(device, A, B, order);
        if (C) offsets = C->row_start.shared();
        return C;
    }
    const Index entries = value_at(device, offsets.data() + A.rows);
    Csr<T> C{offsets.shared(), Array<Index>(device, entries), Array<T>(device, entries)};
    cuda::fill_product(device, A, B, order, C);
    return C;
}

}  // namespace

template <class T>
std::optional<Csr<T>> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns,
                                     Array<Index>& offsets, Order order) {
    std::optional<Csr<T>> C = device.is_gpu() ? product_on_gpu(device, A, B, offsets, order)
                                              : cpu::matrix_product(device, A, B, columns, order);
    if (C)
        count_work(device, A.bytes() + B.bytes() + C->view().bytes(),
                   2.0 * A.entries * B.entries / std::max(B.rows, 1));
    return C;
}

template std::optional<Csr<float>> matrix_product(const Device&, CsrView<float>, CsrView<float>, Index,
                                                  Array<Index>&, Order);
template std::optional<Csr<double>> matrix_product(const Device&, CsrView<double>, CsrView<double>, Index,
                                                   Array<Index>&, Order);

}  // namespace krylith
