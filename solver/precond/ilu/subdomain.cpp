#include "solver/precond/ilu/subdomain.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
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
    : device_(A.device()), share_(A.local()) {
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
    exchange_.emplace(A.comm(), device_,
                      std::make_shared<const HaloPlan>(A.comm(), device_, A.rows(), extra));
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
    rhs_ = Array<double>(device_, source_.size());
    solution_ = Array<double>(device_, source_.size());
}

std::span<const double> Subdomain::restrict(std::span<const double> x) {
    if (exchange_) exchange_->start(x);
    const double* overlap = exchange_ ? exchange_->finish() : nullptr;
    if (is_whole_share()) return x;
    gather<double>(device_, source_, SplitVector<double>{x.data(), overlap, share_.rows}, rhs_);
    return rhs_;
}

void Subdomain::keep_own(std::span<double> y) const {
    if (!is_whole_share())
        gather<double>(device_, std::span<const Index>(place_).first(y.size()), solution_, y);
}

}  // namespace krylith
