#include "kernels/sparse_product.hpp"

#include "kernels/portable/long_rows.hpp"
#include "kernels/portable/parallel.hpp"
#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

// Our GPU kernel gives each row's sum to one thread, which does not suit long rows.
template <class T>
bool has_long_rows(const Device& device, CsrView<T> A) {
    return A.entries / 96 > A.rows || count_rows_longer_than(device, A, std::max(1024, A.entries / 4096)) > 0;
}

template <class T>
Array<std::uint8_t> mark_boundary(const Device& device, CsrView<T> A, Index owned_columns) {
    Array<std::uint8_t> marks(device, A.rows);
    std::uint8_t* mark = marks.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        const Index begin = A.row_start[i], end = A.row_start[i + 1];
        mark[i] =
            begin < end && (A.column[begin] >= owned_columns || A.column[end - 1] >= owned_columns) ? 1 : 0;
    });
    return marks;
}

struct IsMarked {
    const std::uint8_t* mark;
    KRYLITH_PORTABLE bool operator()(Index i) const { return mark[i] != 0; }
};

template <class T>
struct MultiplyListedRow {
    CsrView<T> A;
    const Index* rows;
    SplitVector<T> x;
    ProductTerms<T> terms;

    KRYLITH_PORTABLE void operator()(Index k) const {
        const Index i = rows[k];
        T sum = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) sum += A.value[p] * x[A.column[p]];
        terms.store(i, sum);
    }
};

template <class T>
struct MultiplyListedRowOfAll {
    CsrView<T> A;
    const Index* rows;
    Index owned_columns;
    const T* halo;
    MultiProductTerms<T> terms;

    KRYLITH_PORTABLE void operator()(Index listed) const {
        const Index i = rows[listed];
        const int count = terms.count();
        T sum[most_vectors] = {};  // NOLINT(*-avoid-c-arrays)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const Index j = A.column[p];
            const T value = A.value[p];
            for_each_vector(count, [&](int k) {
                sum[k] +=
                    value * (j < owned_columns ? terms.x.data(k)[j] : halo[(j - owned_columns) * count + k]);
            });
        }
        for_each_vector(count, [&](int k) { terms[k].store(i, sum[k]); });
    }
};

}  // namespace

template <class T>
SparseProduct<T>::SparseProduct(const Device& device, CsrView<T> A, Index owned_columns, Index halo_columns,
                                ProductKernel kernel)
    : device_(device), A_(A), owned_columns_(owned_columns) {
    if (device.is_gpu() && A.entries > 0 &&
        (kernel == ProductKernel::cusparse ||
         (kernel == ProductKernel::fastest && !device.is_reproducible() && has_long_rows(device, A)))) {
        cusparse_ = std::make_shared<cuda::CusparseProduct<T>>(device, A, owned_columns, halo_columns);
    } else if (halo_columns > 0) {
        needs_halo_ = mark_boundary(device, A, owned_columns);
        boundary_rows_ = select(device, A.rows, IsMarked{needs_halo_.data()});
    }
}

// A smaller matrix stays in the cache, and needs more warps than one for each slice.
template <class T>
void SparseProduct<T>::pack() {
    if (!device_.is_gpu() || cusparse_ || paged_ || A_.rows < 300'000) return;
    if (A_.entries / cuda::longest_short_row <= A_.rows)
        has_only_short_rows_ = count_rows_longer_than(device_, A_, cuda::longest_short_row) == 0;
    if (has_only_short_rows_ || A_.entries / 4 < A_.rows) return;
    cuda::PagedColumns paged = cuda::paged_columns(device_, A_.rows, A_.entries, A_.row_start, A_.column);
    if (paged.paged_entries > A_.entries / 2)
        paged_ = std::make_shared<const cuda::PagedColumns>(std::move(paged));
}

template <class T>
void SparseProduct<T>::freeze() {
    pack();
    if (!device_.is_gpu() && A_.rows >= 1000 && !sliced_)
        sliced_ = cpu::sliced_rows(device_, A_, needs_halo_.data());
}

template <class T>
void SparseProduct<T>::interior(const ProductTerms<T>& terms) const {
    count_work(
        device_,
        A_.bytes() - (paged_ ? 2.0 * (paged_->paged_entries - A_.rows) : 0) +
            sizeof(T) * (owned_columns_ + (1.0 + (terms.add ? 1 : 0) + (terms.weight ? 1 : 0)) * A_.rows),
        2.0 * A_.entries);
    if (sliced_)
        cpu::multiply_rows(device_, *sliced_, needs_halo_.data(), MultiProductTerms<T>::of(terms));
    else if (!device_.is_gpu())
        cpu::multiply_rows(device_, A_, needs_halo_.data(), MultiProductTerms<T>::of(terms));
    else if (!cusparse_ && has_only_short_rows_)
        cuda::multiply_short_rows(device_, A_, needs_halo_.data(), terms);
    else if (!cusparse_)
        cuda::multiply_rows(device_, A_, paged_.get(), owned_columns_, needs_halo_.data(), terms);
}

template <class T>
void SparseProduct<T>::boundary(const ProductTerms<T>& terms, const T* halo) const {
    if (device_.is_gpu() && cusparse_) return cusparse_->multiply(terms, halo, 1);
    for_each(device_, static_cast<Index>(boundary_rows_.size()),
             MultiplyListedRow<T>{A_, boundary_rows_.data(), {terms.x, halo, owned_columns_}, terms});
}

template <class T>
void SparseProduct<T>::prepare_for_several() {
    if (device_.is_gpu() && !cusparse_ && !has_straggler_.has_value())
        has_straggler_ = count_rows_longer_than(device_, A_, std::max(256, A_.entries / 16384)) > 0;
}

template <class T>
void SparseProduct<T>::interior_all(const MultiProductTerms<T>& terms) const {
    if (terms.count() == 1) return interior(terms[0]);
    const double values_of_each = owned_columns_ + (terms.add.count() > 0 ? 2.0 : 1.0) * A_.rows;
    count_work(device_,
               A_.bytes() + sizeof(T) * (terms.count() * values_of_each + (terms.weight ? A_.rows : 0)),
               2.0 * A_.entries * terms.count());
    if (sliced_)
        cpu::multiply_rows(device_, *sliced_, needs_halo_.data(), terms);
    else if (!device_.is_gpu())
        cpu::multiply_rows(device_, A_, needs_halo_.data(), terms);
    else if (has_straggler_.value_or(false))
        cuda::multiply_rows_of_each(device_, A_, paged_.get(), owned_columns_, needs_halo_.data(), terms);
    else if (!cusparse_)
        cuda::multiply_rows_of_all(device_, A_, paged_.get(), owned_columns_, needs_halo_.data(), terms);
}

template <class T>
void SparseProduct<T>::boundary_all(const MultiProductTerms<T>& terms, const T* halo) const {
    if (terms.count() == 1) return boundary(terms[0], halo);
    if (device_.is_gpu() && cusparse_)
        for (int k = 0; k < terms.count(); ++k)
            cusparse_->multiply(terms[k], halo ? halo + k : nullptr, terms.count());
    for_each(device_, static_cast<Index>(boundary_rows_.size()),
             MultiplyListedRowOfAll<T>{A_, boundary_rows_.data(), owned_columns_, halo, terms});
}

template class SparseProduct<float>;
template class SparseProduct<double>;

}  // namespace krylith
