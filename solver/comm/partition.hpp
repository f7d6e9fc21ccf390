#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/types.hpp"
#include "solver/comm/communicator.hpp"

namespace krylith {

// Which consecutive rows each rank owns. A rank may own none.
class Partition {
public:
    Partition() = default;
    // Rank r owns rows [starts[r], starts[r + 1]). Throws if a rank's rows do not fit an Index.
    Partition(std::vector<GlobalIndex> starts, int rank);

    // Equal numbers of whole blocks.
    static Partition even(const Communicator& comm, GlobalIndex rows, int block_size = 1);
    // Each rank keeps the count that it gives. Collective.
    static Partition of_counts(const Communicator& comm, GlobalIndex my_rows);
    // Equal numbers of entries, cut only between blocks. `row_start` holds the offsets of this rank's
    // rows under `current`, one more than there are rows, from any origin. Collective.
    template <class Offset>
    static Partition by_entries(const Communicator& comm, const Partition& current,
                                std::span<const Offset> row_start, int block_size = 1);

    GlobalIndex total() const { return starts_.back(); }
    GlobalIndex first() const { return starts_[rank_]; }
    GlobalIndex end() const { return starts_[rank_ + 1]; }
    Index count() const { return static_cast<Index>(end() - first()); }
    bool owns(GlobalIndex row) const { return first() <= row && row < end(); }
    bool splits_blocks_of(int size) const {
        return std::ranges::any_of(starts_, [&](GlobalIndex start) { return start % size != 0; });
    }
    int owner(GlobalIndex row) const;
    std::span<const GlobalIndex> starts() const { return starts_; }

    // How many of this rank's rows each rank owns under `other`.
    std::vector<std::int64_t> overlaps(const Partition& other) const;

    bool operator==(const Partition&) const = default;

private:
    std::vector<GlobalIndex> starts_{0, 0};
    int rank_ = 0;
};

// Refuses a share that 32-bit indices cannot count, and says how many ranks would do.
// `what` is "rows" or "entries".
void require_fits_one_rank(GlobalIndex share, GlobalIndex total, const char* what);

}  // namespace krylith
