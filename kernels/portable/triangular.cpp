#include "kernels/triangular.hpp"

#include <utility>

#include "kernels/portable/parallel.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/search.hpp"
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
      lower_(std::move(lower)),
      upper_(schedule(device, factors, Side::upper)),
      upper_source_(device, factors.rows),
      inverse_pivots_(inverses<T>(device, pivots.data(), upper_.rows)),
      solved_(device, 2 * (factors.rows + std::size_t{1})) {
    const Array<Index> lower_place = inverse_order(device, lower_.rows),
                       upper_place = inverse_order(device, upper_.rows);
    L_ = scheduled_side<T>(device, factors, Side::lower, lower_.rows.data(), lower_place.data());
    U_ = scheduled_side<T>(device, factors, Side::upper, upper_.rows.data(), upper_place.data());
    gather<Index>(device, upper_.rows, lower_place, upper_source_);
}

template <class T>
void TriangularFactors<T>::solve(std::span<const T> x, std::span<T> y) {
    const std::size_t n = L_.rows();
    T *first = solved_.data(), *second = first + n, *tickets = second + n;
    const Substitution<T> forward{L_.view(), lower_.rows.data(), nullptr, nullptr, x.data(), first, nullptr};
    const Substitution<T> back{
        U_.view(), upper_source_.data(), inverse_pivots_.data(), upper_.rows.data(), first, second, y.data()};
    count_work(device_, L_.view().bytes() + U_.view().bytes() + (6.0 * sizeof(T) + 3 * sizeof(Index)) * n,
               2.0 * entries());
    if (device_.is_gpu()) {
        device_.set_bytes(first, 0xff, solved_.size() * sizeof(T));
        cuda::substitute(device_, forward, lower_.at_once, tickets);
        cuda::substitute(device_, back, upper_.at_once, tickets + 1);
    } else {
        cpu::substitute(forward);
        cpu::substitute(back);
    }
}

template class TriangularFactors<double>;

}  // namespace krylith
