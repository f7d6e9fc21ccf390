#include "solver/precond/ilu/subdomain.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {
namespace {

// The rows of other ranks in the blocks that hold these, in order.
std::vector<GlobalIndex> outside_blocks(std::vector<GlobalIndex> rows, const Partition& partition,
                                        int block_size) {
    for (GlobalIndex& row : rows) row = partition.owns(row) ? -1 : row / block_size;
    std::sort(rows.begin(), rows.end());
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    std::vector<GlobalIndex> whole;
    for (const GlobalIndex block : rows)
        for (GlobalIndex row = block * block_size; block >= 0 && row < (block + 1) * block_size; ++row)
            if (!partition.owns(row)) whole.push_back(row);
    return whole;
}

}  // namespace

Subdomain::Subdomain(const DistributedMatrix<double>& A, int overlap, int block_size)
    : comm_(A.comm()), device_(A.device()), owners_(A.rows()), share_(A.local()) {
    if (A.comm().size() == 1) return;
    std::vector<GlobalIndex> extra;
    RowBlock rows;
    for (int layer = 0; layer < overlap; ++layer) {
        const std::vector<GlobalIndex>& reached = layer == 0 ? A.halo().wanted : rows.column;
        const std::size_t before = extra.size();
        extra.insert(extra.end(), reached.begin(), reached.end());
        extra = outside_blocks(std::move(extra), A.rows(), block_size);
        if (!A.comm().any(extra.size() > before)) break;
        rows = fetch_rows(A, extra);
    }
    overlap_ = std::make_shared<const HaloPlan>(comm_, device_, owners_, extra);
    exchange_.emplace(comm_, device_, overlap_);
    if (A.halo().size() > 0) build(A, extra, rows);
}

// In global order: the extra rows that come before the share, the share, and those after.
void Subdomain::build(const DistributedMatrix<double>& A, const std::vector<GlobalIndex>& extra,
                      const RowBlock& rows) {
    const Partition& own = A.rows();
    const auto before = static_cast<Index>(std::ranges::lower_bound(extra, own.first()) - extra.begin());
    const auto place_of = [&](GlobalIndex row) -> Index {
        if (own.owns(row)) return before + static_cast<Index>(row - own.first());
        const auto k = static_cast<Index>(std::ranges::lower_bound(extra, row) - extra.begin());
        if (k == std::ssize(extra) || extra[k] != row) return -1;
        return k < before ? k : own.count() + k;
    };

    // The share's local columns come first in the table of new names, and then one for each extra entry.
    std::vector<Index> new_column(own.count());
    std::iota(new_column.begin(), new_column.end(), before);
    for (const GlobalIndex column : A.halo().wanted) new_column.push_back(place_of(column));
    HostMatrix extra_rows{rows.row_start, std::vector<Index>(rows.entries()), rows.value};
    std::iota(extra_rows.column.begin(), extra_rows.column.end(), static_cast<Index>(new_column.size()));
    for (const GlobalIndex column : rows.column) new_column.push_back(place_of(column));

    std::vector<Index> source(own.count() + extra.size());
    std::iota(source.begin(), source.end(), 0);
    std::rotate(source.begin(), source.begin() + own.count(), source.begin() + own.count() + before);
    set_source(to_device(device_, source));
    matrix_ = take_rows(device_, share_, to_device_matrix(device_, extra_rows).view(), source_);
    matrix_ = rename_columns(device_, matrix_.view(), to_device(device_, new_column));
}

void Subdomain::reorder(const std::vector<Index>& order) {
    Array<Index> rows = to_device(device_, order);
    if (rows.empty()) return;
    matrix_ =
        rename_columns(device_, take_rows(device_, matrix(), {}, rows).view(), inverse_order(device_, rows));
    if (is_whole_share()) return set_source(std::move(rows));
    Array<Index> source(device_, rows.size());
    gather<Index>(device_, rows, source_, source);
    set_source(std::move(source));
}

void Subdomain::set_source(Array<Index> source) {
    source_ = std::move(source);
    place_ = inverse_order(device_, source_);
    rhs_ = MultiArray<double>(device_, source_.size());
    solution_ = MultiArray<double>(device_, source_.size());
    make_room(room_);
}

void Subdomain::make_room(int count) {
    if (exchange_) exchange_->make_room(count);
    if (to_owners_) to_owners_->make_room(count);
    for (MultiArray<double>* vectors : {&rhs_, &solution_, &overlap_values_})
        vectors->make_room(device_, count);
    room_ = std::max(room_, count);
}

MultiVector<const double> Subdomain::restrict(MultiVector<const double> x) {
    if (exchange_) exchange_->start(x);
    const double* overlap = exchange_ ? exchange_->finish() : nullptr;
    if (is_whole_share()) return x;
    gather_all(device_, source_, x, overlap, rhs_.first(x.count()));
    return rhs_.first(x.count());
}

void Subdomain::keep_own(MultiVector<double> y) {
    if (!is_whole_share())
        gather_all(device_, std::span<const Index>(place_).first(share_.rows), solution(y), nullptr, y);
}

void Subdomain::prepare_transpose() {
    if (!overlap_ || to_owners_) return;
    const Partition overlaps = Partition::of_counts(comm_, overlap_->size());
    if (overlaps.total() == 0) return;
    // All ranks keep it or none, so that a call after a failure finds them in step.
    to_owners_ = comm_.collectively([&] {
        const std::vector<double> rows(overlap_->wanted.begin(), overlap_->wanted.end());
        DistributedMatrix<double> sum = transposed(DistributedMatrix<double>::from_global(
            comm_, device_, overlaps, owners_,
            one_entry_rows(device_, to_device(device_, rows), sequence(device_, overlaps.count(), 1, 0))));
        sum.make_room(room_);
        overlap_values_ = MultiArray<double>(device_, overlaps.count());
        overlap_values_.make_room(device_, room_);
        return sum;
    });
}

MultiVector<const double> Subdomain::pad_own(MultiVector<const double> x) {
    if (is_whole_share()) return x;
    gather_or_zero(device_, source_, x, rhs_.first(x.count()));
    return rhs_.first(x.count());
}

void Subdomain::add_to_owners(MultiVector<double> y) {
    keep_own(y);
    if (!to_owners_) return;
    const MultiVector<double> values = overlap_values_.first(y.count());
    if (!is_whole_share())
        gather_all(device_, std::span<const Index>(place_).subspan(share_.rows), solution(y), nullptr,
                   values);
    to_owners_->multiply_all(values, y, 1, y);
}

}  // namespace krylith
