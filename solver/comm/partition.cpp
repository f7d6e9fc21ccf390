#include "solver/comm/partition.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "solver/errors.hpp"

namespace krylith {
namespace {

// total * part / parts, without overflow.
GlobalIndex fraction_of(GlobalIndex total, int part, int parts) {
    return total / parts * part + total % parts * part / parts;
}

}  // namespace

void require_fits_one_rank(GlobalIndex share, GlobalIndex total, const char* what) {
    constexpr GlobalIndex limit = most_per_rank;
    if (share > limit)
        throw input_error(
            "one rank would hold {} {}, over its limit of {}; the {} in all need at least {} ranks", share,
            what, limit, total, std::max<GlobalIndex>(2, divide_up(total, limit)));
}

Partition::Partition(std::vector<GlobalIndex> starts, int rank) : starts_(std::move(starts)), rank_(rank) {
    for (std::size_t r = 1; r < starts_.size(); ++r)
        require_fits_one_rank(starts_[r] - starts_[r - 1], total(), "rows");
}

Partition Partition::even(const Communicator& comm, GlobalIndex rows, int block_size) {
    std::vector<GlobalIndex> starts(comm.size() + 1, rows);
    for (int rank = 0; rank < comm.size(); ++rank)
        starts[rank] = fraction_of(rows / block_size, rank, comm.size()) * block_size;
    return {std::move(starts), comm.rank()};
}

Partition Partition::of_counts(const Communicator& comm, GlobalIndex my_rows) {
    const auto counts = comm.all_gather(my_rows);
    std::vector<GlobalIndex> starts(comm.size() + 1, 0);
    std::inclusive_scan(counts.begin(), counts.end(), starts.begin() + 1);
    return {std::move(starts), comm.rank()};
}

template <class Offset>
Partition Partition::by_entries(const Communicator& comm, const Partition& current,
                                std::span<const Offset> row_start, int block_size) {
    // A row weighs one more than its entries, so that empty rows are spread too.
    const auto weight_before = [&](Index row) { return GlobalIndex{row_start[row] - row_start[0]} + row; };
    const GlobalIndex mine = weight_before(current.count());
    const GlobalIndex before = comm.sum_before(mine), all = comm.sum(mine);

    std::vector<GlobalIndex> starts(comm.size() + 1, 0);
    for (int rank = 1; rank < comm.size(); ++rank) {
        const GlobalIndex cut = fraction_of(all, rank, comm.size()) - before;
        if (cut < 0 || cut >= mine) continue;
        const auto past = std::partition_point(row_start.begin(), row_start.end(), [&](const Offset& start) {
            return weight_before(static_cast<Index>(&start - row_start.data())) < cut;
        });
        starts[rank] = (current.first() + (past - row_start.begin())) / block_size * block_size;
    }
    comm.sum_each<GlobalIndex>(starts);
    starts.back() = current.total();
    return {std::move(starts), comm.rank()};
}

template Partition Partition::by_entries(const Communicator&, const Partition&, std::span<const Index>, int);
template Partition Partition::by_entries(const Communicator&, const Partition&, std::span<const GlobalIndex>,
                                         int);

int Partition::owner(GlobalIndex row) const {
    return static_cast<int>(std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin()) - 1;
}

std::vector<std::int64_t> Partition::overlaps(const Partition& other) const {
    std::vector<std::int64_t> counts(other.starts_.size() - 1);
    for (std::size_t r = 0; r < counts.size(); ++r)
        counts[r] = std::max<GlobalIndex>(
            0, std::min(end(), other.starts_[r + 1]) - std::max(first(), other.starts_[r]));
    return counts;
}

}  // namespace krylith
