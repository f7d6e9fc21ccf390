#include <string>

#include <cusparse.h>

#include "kernels/cuda/context.hpp"
#include "kernels/portable/vectors.hpp"
#include "kernels/sparse_product.hpp"

namespace krylith::cuda {
namespace {

// The only one of cuSPARSE's CSR products that promises the same bits on every run.
constexpr cusparseSpMVAlg_t repeatable = CUSPARSE_SPMV_CSR_ALG2;
constexpr cusparseOperation_t as_stored = CUSPARSE_OPERATION_NON_TRANSPOSE;

template <class T>
constexpr cudaDataType data_type = std::is_same_v<T, double> ? CUDA_R_64F : CUDA_R_32F;

void check(cusparseStatus_t status) {
    if (status != CUSPARSE_STATUS_SUCCESS)
        throw DeviceFault(std::string("cuSPARSE failed: ") + cusparseGetErrorString(status));
}

template <class T>
std::shared_ptr<cusparseDnVecDescr> describe_vector(Index size, T* values) {
    cusparseDnVecDescr_t vector = nullptr;
    check(cusparseCreateDnVec(&vector, size, values, data_type<T>));
    return {vector, cusparseDestroyDnVec};
}

}  // namespace

template <class T>
CusparseProduct<T>::CusparseProduct(const Device& device, CsrView<T> A, Index owned_columns,
                                    Index halo_columns)
    : device_(device), rows_(A.rows), owned_columns_(owned_columns), halo_columns_(halo_columns) {
    const Index columns = owned_columns + halo_columns;
    if (halo_columns > 0) joined_ = Array<T>(device, columns);
    cusparseSpMatDescr_t matrix = nullptr;
    check(cusparseCreateCsr(&matrix, A.rows, columns, A.entries, const_cast<Index*>(A.row_start),
                            const_cast<Index*>(A.column), const_cast<T*>(A.value), CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, data_type<T>));
    matrix_ = std::shared_ptr<cusparseSpMatDescr>(matrix, cusparseDestroySpMat);

    // The size query reads no vector, but wants addresses; multiply() sets the real ones.
    const auto x = describe_vector(columns, const_cast<T*>(A.value));
    const auto y = describe_vector(A.rows, const_cast<T*>(A.value));
    const T one = 1;
    std::size_t bytes = 0;
    check(cusparseSpMV_bufferSize(device.context().cusparse(), as_stored, &one, matrix, x.get(), &one,
                                  y.get(), data_type<T>, repeatable, &bytes));
    workspace_ = Array<char>(device, bytes);
    x_ = x;
    y_ = y;
}

template <class T>
void CusparseProduct<T>::multiply(const ProductTerms<T>& terms, const T* halo, int stride) {
    if (halo_columns_ > 0) {
        device_.copy(joined_.data(), terms.x, owned_columns_ * sizeof(T));
        deinterleave<T>(device_, halo, stride, std::span<T>(joined_).subspan(owned_columns_));
    }
    if (terms.add != nullptr && terms.add != terms.y) device_.copy(terms.y, terms.add, rows_ * sizeof(T));
    const auto x = static_cast<cusparseDnVecDescr_t>(x_.get()),
               y = static_cast<cusparseDnVecDescr_t>(y_.get());
    check(cusparseDnVecSetValues(x, halo_columns_ > 0 ? joined_.data() : const_cast<T*>(terms.x)));
    check(cusparseDnVecSetValues(y, terms.y));
    const T keep_y = terms.add != nullptr ? 1 : 0;
    check(cusparseSpMV(device_.context().cusparse(), as_stored, &terms.scale,
                       static_cast<cusparseSpMatDescr_t>(matrix_.get()), x, &keep_y, y, data_type<T>,
                       repeatable, workspace_.data()));
}

template class CusparseProduct<float>;
template class CusparseProduct<double>;

}  // namespace krylith::cuda
