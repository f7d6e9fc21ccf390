#include "solver/matrix/twins.hpp"

#include <algorithm>

#include "kernels/matrix_product.hpp"
#include "kernels/portable/components.hpp"
#include "kernels/portable/fields.hpp"
#include "kernels/portable/long_rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/matrix/index_set.hpp"
#include "solver/matrix/sample.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {
namespace {

// How many rows have the same columns as the middle one. This rules out most matrices without a full pass.
int twins_of_one_row(const DistributedMatrix<double>& A) {
    const GlobalIndex row = A.rows().total() / 2;
    const Sample own(A, {row});
    std::vector<GlobalIndex> columns;
    if (A.comm().is_root() && own[row].column.size() <= longest_product_row)
        columns.assign(own[row].column.begin(), own[row].column.end());
    const Sample others(A, columns);
    const auto is_twin = [&](GlobalIndex j) { return std::ranges::equal(others[j].column, columns); };
    return A.comm().max(static_cast<int>(std::ranges::count_if(columns, is_twin)));
}

}  // namespace

Twins::Twins(DistributedMatrix<double>& A, int count)
    : A_(&A),
      count_(count),
      hashes_(extended(A, pattern_hashes(A.device(), A.local(), A.column_numbers()))) {}

std::optional<Twins> Twins::find(DistributedMatrix<double>& A, int most) {
    const int count = twins_of_one_row(A);
    if (count < 2 || count > most) return {};
    const Device& device = A.device();
    if (A.comm().any(count_rows_longer_than(device, A.local(), longest_product_row) > 0)) return {};
    Twins twins(A, count);
    const TwinRanks ranks =
        rank_twins(device, A.local(), A.column_numbers(), twins.hashes_, twins.hashes_, count);
    if (A.comm().any(ranks.misfits > 0)) return {};

    const IndexSet firsts(A.comm(), device, labelled(device, ranks.rank, 0));
    const Partition& nodes = firsts.partition();
    const Array<double> numbers = sequence(device, nodes.count(), static_cast<double>(nodes.first()), 1);
    twins.nodes_ = zeros<double>(device, A.rows().count());
    firsts.prolong(numbers, twins.nodes_);
    const Array<double> of_firsts = extended(A, twins.nodes_);
    gather<double>(device, ranks.first, std::span<const double>(of_firsts), twins.nodes_);
    return twins;
}

Array<double> Twins::ranked_by(std::span<const double> keys) const {
    return rank_twins(A_->device(), A_->local(), A_->column_numbers(), hashes_, extended(*A_, keys), count_)
        .rank;
}

}  // namespace krylith
