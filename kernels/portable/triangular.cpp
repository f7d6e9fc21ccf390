#include "kernels/triangular.hpp"

#include <bit>
#include <utility>

#include "kernels/portable/parallel.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/search.hpp"
#include "kernels/portable/transpose.hpp"
#include "kernels/portable/vectors.hpp"
#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

// One side's entries in the schedule's numbering, each row's nearest column last: it is solved last.
template <class T>
Csr<T> scheduled_side(const Device& device, CsrView<double> A, Side side, const Index* row,
                      const Index* place) {
    const bool lower = side == Side::lower;
    Csr<T> part{Array<Index>(device, A.rows + std::size_t{1})};
    Index* start = part.row_start.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        const Index begin = A.row_start[i], end = A.row_start[i + 1];
        const Index edge = first_not_below(A.column, begin, end, lower ? i : i + 1);
        start[place[i]] = lower ? edge - begin : end - edge;
    });
    allocate_entries(device, part);
    Index* column = part.column.data();
    T* value = part.value.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index k) {
        Index p = lower ? A.row_start[row[k]] : A.row_start[row[k] + 1] - 1;
        for (Index q = start[k]; q < start[k + 1]; ++q, p += lower ? 1 : -1) {
            column[q] = place[A.column[p]];
            value[q] = static_cast<T>(A.value[p]);
        }
    });
    return part;
}

template <class T>
Array<T> inverses(const Device& device, const double* pivot, std::span<const Index> rows) {
    Array<T> result(device, rows.size());
    T* inverse = result.data();
    const Index* row = rows.data();
    for_each(device, static_cast<Index>(rows.size()),
             [=] KRYLITH_PORTABLE(Index k) { inverse[k] = static_cast<T>(1 / pivot[row[k]]); });
    return result;
}

// origin + sign * from[i], from the last to the first.
template <class T>
Array<T> backwards(const Device& device, const Array<T>& values, T origin = 0, T sign = 1) {
    Array<T> result(device, values.size());
    const auto count = static_cast<Index>(values.size());
    const T* from = values.data();
    T* to = result.data();
    for_each(device, count, [=] KRYLITH_PORTABLE(Index i) { to[i] = origin + sign * from[count - 1 - i]; });
    return result;
}

}  // namespace

Schedule schedule(const Device& device, CsrView<double> pattern, Side side) {
    if (device.is_gpu()) return cuda::schedule(device, pattern, side);
    Schedule order{Array<Index>(device, pattern.rows)};
    for (Index k = 0; k < pattern.rows; ++k)
        order.rows.data()[k] = side == Side::lower ? k : pattern.rows - 1 - k;
    return order;
}

template <class T>
TriangularFactors<T>::TriangularFactors(const Device& device, CsrView<double> factors,
                                        std::span<const double> pivots, Schedule lower)
    : device_(device),
      L_{std::move(lower)},
      U_{schedule(device, factors, Side::upper)},
      upper_source_(device, factors.rows) {
    U_.inverse_pivots = inverses<T>(device, pivots.data(), U_.order.rows);
    make_room(1);
    const Array<Index> lower_place = inverse_order(device, L_.order.rows),
                       upper_place = inverse_order(device, U_.order.rows);
    L_.entries = scheduled_side<T>(device, factors, Side::lower, L_.order.rows.data(), lower_place.data());
    U_.entries = scheduled_side<T>(device, factors, Side::upper, U_.order.rows.data(), upper_place.data());
    gather<Index>(device, U_.order.rows, lower_place, upper_source_);
}

template <class T>
TriangularFactors<T>::TriangularFactors(const Device& device, Factor L, Factor U)
    : device_(device), L_(std::move(L)), U_(std::move(U)), upper_source_(device, L_.entries.rows()) {
    gather<Index>(device, U_.order.rows, inverse_order(device, L_.order.rows), upper_source_);
    make_room(1);
}

template <class T>
TriangularFactors<T> TriangularFactors<T>::transposed() const {
    return {device_, transposed(U_), transposed(L_)};
}

// A schedule run backwards suits the transpose, and has the same levels.
template <class T>
auto TriangularFactors<T>::transposed(const Factor& factor) const -> Factor {
    const Index rows = factor.entries.rows();
    const Csr<T> flipped = transpose(device_, factor.entries.view(), rows);
    return {{backwards(device_, factor.order.rows), factor.order.at_once},
            {backwards(device_, flipped.row_start, flipped.entries(), -1),
             backwards(device_, flipped.column, rows - 1, -1), backwards(device_, flipped.value)},
            backwards(device_, factor.inverse_pivots)};
}

template <class T>
int TriangularFactors<T>::stride_for(int count) const {
    return device_.is_gpu() ? count : static_cast<int>(std::bit_ceil(static_cast<unsigned>(count)));
}

template <class T>
void TriangularFactors<T>::make_room(int count) {
    const std::size_t size = 2 * (interleaved_size(upper_source_.size(), stride_for(count)) + 1);
    if (size > solved_.size()) solved_ = Array<T>(device_, size);
}

template <class T>
void TriangularFactors<T>::solve(MultiVector<const T> x, MultiVector<T> y) {
    const int stride = stride_for(x.count());
    const std::size_t size = upper_source_.size() * stride;
    T *first = solved_.data(), *second = first + size, *tickets = second + size;
    const Substitution<T> forward{
        L_.entries.view(), L_.order.rows.data(), L_.inverse_pivots.data(), nullptr, nullptr, first, x, y};
    const Substitution<T> back{U_.entries.view(),
                               upper_source_.data(),
                               U_.inverse_pivots.data(),
                               U_.order.rows.data(),
                               first,
                               second,
                               x,
                               y};
    count_work(device_,
               L_.entries.view().bytes() + U_.entries.view().bytes() +
                   (6.0 * sizeof(T) * x.count() + 3 * sizeof(Index)) * L_.entries.rows(),
               2.0 * entries() * x.count());
    if (device_.is_gpu()) {
        device_.set_bytes(first, 0xff, 2 * (size + 1) * sizeof(T));
        cuda::substitute(device_, forward, L_.order.at_once, tickets);
        cuda::substitute(device_, back, U_.order.at_once, tickets + 1);
    } else {
        cpu::substitute(forward, stride);
        cpu::substitute(back, stride);
    }
}

template class TriangularFactors<double>;

}  // namespace krylith
